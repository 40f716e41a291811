/* Messages from a rank to itself, by the cuda transport or by adapter.c in a network's place. */
#include "test/transport/cuda/gpu.h"

static void a_rank_sends_to_itself(void)
{
    gpu_start();
    for (int i = 0; i < 2 * KINDS * KINDS; i++) {
        enum shape shapes[] = {LINE, LINE};
        for (int end = 0; end < 2 && i % 2; end++)
            shapes[end] = (enum shape)(test_random() % SHAPES);
        exchange_messages(0, i, (enum kind[]){i / 2 / KINDS, i / 2 % KINDS}, shapes,
                          test_random() % 4 ? 70 * KIB + 5 : 700);
    }
}

static void device_memory_does_not_pass_through_the_host(void)
{
    gpu_needs_standin();
    gpu_start();
    for (unsigned i = 0; i < 8; i++) {
        struct buffer out = buffer_create(i & 4 ? POOL : DEVICE, i & 1 ? BOX : LINE, 300 * KIB);
        struct buffer in = buffer_create(DEVICE, i & 2 ? ROWS : LINE, out.bytes);
        test_context("way %u", i);
        buffer_fill(&out, i, out.bytes);
        const long before = gpu_count("bytes to host");
        MPI_Sendrecv(out.address, out.count, out.type, 0, 0, in.address, in.count, in.type, 0, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(gpu_count("bytes to host"), before);
        buffer_check(&in, i, out.bytes);
        buffer_destroy(&out);
        buffer_destroy(&in);
    }
}

const struct test_case test_cases[] = {
    TEST(a_rank_sends_to_itself, 1),
    TEST(device_memory_does_not_pass_through_the_host, 1),
    {0},
};
