/* Messages from a rank to itself, by the cuda transport or by adapter.c in a network's place. */
#include "test/transport/cuda/gpu.h"

#include <stdlib.h>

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

/* Returns how many bytes the devices copied among themselves for it. */
static long pass_to_self(const struct buffer *out, const struct buffer *in, unsigned message)
{
    buffer_fill(out, message, out->bytes);
    const long before = gpu_count("bytes between devices");
    MPI_Sendrecv(out->address, out->count, out->type, 0, 0, in->address, in->count, in->type, 0, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const long copied = gpu_count("bytes between devices") - before;
    buffer_check(in, message, out->bytes);
    return copied;
}

static void mapped_memory_is_registered_once_for_each_mapping_of_it(void)
{
    gpu_needs_standin();
    gpu_start();
    gpu_ask_for_handles(DESCRIPTORS);
    struct buffer out = buffer_create(MAPPED, LINE, 100 * KIB);
    struct buffer in = buffer_create(MAPPED, LINE, out.bytes);
    for (unsigned i = 0; i < 6; i++) {
        if (i == 3)
            gpu_remap(out.memory, out.size);
        const long before = gpu_count("cuMemGetHandleForAddressRange");
        CHECK_EQUAL(pass_to_self(&out, &in, i), out.bytes);
        CHECK(i % 3 == 0 || gpu_count("cuMemGetHandleForAddressRange") == before,
              "message %u made a dma-buf again", i);
    }
    buffer_destroy(&out);
    buffer_destroy(&in);
}

static void mapped_memory_stays_on_the_device_without_dma_buf(void)
{
    setenv("CUDA_STANDIN_NO_DMABUF", "1", 1);
    gpu_needs_standin();
    gpu_start();
    struct buffer out = buffer_create(MAPPED, LINE, 100 * KIB);
    struct buffer in = buffer_create(MAPPED, LINE, out.bytes);
    CHECK(pass_to_self(&out, &in, 1) > (long)out.bytes, "it was not staged on the device");
    buffer_destroy(&out);
    buffer_destroy(&in);
}

static void a_route_may_cease_to_take_device_memory_and_resume(void)
{
    gpu_needs_standin();
    gpu_start();
    struct buffer out = buffer_create(DEVICE, LINE, 100 * KIB);
    struct buffer in = buffer_create(DEVICE, LINE, out.bytes);
    for (unsigned i = 0; i < 4; i++) {
        if (i % 2)
            unsetenv("ADAPTER_TAKES_NO_DEVICES");
        else
            setenv("ADAPTER_TAKES_NO_DEVICES", "1", 1);
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
        const long copied = pass_to_self(&out, &in, i);
        CHECK(i % 2 == 0 || copied == (long)out.bytes, "%ld bytes stayed on the device", copied);
    }
    buffer_destroy(&out);
    buffer_destroy(&in);
}

const struct test_case test_cases[] = {
    TEST(a_rank_sends_to_itself, 1),
    TEST(device_memory_does_not_pass_through_the_host, 1),
    TEST(mapped_memory_is_registered_once_for_each_mapping_of_it, 1),
    TEST(mapped_memory_stays_on_the_device_without_dma_buf, 1),
    TEST(a_route_may_cease_to_take_device_memory_and_resume, 1),
    {0},
};
