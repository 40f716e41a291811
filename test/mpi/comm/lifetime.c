/* The lifetime of communicators: early messages, late frees, reuse, and threads. */
#include "test/support/harness.h"

#include <pthread.h>
#include <stdlib.h>

static int receive_int(int source, MPI_Comm comm)
{
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, source, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    return value;
}

static void send_int(int value, int destination, MPI_Comm comm)
{
    MPI_Send(&value, 1, MPI_INT, destination, 0, comm);
}

static void a_message_may_arrive_before_its_communicator_is_ready(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    if (world_rank == 0) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Isend(&(int){1}, 1, MPI_INT, 1, 0, comm, &request);
        send_int(2, 1, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        CHECK_EQUAL(receive_int(MPI_ANY_SOURCE, MPI_COMM_WORLD), 2);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(receive_int(MPI_ANY_SOURCE, comm), 1);
    }
    MPI_Comm_free(&comm);
}

static void pending_requests_outlive_their_communicator(void)
{
    enum { COUNT = 1 << 18 };
    int *data = test_alloc(COUNT * sizeof *data);
    MPI_Comm comm, copy, successor;
    MPI_Request requests[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_idup(comm, &copy, &requests[0]);
    if (world_rank == 1) {
        MPI_Irecv(data, COUNT, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[1]);
        MPI_Comm stale = comm;
        MPI_Comm_free(&comm);
        CHECK_CLASS(MPI_Comm_free(&stale), MPI_ERR_COMM);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &successor);
    if (world_rank == 0) {
        send_int(3, 1, successor);
        for (int i = 0; i < COUNT; i++)
            data[i] = i;
        MPI_Isend(data, COUNT, MPI_INT, 1, 0, comm, &requests[1]);
        MPI_Comm_free(&comm);
    } else {
        CHECK_EQUAL(receive_int(0, successor), 3);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(data[i], i);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&successor);
    free(data);
}

static void unreceived_messages_never_reach_a_later_communicator(void)
{
    test_need_buffering();
    for (int round = 0; round < 100; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (world_rank == 0) {
            send_int(round, 1, comm);
            send_int(-1, 1, comm);
            receive_int(1, MPI_COMM_WORLD);
            send_int(-2, 1, comm); /* arrives after the free */
            MPI_Comm_free(&comm);
        } else {
            CHECK_EQUAL(receive_int(0, comm), round);
            MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
            MPI_Comm_free(&comm);
            send_int(0, 0, MPI_COMM_WORLD);
        }
    }
}

/* Rank 0 keeps a communicator that rank 1 has long freed, and goes on sending on it. */
static void a_late_message_reaches_none_of_many_later_communicators(void)
{
    test_need_buffering();
    MPI_Comm old, comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &old);
    if (world_rank == 1)
        MPI_Comm_free(&old);
    for (int round = 0; round < 1100; round++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (world_rank == 0) {
            if (round % 256 == 255)
                send_int(-1, 1, old);
            send_int(round, 1, comm);
        } else {
            CHECK_EQUAL(receive_int(0, comm), round);
        }
        MPI_Comm_free(&comm);
    }
    if (world_rank == 0)
        MPI_Comm_free(&old);
}

static void a_freed_communicator_is_recognised(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    CHECK_CLASS(MPI_Barrier(stale), MPI_ERR_COMM);
}

static void tens_of_thousands_of_communicators_keep_their_messages_apart(void)
{
    enum { COUNT = 70000 };
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Comm *comms = test_alloc(COUNT * sizeof(MPI_Comm));
    for (int i = 0; i < COUNT; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Bsend(&i, 1, MPI_INT, 0, 0, comms[i]);
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        CHECK_EQUAL(receive_int(0, comms[i]), i);
        MPI_Comm_free(&comms[i]);
    }
    free((void *)comms);
}

static void all_fail_together_when_one_has_no_context_left(void)
{
    enum { LIMIT = 1 << 20, PREDEFINED = 2 };
    MPI_Comm last = MPI_COMM_NULL, comm;
    MPI_Request request;
    for (int i = PREDEFINED; i < LIMIT && world_rank == 0; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &last);
    CHECK_CLASS(MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_ERR_OTHER);
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER);
    MPI_Comm_free(&comm);
    if (world_rank == 0)
        MPI_Comm_free(&last);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
}

enum { THREADS = 4 };

struct worker {
    pthread_t thread;
    int number;
    MPI_Comm parent;
};

static MPI_Comm construct(const struct worker *worker, int constructor)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Group group;
    switch (constructor) {
    case 0:
        MPI_Comm_dup(worker->parent, &comm);
        break;
    case 1:
        MPI_Comm_idup(worker->parent, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case 2:
        MPI_Comm_split(worker->parent, 0, 0, &comm);
        break;
    default:
        MPI_Comm_group(MPI_COMM_WORLD, &group);
        MPI_Comm_create_group(MPI_COMM_WORLD, group, worker->number, &comm);
        MPI_Group_free(&group);
    }
    return comm;
}

static void *create_and_use(void *argument)
{
    const struct worker *worker = argument;
    for (int round = 0; round < 40; round++) {
        MPI_Comm comm = construct(worker, round % 4);
        int keyval, value = round * THREADS + worker->number, got = -1;
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
        MPI_Comm_set_attr(comm, keyval, &value);
        MPI_Comm_free_keyval(&keyval);
        CHECK_EQUAL(MPI_Comm_fromint(MPI_Comm_toint(comm)), comm);
        MPI_Sendrecv(&value, 1, MPI_INT, (world_rank + 1) % world_size, 0, &got, 1, MPI_INT,
                     MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, value);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void threads_create_communicators_at_once(void)
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].parent);
        CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, create_and_use, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Comm_free(&workers[i].parent);
    }
}

/* Each thread leaves out another rank, so the groups overlap, and it has a tag of its own. */
static void *create_from_a_group(void *argument)
{
    const struct worker *worker = argument;
    const char name[] = {(char)('a' + worker->number), '\0'};
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, worker->number < world_size, &worker->number, &group);
    for (int round = 0; round < 20 && world_rank != worker->number; round++) {
        MPI_Comm comm;
        if (round % 2)
            MPI_Comm_create_group(MPI_COMM_WORLD, group, worker->number, &comm);
        else
            MPI_Comm_create_from_group(group, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        int size, value = round * THREADS + worker->number, sum;
        MPI_Group_size(group, &size);
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(sum, size * value);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return NULL;
}

static void run_workers(void *(*work)(void *))
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

static void tags_keep_creations_from_overlapping_groups_apart(void)
{
    run_workers(create_from_a_group);
}

/* The two strings have one hash, which is also the tag of the other two constructors. */
enum { SHARED_TAG = 0x5e4daa9d >> 1 };

static MPI_Comm construct_with_shared_tag(const struct worker *worker)
{
    MPI_Comm comm, inter;
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    if (worker->number < 2) {
        MPI_Comm_create_from_group(world, worker->number ? "costarring" : "liquid", MPI_INFO_NULL,
                                   MPI_ERRORS_ARE_FATAL, &comm);
    } else if (worker->number == 2) {
        MPI_Comm_create_group(MPI_COMM_WORLD, world, SHARED_TAG, &comm);
    } else {
        MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, !world_rank, SHARED_TAG, &inter);
        MPI_Intercomm_merge(inter, world_rank, &comm);
        MPI_Comm_free(&inter);
    }
    MPI_Group_free(&world);
    return comm;
}

static void *create_with_shared_tag(void *argument)
{
    const struct worker *worker = argument;
    for (int round = 0; round < 50; round++) {
        MPI_Comm comm = construct_with_shared_tag(worker);
        int value = round * THREADS + worker->number, sum;
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(sum, 2 * value);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void constructors_whose_tags_collide_stay_apart(void)
{
    run_workers(create_with_shared_tag);
}

const struct test_case test_cases[] = {
    TEST(a_message_may_arrive_before_its_communicator_is_ready, 2),
    TEST(pending_requests_outlive_their_communicator, 2),
    TEST(unreceived_messages_never_reach_a_later_communicator, 2),
    TEST(a_late_message_reaches_none_of_many_later_communicators, 2),
    TEST(a_freed_communicator_is_recognised, 1),
    TEST(tens_of_thousands_of_communicators_keep_their_messages_apart, 1),
    TEST(all_fail_together_when_one_has_no_context_left, 2),
    TEST_THREADED(threads_create_communicators_at_once, 3),
    TEST_THREADED(tags_keep_creations_from_overlapping_groups_apart, 3),
    TEST_THREADED(constructors_whose_tags_collide_stay_apart, 2),
    {0},
};
