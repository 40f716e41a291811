/* MPI_T's events. A story is the letters of the events heard, in order, with runs of c as one. */
#include "test/support/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)
#define WORLD MPI_COMM_WORLD

enum { LONG = 1 << 20, TAG = 7, KINDS = 11 };
enum { ID, BYTES, IS_SEND, PEER, ITS_TAG, IS_INTERNAL, ELEMENTS };

static const char *const names[KINDS] = {
    "request_activated", "request_queued",     "request_dequeued", "request_matched",
    "transfer_begun",    "transfer_continued", "transfer_ended",   "request_completed",
    "message_arrived",   "message_queued",     "message_dequeued"};
static const char letters[KINDS + 1] = "aqdmbce.AQD";

static char data[LONG], story[64];
static MPI_T_event_registration registrations[KINDS];
static long long last[ELEMENTS], continued, heard, dropped, freed;
static MPI_Count last_time;

static void listen_to(int kind, MPI_T_cb_safety safety, MPI_T_event_cb_function *callback)
{
    char name[64];
    int index, provided;
    OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    snprintf(name, sizeof name, "pml_ob1_%s", names[kind]);
    OK(MPI_T_event_get_index(name, &index));
    OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registrations[kind]));
    OK(MPI_T_event_register_callback(registrations[kind], safety, MPI_INFO_NULL,
                                     (void *)&letters[kind], callback));
}

/* Both ways of reading must agree with the description. */
static void read_elements(MPI_T_event_instance event, long long values[ELEMENTS])
{
    MPI_Datatype types[ELEMENTS];
    MPI_Aint displs[ELEMENTS];
    char whole[128];
    int count = ELEMENTS;
    OK(MPI_T_event_get_info(0, NULL, NULL, NULL, types, displs, &count, NULL, NULL, NULL, NULL,
                            NULL));
    CHECK_EQUAL(count, ELEMENTS);
    OK(MPI_T_event_copy(event, whole));
    for (int i = 0; i < ELEMENTS; i++) {
        union {
            long long wide;
            int narrow;
        } one;
        OK(MPI_T_event_read(event, i, &one));
        CHECK(!memcmp(&one, whole + displs[i], types[i] == MPI_INT ? 4 : 8), "element %d", i);
        values[i] = types[i] == MPI_INT ? one.narrow : one.wide;
    }
    CHECK_EQUAL(MPI_T_event_read(event, ELEMENTS, whole), MPI_T_ERR_INVALID_INDEX);
}

static void check_order(MPI_T_event_instance event)
{
    MPI_Count time;
    OK(MPI_T_event_get_timestamp(event, &time));
    CHECK(time > last_time, "the source is ordered");
    last_time = time;
    heard++;
}

static void narrate(MPI_T_event_instance event, MPI_T_event_registration registration,
                    MPI_T_cb_safety safety, void *user_data)
{
    long long values[ELEMENTS];
    char letter = *(const char *)user_data;
    size_t length = strlen(story);
    CHECK_EQUAL(registration, registrations[(const char *)user_data - letters]);
    CHECK_EQUAL(safety, MPI_T_CB_REQUIRE_MPI_RESTRICTED);
    check_order(event);
    read_elements(event, values);
    if (values[IS_INTERNAL] || values[ITS_TAG] != TAG)
        return;
    if (strchr("qdmbce.", letter))
        CHECK_EQUAL(values[ID], last[ID]);
    if (!strchr("AQD", letter))
        memcpy(last, values, sizeof last);
    continued += letter == 'c' ? values[BYTES] : 0;
    if (letter != 'c' || story[length - 1] != 'c')
        story[length] = letter;
}

static void listen_to_all(void)
{
    for (int kind = 0; kind < KINDS; kind++)
        listen_to(kind, MPI_T_CB_REQUIRE_THREAD_SAFE, narrate);
    MPI_Barrier(WORLD);
}

static void check_story(const char *wanted, int bytes)
{
    CHECK(strcmp(story, wanted) == 0, "it is %s, not %s", story, wanted);
    CHECK_EQUAL(last[BYTES], bytes);
    CHECK_EQUAL(last[IS_SEND], world_rank == 0);
    CHECK_EQUAL(last[PEER], !world_rank);
    memset(story, 0, sizeof story);
}

static void send_to_a_posted_receive(int bytes)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 1)
        MPI_Irecv(data, LONG, MPI_BYTE, MPI_ANY_SOURCE, TAG, WORLD, &request);
    MPI_Barrier(WORLD);
    if (world_rank == 0)
        MPI_Send(data, bytes, MPI_BYTE, 1, TAG, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    /* What happened in the background is heard in the next call that polls. */
    MPI_Iprobe(0, TAG, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static void a_short_message_is_followed_through_either_queue(void)
{
    listen_to_all();
    send_to_a_posted_receive(8);
    check_story(world_rank ? "aqAdmbe." : "abe.", 8);
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        MPI_Send(data, 9, MPI_BYTE, 1, TAG, WORLD);
    } else {
        MPI_Probe(0, TAG, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(data, LONG, MPI_BYTE, 0, TAG, WORLD, MPI_STATUS_IGNORE);
    }
    check_story(world_rank ? "AQaDmbe." : "abe.", 9);
}

static void the_pieces_of_a_long_message_add_up(void)
{
    setenv("TERN_MCA_pml_ob1_protocol", "copy", 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    listen_to_all();
    send_to_a_posted_receive(LONG);
    check_story(world_rank ? "aqAdmbce." : "abce.", LONG);
    CHECK_EQUAL(continued, LONG);
}

static void the_pieces_of_a_single_copy_add_up(void)
{
    listen_to_all();
    send_to_a_posted_receive(LONG);
    if (world_rank == 1) {
        check_story("aqAdmbce.", LONG);
        CHECK_EQUAL(continued, LONG);
    }
}

static void a_cancelled_receive_completes_with_no_transfer(void)
{
    MPI_Request request;
    listen_to_all();
    MPI_Irecv(data, 8, MPI_BYTE, MPI_ANY_SOURCE, TAG, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(strcmp(story, "aqd.") == 0, "it is %s", story);
    CHECK_EQUAL(last[PEER], MPI_ANY_SOURCE);
}

static void note_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *by)
{
    (void)registration, (void)safety;
    freed += *(const int *)by;
}

static void leave(MPI_T_event_instance event, MPI_T_event_registration registration,
                  MPI_T_cb_safety safety, void *user_data)
{
    static const int one = 1;
    (void)user_data;
    check_order(event);
    CHECK_EQUAL(safety, MPI_T_CB_REQUIRE_NONE);
    OK(MPI_T_event_handle_free(registration, (void *)&one, note_freed));
    CHECK_EQUAL(freed, 0);
}

/* Threaded, so that it would hang if the engine's lock were held. */
static void a_callback_may_free_its_own_registration(void)
{
    listen_to(0, MPI_T_CB_REQUIRE_NONE, leave);
    for (int i = 0; i < 3; i++)
        MPI_Sendrecv(data, 1, MPI_BYTE, 0, 0, data + 1, 1, MPI_BYTE, 0, 0, WORLD,
                     MPI_STATUS_IGNORE);
    CHECK_EQUAL(heard, 1);
    CHECK_EQUAL(freed, 1);
    CHECK_EQUAL(MPI_T_event_handle_free(registrations[0], NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static void count(MPI_T_event_instance event, MPI_T_event_registration registration,
                  MPI_T_cb_safety safety, void *user_data)
{
    (void)registration, (void)safety, (void)user_data;
    check_order(event);
}

static void count_dropped(MPI_Count lost, MPI_T_event_registration registration, int source,
                          MPI_T_cb_safety safety, void *user_data)
{
    (void)registration, (void)safety, (void)user_data;
    CHECK_EQUAL(source, 0);
    dropped += lost;
}

/* Freeing a communicator drops all its messages in one step. */
static void events_that_find_no_room_are_reported_as_dropped(void)
{
    enum { MESSAGES = 40000 };
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    listen_to(KINDS - 1, MPI_T_CB_REQUIRE_MPI_RESTRICTED, count);
    OK(MPI_T_event_set_dropped_handler(registrations[KINDS - 1], count_dropped));
    for (int i = 0; i < MESSAGES; i++)
        MPI_Send(NULL, 0, MPI_BYTE, 0, i, comm);
    MPI_Probe(0, MESSAGES - 1, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    CHECK(dropped > 0 && heard + dropped == MESSAGES, "%lld heard, %lld dropped", heard, dropped);
}

enum { THREADS = 3, EXCHANGES = 300 };

static void *exchange(void *tag)
{
    for (int i = 0; i < EXCHANGES; i++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, !world_rank, *(int *)tag, NULL, 0, MPI_BYTE, !world_rank,
                     *(int *)tag, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void the_events_of_threads_come_one_at_a_time_and_in_order(void)
{
    pthread_t threads[THREADS];
    int tags[THREADS] = {0, 1, 2};
    listen_to(7, MPI_T_CB_REQUIRE_MPI_RESTRICTED, count);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, &tags[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK_EQUAL(heard, 2 * THREADS * EXCHANGES);
}

const struct test_case test_cases[] = {
    TEST(a_short_message_is_followed_through_either_queue, 2),
    TEST_BARE(the_pieces_of_a_long_message_add_up, 2),
    TEST(the_pieces_of_a_single_copy_add_up, 2),
    TEST(a_cancelled_receive_completes_with_no_transfer, 1),
    TEST_THREADED(a_callback_may_free_its_own_registration, 1),
    TEST(events_that_find_no_room_are_reported_as_dropped, 1),
    TEST_THREADED(the_events_of_threads_come_one_at_a_time_and_in_order, 2),
    {0},
};
