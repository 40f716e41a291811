/* Collectives that are pending together with each other, and with other traffic. */
#include "test/mpi/coll/trial.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { PENDING = 12, LARGE = 20000 };

struct sum {
    int count, seed;
    int *in, *out;
};

static struct sum sum_new(int seed)
{
    struct sum sum = {.count = seed % 3 ? 1 + seed : LARGE, .seed = seed};
    sum.in = test_alloc((size_t)sum.count * sizeof(int));
    sum.out = test_alloc((size_t)sum.count * sizeof(int));
    for (int i = 0; i < sum.count; i++)
        sum.in[i] = seed * 1000 + i + world_rank;
    return sum;
}

static void sum_check_and_free(struct sum sum)
{
    for (int i = 0; i < sum.count; i++)
        CHECK_EQUAL(sum.out[i],
                    (sum.seed * 1000 + i) * world_size + world_size * (world_size - 1) / 2);
    free(sum.in);
    free(sum.out);
}

#define SUM(sum) (sum).in, (sum).out, (sum).count, MPI_INT, MPI_SUM

static void *overlap_on(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    struct sum sums[PENDING];
    MPI_Request requests[PENDING];
    for (int i = 0; i < PENDING; i++) {
        sums[i] = sum_new(i);
        requests[i] = MPI_REQUEST_NULL;
        if (i % 4 == 3)
            MPI_Allreduce(SUM(sums[i]), comm);
        else
            MPI_Iallreduce(SUM(sums[i]), comm, &requests[i]);
    }
    for (int turn = 0; turn < PENDING; turn++) {
        int i = (turn + world_rank * 5) % PENDING;
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        sum_check_and_free(sums[i]);
    }
    return NULL;
}

static void pending_collectives_complete_in_any_order(void)
{
    overlap_on(&(MPI_Comm){MPI_COMM_WORLD});
}

static void threads_run_collectives_on_their_own_communicators(void)
{
    enum { THREADS = 3, ROUNDS = 5 };
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < THREADS; i++)
            CHECK_EQUAL(pthread_create(&threads[i], NULL, overlap_on, &comms[i]), 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

static void persistent_collectives_start_in_any_order(void)
{
    struct sum sums[PENDING];
    MPI_Request requests[PENDING];
    for (int i = 0; i < PENDING; i++) {
        sums[i] = sum_new(i);
        MPI_Allreduce_init(SUM(sums[i]), MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
    }
    for (int round = 0; round < 3; round++) {
        for (int turn = 0; turn < PENDING; turn++)
            MPI_Start(&requests[(turn + world_rank * (round + 1)) % PENDING]);
        MPI_Waitall(PENDING, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < PENDING; i++) {
        sum_check_and_free(sums[i]);
        MPI_Request_free(&requests[i]);
    }
}

static void a_wildcard_never_meets_a_collective(void)
{
    int got = -1, flag;
    MPI_Request wildcard;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
    pending_collectives_complete_in_any_order();
    MPI_Test(&wildcard, &flag, MPI_STATUS_IGNORE);
    CHECK_EQUAL(flag, false);
    MPI_Send(&world_rank, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, world_rank);
}

/* Rank 0 leads the reduction while it waits for a message that is sent only afterwards. */
static void a_collective_advances_inside_other_calls(void)
{
    struct sum sum = sum_new(0);
    MPI_Request request;
    MPI_Iallreduce(SUM(sum), MPI_COMM_WORLD, &request);
    if (world_rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    sum_check_and_free(sum);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size;
    MPI_Type_size(*type, &size);
    for (int i = 0; i < *count * size / (int)sizeof(int); i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

static void an_operation_outlives_its_handles(void)
{
    struct sum sum = sum_new(0);
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_contiguous(4, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add, true, &op);
    MPI_Allreduce_init(sum.in, sum.out, sum.count / 4, type, op, comm, MPI_INFO_NULL, &request);
    MPI_Comm_free(&comm);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    sum_check_and_free(sum);
}

/* Each rank in turn is late, and the ranks of a host share a clock. */
static void check_barrier(MPI_Comm comm)
{
    for (int late = 0; late < world_size; late++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (late % FORMS == FORM_PERSISTENT)
            MPI_Barrier_init(comm, MPI_INFO_NULL, &request);
        double entered = MPI_Wtime();
        for (double until = entered + 0.003; world_rank == late && entered < until;)
            entered = MPI_Wtime();
        if (late % FORMS == FORM_BLOCKING)
            MPI_Barrier(comm);
        else if (late % FORMS == FORM_NONBLOCKING)
            MPI_Ibarrier(comm, &request);
        else
            MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        double left = MPI_Wtime(), last;
        MPI_Allreduce(&entered, &last, 1, MPI_DOUBLE, MPI_MAX, comm);
        CHECK(left >= last, "left at %f, before a peer entered at %f", left, last);
        if (request != MPI_REQUEST_NULL)
            MPI_Request_free(&request);
    }
    MPI_Comm_free(&comm);
}

static void nobody_leaves_a_barrier_before_all_have_entered(void)
{
    check_barrier(reversed_world());
    check_barrier(uneven_intercommunicator());
}

/* The scan is long enough for its pipeline to pause, and the budget for unexpected data is spent
 * before it starts. */
static void a_scan_needs_no_buffering_behind_a_backlog(void)
{
    enum { BYTES = 8192, MESSAGES = 9000, COUNT = 1300 * 1000 };
    static char out[BYTES], in[BYTES];
    static MPI_Request sends[MESSAGES];
    int *values = test_alloc(COUNT * sizeof *values);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(out, BYTES, MPI_BYTE, !world_rank, 0, MPI_COMM_WORLD, &sends[i]);
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    MPI_Scan(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Recv(in, BYTES, MPI_BYTE, !world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(values[i], (world_rank + 1) * i);
    free(values);
}

static atomic_bool operation_has_begun;
static sem_t other_thread_is_done;

/* On rank 0, this operation blocks until another thread has sent and received. */
static void slow_sum(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    operation_has_begun = true;
    if (world_rank == 0)
        sem_wait(&other_thread_is_done);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* This thread is the one polling when the reduction becomes ready to call slow_sum. */
static void *talk_meanwhile(void *unused)
{
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    while (!operation_has_begun)
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sem_post(&other_thread_is_done);
    return unused;
}

enum caller { CALLER_BLOCKS, CALLER_WAITS, CALLER_IS_AWAY, CALLER_OF_PERSISTENT_IS_AWAY, CALLERS };

static void reduce_slowly(enum caller caller, MPI_Op op)
{
    int sum = world_rank + 1;
    pthread_t other;
    MPI_Request request = MPI_REQUEST_NULL;
    operation_has_begun = false;
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (caller == CALLER_OF_PERSISTENT_IS_AWAY) {
        MPI_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &request);
        MPI_Start(&request);
    } else if (caller != CALLER_BLOCKS) {
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
    }
    const bool has_other = world_rank == 0;
    if (has_other)
        CHECK_EQUAL(pthread_create(&other, NULL, talk_meanwhile, NULL), 0);
    if (caller == CALLER_BLOCKS)
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
    else if (caller == CALLER_WAITS)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (has_other) {
        pthread_join(other, NULL);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
    CHECK_EQUAL(sum, 3);
}

static void a_slow_operation_holds_up_no_other_thread(void)
{
    MPI_Op op;
    MPI_Op_create(slow_sum, true, &op);
    sem_init(&other_thread_is_done, 0, 0);
    for (int turn = 0; turn < 5 * CALLERS; turn++) {
        test_context("turn %d", turn);
        reduce_slowly(turn % CALLERS, op);
    }
    MPI_Op_free(&op);
}

static void deep_sum(void *in, void *inout, int *count, MPI_Datatype *type)
{
    volatile char deep[32 << 20];
    for (size_t at = sizeof deep; at; at -= 4096)
        deep[at - 1] = 0;
    slow_sum(in, inout, count, type);
}

static void an_operation_has_a_large_stack_where_the_program_has(void)
{
    MPI_Op op;
    if (setrlimit(RLIMIT_STACK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) != 0)
        test_skip("the stack has a hard limit");
    MPI_Op_create(deep_sum, true, &op);
    sem_init(&other_thread_is_done, 0, 0);
    reduce_slowly(CALLER_IS_AWAY, op);
    MPI_Op_free(&op);
}

const struct test_case test_cases[] = {
    TEST(pending_collectives_complete_in_any_order, 2),
    TEST(pending_collectives_complete_in_any_order, 5),
    TEST_THREADED(threads_run_collectives_on_their_own_communicators, 3),
    TEST(persistent_collectives_start_in_any_order, 5),
    TEST(a_wildcard_never_meets_a_collective, 3),
    TEST(a_collective_advances_inside_other_calls, 3),
    TEST(an_operation_outlives_its_handles, 3),
    TEST(nobody_leaves_a_barrier_before_all_have_entered, 2),
    TEST(nobody_leaves_a_barrier_before_all_have_entered, 10),
    TEST(a_scan_needs_no_buffering_behind_a_backlog, 2),
    TEST_THREADED(a_slow_operation_holds_up_no_other_thread, 2),
    TEST_THREADED(an_operation_has_a_large_stack_where_the_program_has, 2),
    {0},
};
