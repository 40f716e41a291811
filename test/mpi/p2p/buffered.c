/* Buffered sends. Each rank sends to the other, and receives only afterwards. */
#include "test/support/message.h"

enum { SENDS = 3 };
enum owner { PROCESS, COMMUNICATOR, OWNERS };

static void attach(enum owner owner, void *buffer, int bytes)
{
    if (owner == PROCESS)
        MPI_Buffer_attach(buffer, bytes);
    else
        MPI_Comm_attach_buffer(WORLD, buffer, bytes);
}

static void check_detach(enum owner owner, const void *buffer, int bytes)
{
    void *got = NULL;
    int got_bytes = -1;
    if (owner == PROCESS)
        MPI_Buffer_detach(&got, &got_bytes);
    else
        MPI_Comm_detach_buffer(WORLD, &got, &got_bytes);
    CHECK_EQUAL(got, buffer);
    if (buffer != MPI_BUFFER_AUTOMATIC)
        CHECK_EQUAL(got_bytes, bytes);
}

static void flush(enum owner owner, enum form form)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == BLOCKING)
        owner == PROCESS ? MPI_Buffer_flush() : MPI_Comm_flush_buffer(WORLD);
    else
        owner == PROCESS ? MPI_Buffer_iflush(&request) : MPI_Comm_iflush_buffer(WORLD, &request);
    finish(&request);
}

/* The source is overwritten after each send, which must therefore have been copied. */
static void exchange(size_t bytes, int sends)
{
    struct message out = message_blank(bytes, test_random() % SHAPES);
    for (int i = 0; i < sends; i++) {
        message_stamp(&out, i);
        MPI_Request send = start_send(&out, BUFFERED, i % FORMS, 1 - world_rank, i);
        finish(&send);
    }
    message_free(&out);
    MPI_Barrier(WORLD);
    for (int i = sends - 1; i >= 0; i--)
        receive_stamped(bytes, i, 1 - world_rank, i);
}

static void a_buffer_of_the_stated_size_suffices_again_after_each_flush(void)
{
    for (enum owner owner = 0; owner < OWNERS; owner++) {
        for (int i = 0; i < TYPICAL_SIZES; i++) {
            test_context("owner %d, %zu bytes", owner, typical_sizes[i]);
            int packed = 0;
            MPI_Pack_size((int)typical_sizes[i], MPI_BYTE, WORLD, &packed);
            const int bytes = SENDS * (packed + MPI_BSEND_OVERHEAD);
            /* It starts at an odd address, and has guard bytes round it. */
            struct message memory = message_blank(bytes + 1, CONTIGUOUS);
            attach(owner, memory.data + 1, bytes);
            for (int round = 0; round < 3; round++) {
                exchange(typical_sizes[i], SENDS);
                flush(owner, round % 2 ? BLOCKING : NONBLOCKING);
            }
            check_detach(owner, memory.data + 1, bytes);
            message_stamp(&memory, 0);
            message_check(&memory, 0, memory.bytes);
            message_free(&memory);
        }
    }
}

static void an_automatic_buffer_grows_as_needed(void)
{
    for (enum owner owner = 0; owner < OWNERS; owner++) {
        attach(owner, MPI_BUFFER_AUTOMATIC, 0);
        for (int i = 0; i < TYPICAL_SIZES; i++)
            exchange(typical_sizes[i], 12);
        check_detach(owner, MPI_BUFFER_AUTOMATIC, 0);
    }
}

static void a_send_that_does_not_fit_is_refused_and_not_sent(void)
{
    enum { ROOM = 4 * KIB };
    struct message out = message_stamped(2 * ROOM, CONTIGUOUS, 0);
    static char buffer[ROOM];
    CHECK_CLASS(MPI_Bsend(BUFFER(out), 1 - world_rank, 9, WORLD), MPI_ERR_BUFFER);
    attach(PROCESS, buffer, ROOM);
    CHECK_CLASS(MPI_Bsend(BUFFER(out), 1 - world_rank, 9, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Buffer_attach(out.data, ROOM), MPI_ERR_BUFFER);
    exchange(100, SENDS);

    /* A communicator's own buffer comes before the process's. */
    attach(COMMUNICATOR, MPI_BUFFER_AUTOMATIC, 0);
    exchange(2 * ROOM, SENDS);
    check_detach(COMMUNICATOR, MPI_BUFFER_AUTOMATIC, 0);
    check_detach(PROCESS, buffer, ROOM);
    check_nothing_left();
    message_free(&out);
}

static void detach_waits_until_the_buffer_is_free(void)
{
    if (world_rank == 1) {
        receive_stamped(MIB, 1, 0, 0);
        return;
    }
    struct message out = message_stamped(MIB, CONTIGUOUS, 1);
    struct message buffer = message_blank(MIB + MPI_BSEND_OVERHEAD, CONTIGUOUS);
    attach(PROCESS, buffer.data, buffer.count);
    MPI_Bsend(BUFFER(out), 1, 0, WORLD);
    check_detach(PROCESS, buffer.data, buffer.count);
    message_stamp(&buffer, 2);
    message_free(&buffer);
    message_free(&out);
}

const struct test_case test_cases[] = {
    TEST(a_buffer_of_the_stated_size_suffices_again_after_each_flush, 2),
    TEST(an_automatic_buffer_grows_as_needed, 2),
    TEST(a_send_that_does_not_fit_is_refused_and_not_sent, 2),
    TEST(detach_waits_until_the_buffer_is_free, 2),
    {0},
};
