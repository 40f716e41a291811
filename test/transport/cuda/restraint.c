/* The library leaves the program's kernels, captures and contexts alone, and calls little. */
#include "test/transport/cuda/pair.h"

enum { SHORT = 300, LONG = 200 * KIB, MOST_BUFFERS = 32 };

struct buffers {
    int count;
    struct buffer each[MOST_BUFFERS];
};

/* A short and a long one of each kind, with three layouts. */
static struct buffers create_all(const enum kind *kinds, int kind_count)
{
    static const enum shape shapes[] = {LINE, ROWS, INDEXED};
    struct buffers all = {0};
    for (int i = 0; i < 6 * kind_count; i++)
        if (gpu_offers(kinds[i / 6]))
            all.each[all.count++] =
                buffer_create(kinds[i / 6], shapes[i % 3], i % 2 ? SHORT : LONG);
    return all;
}

static void transfer_all(const struct buffers *all, unsigned first_message)
{
    for (int i = 0; i < all->count; i++)
        transfer(&all->each[i], first_message + (unsigned)i);
}

static void destroy_all(struct buffers *all)
{
    while (all->count)
        buffer_destroy(&all->each[--all->count]);
}

/* ---- Kernels that wait for a message ---- */

static void pools_and_mapped_memory_do_not_wait_for_the_default_stream(void)
{
    gpu_start();
    struct buffers all = create_all((enum kind[]){POOL, MAPPED}, 2);
    transfer_all(&all, 0);
    gpu_hold();
    transfer_all(&all, MOST_BUFFERS);
    gpu_release();
    destroy_all(&all);
}

static void a_context_keeps_its_flags_and_gains_one_only_if_it_must(void)
{
#if CUDA_VERSION >= 12010
    unsigned before = 0, after = 0;
    gpu_start();
    CU(cuCtxSetFlags(CU_CTX_SCHED_YIELD));
    CU(cuCtxGetFlags(&before));
    pass_message((struct end){DEVICE, LINE}, (struct end){DEVICE, LINE}, LONG);
    CU(cuCtxGetFlags(&after));
    CHECK_EQUAL(after, before);
    pass_message((struct end){MAPPED, LINE}, (struct end){MAPPED, LINE}, LONG);
    CU(cuCtxGetFlags(&after));
    CHECK_EQUAL(after | CU_CTX_SYNC_MEMOPS, before | CU_CTX_SYNC_MEMOPS);
    CHECK(after != before || !gpu_is_standin(), "the flag was not set");
#else
    test_skip("the toolkit has no cuCtxSetFlags");
#endif
}

static void after_preloading_no_first_message_waits_for_a_kernel(void)
{
    INIT_WITH("TERN_MCA_accelerator_preload", "true");
    gpu_start();
    struct buffers all = create_all((enum kind[]){DEVICE, POOL, MAPPED}, 3);
    struct buffers mixed =
        create_all((enum kind[]){world_rank ? HOST : DEVICE, world_rank ? DEVICE : HOST}, 2);
    MPI_Pack(all.each[0].address, 1, MPI_BYTE, &(char){0}, 1, &(int){0}, MPI_COMM_SELF);
    gpu_hold();
    transfer_all(&all, 0);
    transfer_all(&mixed, MOST_BUFFERS);
    gpu_release();
    destroy_all(&all);
    destroy_all(&mixed);
}

/* ---- Graph captures ---- */

/* Checks the data, and returns the result of ending the capture. */
static CUresult pass_during_a_capture(const enum kind *kinds, int kind_count)
{
    struct buffers all = create_all(kinds, kind_count);
    for (int i = 0; i < all.count; i++)
        buffer_fill(&all.each[i], (unsigned)i, world_rank == 0 ? all.each[i].bytes : 0);
    CUstream stream = NULL;
    CUgraph graph = NULL;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < all.count; i++)
        MPI_Bcast(all.each[i].address, all.each[i].count, all.each[i].type, 0, MPI_COMM_WORLD);
    const CUresult result = cuStreamEndCapture(stream, &graph);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    CHECK_EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < all.count; i++)
        buffer_check(&all.each[i], (unsigned)i, all.each[i].bytes);
    CU(cuStreamDestroy(stream));
    destroy_all(&all);
    return result;
}

static void first_plain_and_managed_messages_leave_a_capture_whole(void)
{
    gpu_start();
    CU(pass_during_a_capture((enum kind[]){DEVICE, MANAGED}, 2));
}

/* One byte sets the context's flag. Staging buffers, kernels and mappings all come later. */
static void messages_leave_a_capture_whole_after_one_from_a_pool(void)
{
    gpu_start();
    if (!gpu_offers(POOL))
        test_skip("the device has no memory pools");
    void *byte = gpu_allocate(POOL, 1);
    MPI_Pack(byte, 1, MPI_BYTE, &(char){0}, 1, &(int){0}, MPI_COMM_SELF);
    gpu_free(POOL, byte, 1);
    CU(pass_during_a_capture((enum kind[]){DEVICE, MANAGED, POOL, MAPPED}, 4));
}

/* The driver synchronises the context to set its flag, and no call tells beforehand whether one of
 * the context's streams is being captured. The stand-in counts a misuse, so gpu_start is left out.
 */
static void a_first_message_from_a_pool_arrives_though_it_breaks_a_capture(void)
{
    CU(cuInit(0));
    CU(cuCtxSetCurrent(gpu_context(DEVICE)));
    if (!gpu_offers(POOL))
        test_skip("the device has no memory pools");
    const CUresult result = pass_during_a_capture((enum kind[]){POOL}, 1);
    CHECK(result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED || CUDA_VERSION < 12010,
          "the capture ended with %d; docs/gpu.md says that it breaks", result);
}

/* ---- Resets ---- */

/* A pool's memory has no context to tell of the reset. */
static void a_pools_memory_moves_after_a_reset(void)
{
    CU(cuInit(0));
    for (unsigned char round = 1, got = 0; round <= 3; round++) {
        CUcontext context = NULL;
        CUdeviceptr memory = 0;
        CU(cuDevicePrimaryCtxRetain(&context, 0));
        CU(cuCtxSetCurrent(context));
        CU(cuMemAllocAsync(&memory, LONG, NULL));
        CU(cuMemsetD8Async(memory, world_rank ? 0 : round, LONG, NULL));
        CU(cuStreamSynchronize(NULL));
        MPI_Bcast((void *)memory, LONG, MPI_BYTE, 0, MPI_COMM_WORLD);
        CU(cuMemcpy((CUdeviceptr)&got, memory + LONG - 1, 1));
        CHECK_EQUAL(got, round);
        CU(cuMemFree(memory));
        MPI_Barrier(MPI_COMM_WORLD);
        CU(cuDevicePrimaryCtxReset(0));
        CU(cuDevicePrimaryCtxRelease(0));
    }
    MPI_Finalize();
    CHECK_EQUAL(gpu_count("misuses") + gpu_count("retains"), 0);
}

/* ---- Calls for each message ---- */

/* How often an event is queried depends on how long its copy takes. Each query has two calls for
 * the capture mode around it. */
static long calls_but_queries(void)
{
    return gpu_count("cu") - 3 * gpu_count("cuEventQuery");
}

/* The fewest calls that both ranks make for one of several messages, as the library also looks for
 * freed memory a few times a second. */
static long calls_for_a_message(enum kind kind, size_t bytes)
{
    struct buffer buffer = buffer_create(kind, LINE, bytes);
    long fewest = 0;
    for (int use = 0; use < 4; use++) {
        const long before = calls_but_queries();
        MPI_Bcast(buffer.address, buffer.count, buffer.type, 0, MPI_COMM_WORLD);
        const long calls = summed(calls_but_queries() - before);
        fewest = use == 0 || calls < fewest ? calls : fewest;
    }
    buffer_destroy(&buffer);
    return fewest;
}

static void a_direct_message_takes_few_calls_whatever_its_length(void)
{
    static const struct {
        enum kind kind;
        long most;
    } bounds[] = {{DEVICE, 14}, {POOL, 48}, {MAPPED, 40}};
    INIT_WITH("TERN_MCA_mpi_background_progress", "false");
    gpu_needs_standin();
    gpu_start();
    gpu_ask_for_handles(DESCRIPTORS);
    for (size_t i = 0; i < sizeof bounds / sizeof *bounds; i++) {
        const long calls = calls_for_a_message(bounds[i].kind, LONG);
        test_context("kind %d", bounds[i].kind);
        CHECK(calls <= bounds[i].most, "a message took %ld calls", calls);
        CHECK_EQUAL(calls_for_a_message(bounds[i].kind, 8 * MIB), calls);
    }
}

const struct test_case test_cases[] = {
    TEST(pools_and_mapped_memory_do_not_wait_for_the_default_stream, 2),
    TEST(a_context_keeps_its_flags_and_gains_one_only_if_it_must, 2),
    TEST_BARE(after_preloading_no_first_message_waits_for_a_kernel, 2),
    TEST(first_plain_and_managed_messages_leave_a_capture_whole, 2),
    TEST(messages_leave_a_capture_whole_after_one_from_a_pool, 2),
    TEST(a_first_message_from_a_pool_arrives_though_it_breaks_a_capture, 2),
    TEST(a_pools_memory_moves_after_a_reset, 2),
    TEST_BARE(a_direct_message_takes_few_calls_whatever_its_length, 2),
    {0},
};
