/* MPI_THREAD_MULTIPLE. */
#include "test/support/message.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 40 };

static void (*thread_work)(int thread);

static void *thread_main(void *thread)
{
    thread_work((int)(intptr_t)thread);
    return NULL;
}

static void run_threads(void (*work)(int thread))
{
    pthread_t threads[THREADS];
    thread_work = work;
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, thread_main, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void converse(int thread)
{
    const int peer = 1 - world_rank;
    test_random_stream(thread);
    for (int round = 0; round < ROUNDS; round++) {
        test_context("thread %d, round %d", thread, round);
        const size_t bytes = typical_sizes[test_random() % TYPICAL_SIZES];
        struct message out = message_stamped(bytes, test_random() % SHAPES, round);
        const enum mode mode = test_random() % READY;
        const enum form form = test_random() % FORMS;
        if (world_rank == 1)
            receive_stamped(bytes, round, peer, thread);
        MPI_Request send = start_send(&out, mode, form, peer, thread);
        if (world_rank == 0)
            receive_stamped(bytes, round, peer, thread);
        finish(&send);
        message_free(&out);
    }
}

static void threads_converse_independently(void)
{
    attach_automatic_buffer();
    run_threads(converse);
    detach_buffer();
}

/* A token passes through every thread of every rank, so all but one are blocked at any time. */
static void relay(int thread)
{
    const int next_rank = (world_rank + (thread == THREADS - 1)) % world_size;
    const int previous_rank = (world_rank + world_size - (thread == 0)) % world_size;
    const bool first = world_rank == 0 && thread == 0;
    for (int round = 0; round < ROUNDS; round++) {
        const size_t bytes = typical_sizes[round % TYPICAL_SIZES];
        if (!first)
            receive_stamped(bytes, round, previous_rank, thread);
        send_stamped(bytes, round, next_rank, (thread + 1) % THREADS);
        if (first)
            receive_stamped(bytes, round, previous_rank, thread);
    }
}

static void a_blocked_thread_blocks_no_other(void)
{
    run_threads(relay);
}

static atomic_int times_received[THREADS * ROUNDS];

static void send_or_compete(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        int tag = thread * ROUNDS + round;
        if (world_rank == 0) {
            send_stamped(typical_sizes[tag % TYPICAL_SIZES], tag, 1, tag);
            continue;
        }
        MPI_Message handle;
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &handle, &status);
        tag = status.MPI_TAG;
        struct message in = message_blank(typical_sizes[tag % TYPICAL_SIZES], CONTIGUOUS);
        MPI_Mrecv(BUFFER(in), &handle, &status);
        message_check(&in, tag, in.bytes);
        message_free(&in);
        CHECK_EQUAL(times_received[tag]++, 0);
    }
}

static void matched_probes_give_each_message_to_one_thread(void)
{
    run_threads(send_or_compete);
    check_nothing_left();
}

static MPI_Request shared_request;

static void wait_or_cancel(int thread)
{
    MPI_Request request = shared_request;
    if (thread == 0) {
        MPI_Status status;
        send_stamped(0, 0, 0, 1);
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status), "the wait ended for another reason");
    } else if (thread == 1) {
        receive_stamped(0, 0, 0, 1);
        MPI_Cancel(&request);
    }
}

static void a_cancel_wakes_the_thread_that_waits(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &shared_request);
        run_threads(wait_or_cancel);
    }
}

static void ready_own_partitions(int thread)
{
    for (int i = 0; i < ROUNDS; i++)
        MPI_Pready(i * THREADS + thread, shared_request);
}

static void threads_may_ready_partitions_together(void)
{
    enum { PARTITION = 1000, PARTITIONS = THREADS * ROUNDS };
    struct message message = message_stamped(PARTITIONS * PARTITION, CONTIGUOUS, world_rank);
    if (world_rank == 0)
        MPI_Psend_init(message.data, PARTITIONS, PARTITION, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL,
                       &shared_request);
    else
        MPI_Precv_init(message.data, 1, message.count, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL,
                       &shared_request);
    MPI_Start(&shared_request);
    if (world_rank == 0)
        run_threads(ready_own_partitions);
    finish(&shared_request);
    message_check(&message, 0, message.bytes);
    message_free(&message);
}

const struct test_case test_cases[] = {
    TEST_THREADED(threads_converse_independently, 2),
    TEST_THREADED(a_blocked_thread_blocks_no_other, 1),
    TEST_THREADED(a_blocked_thread_blocks_no_other, 2),
    TEST_THREADED(matched_probes_give_each_message_to_one_thread, 2),
    TEST_THREADED(a_cancel_wakes_the_thread_that_waits, 1),
    TEST_THREADED(threads_may_ready_partitions_together, 2),
    {0},
};
