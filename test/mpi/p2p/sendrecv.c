/* The calls that send and receive at once, on a ring of ranks. */
#include "test/support/message.h"

static void shift(size_t bytes, enum shape shape, bool replacing, bool blocking)
{
    const int next = (world_rank + 1) % world_size;
    const int previous = (world_rank + world_size - 1) % world_size;
    struct message out = message_stamped(bytes, shape, world_rank);
    struct message in = message_blank(bytes, (shape + 1) % SHAPES);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    test_context("%zu bytes, shape %d, replacing %d, blocking %d", bytes, shape, replacing,
                 blocking);
    if (replacing && blocking)
        MPI_Sendrecv_replace(BUFFER(out), next, world_rank, previous, MPI_ANY_TAG, WORLD, &status);
    else if (replacing)
        MPI_Isendrecv_replace(BUFFER(out), next, world_rank, previous, previous, WORLD, &request);
    else if (blocking)
        MPI_Sendrecv(BUFFER(out), next, world_rank, BUFFER(in), MPI_ANY_SOURCE, previous, WORLD,
                     &status);
    else
        MPI_Isendrecv(BUFFER(out), next, world_rank, BUFFER(in), previous, previous, WORLD,
                      &request);
    if (!blocking)
        status = finish(&request);
    check_status(&status, previous, previous, bytes);
    message_check(replacing ? &out : &in, previous, bytes);
    message_free(&out);
    message_free(&in);
}

static void every_form_shifts_a_ring_without_deadlock(void)
{
    for (int i = 0; i < TYPICAL_SIZES; i++)
        for (enum shape shape = 0; shape < SHAPES; shape++)
            for (int form = 0; form < 4; form++)
                shift(typical_sizes[i], shape, form & 1, form & 2);
}

static void the_ends_of_a_chain_may_be_the_null_process(void)
{
    const int next = world_rank + 1 < world_size ? world_rank + 1 : MPI_PROC_NULL;
    const int previous = world_rank > 0 ? world_rank - 1 : MPI_PROC_NULL;
    struct message message = message_stamped(70001, BLOCKS_OF_13, world_rank);
    MPI_Status status;
    MPI_Sendrecv_replace(BUFFER(message), next, 0, previous, 0, WORLD, &status);
    if (world_rank == 0)
        check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    message_check(&message, world_rank > 0 ? previous : 0, message.bytes);
    message_free(&message);
}

static void a_truncated_exchange_still_sends(void)
{
    const int peer = 1 - world_rank;
    for (int i = 1; i < TYPICAL_SIZES; i++) {
        struct message out = message_stamped(typical_sizes[i], CONTIGUOUS, i);
        struct message in = message_blank(out.bytes - world_rank, CONTIGUOUS);
        CHECK_CLASS(
            MPI_Sendrecv(BUFFER(out), peer, 0, BUFFER(in), peer, 0, WORLD, MPI_STATUS_IGNORE),
            world_rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        message_check(&in, i, in.bytes);
        message_free(&out);
        message_free(&in);
    }
}

static void finalize_delivers_freed_exchanges(void)
{
    enum { EXCHANGES = 2 * TYPICAL_SIZES };
    const int peer = 1 - world_rank;
    struct message messages[EXCHANGES];
    for (int i = 0; i < EXCHANGES; i++) {
        messages[i] = message_stamped(4 * typical_sizes[i / 2], i % 2 ? BLOCKS_OF_13 : CONTIGUOUS,
                                      2 * i + world_rank);
    }
    for (int i = 0; i < EXCHANGES; i++) {
        MPI_Request request;
        MPI_Isendrecv_replace(BUFFER(messages[i]), peer, i, peer, i, WORLD, &request);
        MPI_Request_free(&request);
        if (messages[i].type != MPI_BYTE)
            MPI_Type_free(&messages[i].type);
    }
    MPI_Finalize();
    for (int i = 0; i < EXCHANGES; i++) {
        test_context("exchange %d", i);
        message_check(&messages[i], 2 * i + peer, messages[i].bytes);
        message_free(&messages[i]);
    }
}

const struct test_case test_cases[] = {
    TEST(every_form_shifts_a_ring_without_deadlock, 1),
    TEST(every_form_shifts_a_ring_without_deadlock, 3),
    TEST(the_ends_of_a_chain_may_be_the_null_process, 3),
    TEST(a_truncated_exchange_still_sends, 2),
    TEST(finalize_delivers_freed_exchanges, 2),
    {0},
};
