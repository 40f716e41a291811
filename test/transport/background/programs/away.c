/* What a network transport does for a rank that is outside MPI. Each case takes several steps,
 * since loading a network library is slow. Signals order them, and no clock does. */
#include "test/support/turns.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONG_BYTES = 8 << 20, TRIES = 2000, PAUSE_MICROSECONDS = 10000 };

/* ---- Threads ---- */

struct threads {
    int all, terns;
    long sleeps; /* of Tern's */
};

static struct threads count_threads(void)
{
    glob_t files;
    CHECK_EQUAL(glob("/proc/self/task/*/status", 0, NULL, &files), 0);
    struct threads threads = {.all = (int)files.gl_pathc};
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "re");
        char line[200];
        bool is_terns = file && fgets(line, sizeof line, file) && strstr(line, "tern-progress");
        threads.terns += is_terns;
        while (is_terns && fgets(line, sizeof line, file))
            if (strstr(line, "voluntary_ctxt_switches:") == line)
                threads.sleeps += strtol(strchr(line, ':') + 1, NULL, 10);
        if (file)
            fclose(file);
    }
    globfree(&files);
    return threads;
}

/* For longer than any period at which Tern looks at something. */
static void await_stillness(void)
{
    enum { STILL_MICROSECONDS = 600000, MOST_WAITS = 30 };
    for (int waits = 0;; waits++) {
        const long before = count_threads().sleeps;
        usleep(STILL_MICROSECONDS);
        if (count_threads().sleeps == before)
            return;
        CHECK(waits < MOST_WAITS, "the progress thread keeps waking");
    }
}

/* ---- Steps ---- */

/* The two are not yet connected. The message holds its sender's process id, again and again. */
static void send_a_long_message_while_both_are_away(void)
{
    static int words[LONG_BYTES / sizeof(int)];
    enum { WORDS = sizeof words / sizeof *words };
    MPI_Request request;
    CHECK(!turn_has_come((struct timespec){0}), "a turn was left over");
    if (world_rank == 0) {
        for (int i = 0, self = getpid(); i < WORDS; i++)
            words[i] = self;
        MPI_Isend(words, WORDS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        await_turn();
    } else {
        MPI_Irecv(words, WORDS, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        for (int i = 0, tries = 0; i < WORDS; i++)
            for (; !((volatile int *)words)[i]; usleep(PAUSE_MICROSECONDS))
                CHECK(tries++ < TRIES, "word %d does not come", i);
        give_turn(words[0]);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 1; i < WORDS; i++)
        CHECK_EQUAL(words[i], words[0]);
}

static void cancel_while_the_destination_is_away(void)
{
    static char data[LONG_BYTES];
    const int lengths[] = {1, 20000, LONG_BYTES};
    const pid_t peer = begin_turns();
    for (size_t i = 0; world_rank == 0 && i < sizeof lengths / sizeof *lengths; i++) {
        MPI_Request request;
        MPI_Status status;
        int cancelled;
        MPI_Isend(data, lengths[i], MPI_BYTE, 1, 1, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled, "a send of %d bytes was not cancelled", lengths[i]);
    }
    if (world_rank == 0)
        give_turn(peer);
    else
        await_turn();
}

/* Run with a budget of 4 MiB. The receiver has sends of its own queued when it has to throttle. */
static void flood_a_rank_that_is_away(void)
{
    enum { BYTES = 8 << 10, SENDS = 8192, OWN_SENDS = 2048, MOST_HELD = SENDS / 2 };
    static MPI_Request requests[SENDS];
    static char out[BYTES], in[BYTES];
    const pid_t peer = begin_turns();
    const int sends = world_rank == 0 ? SENDS : OWN_SENDS;
    int sent = 0;
    if (world_rank == 0)
        give_turn(peer);
    await_turn();
    for (int i = 0; i < sends; i++)
        MPI_Isend(out, BYTES, MPI_BYTE, !world_rank, 2, MPI_COMM_WORLD, &requests[i]);
    for (int calm = 0, done; world_rank == 0 && sent < sends && calm < 30; sent += done) {
        MPI_Test(&requests[sent], &done, MPI_STATUS_IGNORE);
        calm = done ? 0 : calm + 1;
        if (!done)
            usleep(PAUSE_MICROSECONDS);
    }
    CHECK(sent <= MOST_HELD, "the peer has taken %d messages", sent);
    give_turn(peer);
    if (world_rank == 1)
        await_turn();
    for (int i = 0; i < SENDS + OWN_SENDS - sends; i++)
        MPI_Recv(in, BYTES, MPI_BYTE, !world_rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(sends, requests, MPI_STATUSES_IGNORE);
}

static void outlast_the_timeout(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    if (world_rank == 1)
        sleep(3);
}

/* Run with a btl_base_timeout of 2. */
static void wait_for_a_rank_that_is_in_a_callback(void)
{
    MPI_Op slow;
    MPI_Request request;
    int value = 0, result;
    MPI_Op_create(outlast_the_timeout, 1, &slow);
    MPI_Ireduce(&value, &result, 1, MPI_INT, slow, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Op_free(&slow);
}

/* A short send completes only once there is a connection. */
static void connect_to_a_rank_that_is_away(void)
{
    int process = getpid();
    CHECK(!turn_has_come((struct timespec){0}), "a turn was left over");
    if (world_rank == 0) {
        MPI_Recv(&process, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        give_turn(process);
    } else if (world_rank == 1) {
        MPI_Ssend(&process, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
        await_turn();
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&process, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&process, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

/* ---- Cases ---- */

static void messages_and_cancels_go_on(void)
{
    send_a_long_message_while_both_are_away();
    cancel_while_the_destination_is_away();
    flood_a_rank_that_is_away();
    CHECK_EQUAL(count_threads().terns, 1);
}

/* Neither enters MPI_Finalize early, as its keepalives would then wake the other. */
static void messages_and_cancels_go_on_and_then_nothing_wakes(void)
{
    messages_and_cancels_go_on();
    int processes[2];
    gather_processes(processes);
    await_stillness();
    give_turn(processes[!world_rank]);
    await_turn();
}

static void a_busy_rank_stays_within_its_budget_and_is_not_lost(void)
{
    flood_a_rank_that_is_away();
    wait_for_a_rank_that_is_in_a_callback();
}

static bool has_dawdled;

static void dawdle_once(MPI_T_event_instance event, MPI_T_event_registration registration,
                        MPI_T_cb_safety safety, void *state)
{
    (void)event, (void)registration, (void)safety, (void)state;
    if (!has_dawdled)
        sleep(4);
    has_dawdled = true;
}

/* The message comes once rank 1 has gone to sleep in its wait, and its progress thread with it. */
static void a_rank_in_a_tools_callback_is_not_lost(void)
{
    MPI_T_event_registration registration;
    int index;
    if (world_rank == 0) {
        usleep(500000);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 1, 3, NULL, 0, MPI_BYTE, 1, 3, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        return;
    }
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_event_get_index("pml_ob1_request_matched", &index);
    MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL,
                                  dawdle_once);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, 3, MPI_COMM_WORLD);
    CHECK(has_dawdled, "the callback has not run");
    MPI_T_event_handle_free(registration, NULL, NULL);
    MPI_T_finalize();
}

/* Network libraries and sanitizers have threads of their own. */
static void one_thread_accepts_connections(void)
{
    connect_to_a_rank_that_is_away();
    CHECK_EQUAL(count_threads().terns, 1);
    CHECK_EQUAL(count_threads().all, 2);
}

const struct test_case test_cases[] = {
    TEST(messages_and_cancels_go_on, 2),
    TEST(messages_and_cancels_go_on_and_then_nothing_wakes, 2),
    TEST(a_busy_rank_stays_within_its_budget_and_is_not_lost, 2),
    TEST(a_rank_in_a_tools_callback_is_not_lost, 2),
    TEST(one_thread_accepts_connections, 3),
    {0},
};
