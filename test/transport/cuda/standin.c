/* The stand-in is as strict as the other tests suppose. */
#include "test/transport/cuda/gpu.h"

#include "test/transport/cuda/driver/standin.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* They are absent from a real driver. */
#pragma weak standin_launch
#pragma weak standin_access
#pragma weak standin_hold

static CUdeviceptr start(void)
{
    gpu_needs_standin();
    CUcontext context = NULL;
    CUdeviceptr memory = 0;
    CHECK_EQUAL(cuMemAlloc(&memory, KIB), CUDA_ERROR_NOT_INITIALIZED);
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    CU(cuMemAlloc(&memory, KIB));
    return memory;
}

static int signal_of(void (*action)(CUdeviceptr address), CUdeviceptr address)
{
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        action(address);
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void touch(CUdeviceptr address)
{
    (void)*(volatile char *)address;
}

static void touching_thread(const void *argument)
{
    const CUdeviceptr address = *(const CUdeviceptr *)argument;
    standin_access((const void *)address, 1);
    touch(address);
}

static void touch_by_kernel(CUdeviceptr address)
{
    CU(standin_launch(touching_thread, &address, sizeof address, 1, 1, NULL));
    CU(cuCtxSynchronize());
}

static void only_kernels_reach_device_memory_and_only_within_bounds(void)
{
    const CUdeviceptr memory = start();
    char host = 0;
    touch_by_kernel(memory + KIB - 1);
    CHECK_EQUAL(signal_of(touch, memory), SIGSEGV);
    const struct iovec local = {&host, 1}, remote = {(void *)memory, 1};
    CHECK_EQUAL(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), -1);
    CHECK_EQUAL(signal_of(touch_by_kernel, memory + KIB), SIGABRT);
    CHECK_EQUAL(signal_of(touch_by_kernel, (CUdeviceptr)&host), SIGABRT);
}

static void copies_finish_late_and_streams_do_not_wait_for_each_other(void)
{
    const CUdeviceptr memory = start();
    CUstream stream = NULL;
    char *pinned = NULL;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuMemHostAlloc((void **)&pinned, KIB, 0));
    pinned[KIB - 1] = 1;
    CU(cuMemcpyAsync(memory, (CUdeviceptr)pinned, KIB, stream));
    CHECK_EQUAL(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    char seen = 0;
    CU(cuMemcpy((CUdeviceptr)&seen, memory + KIB - 1, 1));
    CHECK(seen != 1, "the copy has run");
    pinned[KIB - 1] = 2;
    while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
        continue;
    CU(cuMemcpy((CUdeviceptr)&seen, memory + KIB - 1, 1));
    CHECK_EQUAL(seen, 2);
}

static void what_the_documentation_forbids_is_refused(void)
{
    const CUdeviceptr memory = start();
    CUdeviceptr other = 0;
    CUipcMemHandle handle;
    CU(cuMemAllocManaged(&other, KIB, CU_MEM_ATTACH_GLOBAL));
    const CUDA_MEMCPY2D narrow = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                  .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                  .srcDevice = memory,
                                  .dstDevice = other,
                                  .srcPitch = 8,
                                  .dstPitch = 16,
                                  .WidthInBytes = 16,
                                  .Height = 2};
    CHECK_EQUAL(cuMemcpy2DAsync(&narrow, NULL), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuMemcpyAsync(other, memory + 1, KIB, NULL), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuIpcGetMemHandle(&handle, other), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuIpcGetMemHandle(&handle, memory + 1), CUDA_ERROR_INVALID_VALUE);
    CU(cuIpcGetMemHandle(&handle, memory));
    CHECK_EQUAL(cuIpcOpenMemHandle(&other, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                CUDA_ERROR_INVALID_CONTEXT);
    CU(cuCtxSetCurrent(NULL));
    CHECK_EQUAL(cuMemFree(memory), CUDA_ERROR_INVALID_CONTEXT);
    CHECK_EQUAL(gpu_count("misuses"), 6);
}

static void a_stale_mapping_holds_its_memory_and_its_address(void)
{
    setenv("CUDA_STANDIN_CAPACITY", "2048", 1);
    const CUdeviceptr first = start();
    const unsigned flag = CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    CUdeviceptr second = 0, mapping = 0, spare = 0;
    CUipcMemHandle handle;
    for (int round = 0; round < 2; round++) {
        CU(cuIpcGetMemHandle(&handle, first));
        MPI_Sendrecv_replace(&handle, sizeof handle, MPI_BYTE, 1 - world_rank, 0, 1 - world_rank, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (round == 1)
            break;
        CU(cuIpcOpenMemHandle(&mapping, handle, flag));
        MPI_Barrier(MPI_COMM_WORLD);
        CU(cuMemFree(first));
        CU(cuMemAlloc(&second, KIB));
        CHECK_EQUAL(second, first);
        CHECK_EQUAL(cuMemAlloc(&spare, KIB), CUDA_ERROR_OUT_OF_MEMORY);
    }
    CHECK_EQUAL(cuIpcOpenMemHandle(&spare, handle, flag), CUDA_ERROR_ALREADY_MAPPED);
    CU(cuIpcCloseMemHandle(mapping));
    CU(cuIpcOpenMemHandle(&mapping, handle, flag));
    MPI_Barrier(MPI_COMM_WORLD);
    CU(cuMemAlloc(&spare, KIB));
}

static void write_one(CUdeviceptr address)
{
    *(char *)address = 1;
}

static void pinned_memory_is_a_shared_mapping(void)
{
    start();
    char *pinned = NULL;
    CU(cuMemHostAlloc((void **)&pinned, KIB, 0));
    CHECK_EQUAL(signal_of(write_one, (CUdeviceptr)pinned), 0);
    CHECK_EQUAL(*pinned, 1);
}

static void only_writable_memory_is_registered_and_only_once(void)
{
    start();
    char *memory = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK_EQUAL(mprotect(memory + MIB / 2, MIB / 2, PROT_READ), 0);
    CHECK_EQUAL(cuMemHostRegister(memory, MIB, 0), CUDA_ERROR_INVALID_VALUE);
    CU(cuMemHostRegister(memory, MIB / 2, 0));
    CHECK_EQUAL(cuMemHostRegister(memory + KIB, KIB, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    CHECK_EQUAL(cuMemHostUnregister(memory + KIB), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    CU(cuMemHostUnregister(memory));
    CHECK_EQUAL(gpu_count("cuMemHost"), 5);
    CHECK_EQUAL(gpu_count("cuMemHost$"), 0);
    CHECK_EQUAL(gpu_count("cuMemHostRegister$"), 3);
}

static void allocate_beside_an_endless_kernel(CUdeviceptr address)
{
    CU(standin_hold(NULL));
    cuMemAlloc(&address, KIB);
}

static void wait_for_an_endless_kernel(CUdeviceptr address)
{
    (void)address;
    CU(standin_hold(NULL));
    cuStreamSynchronize(NULL);
}

static void a_call_that_might_never_return_aborts(void)
{
    start();
    CHECK_EQUAL(signal_of(allocate_beside_an_endless_kernel, 0), SIGABRT);
    CHECK_EQUAL(signal_of(wait_for_an_endless_kernel, 0), SIGABRT);
}

static void an_unsafe_call_breaks_a_capture_unless_the_thread_is_relaxed(void)
{
    CUdeviceptr memory = start();
    CUstream stream = NULL;
    CUgraph graph = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK_EQUAL(cuMemAlloc(&memory, KIB), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CHECK_EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CU(cuThreadExchangeStreamCaptureMode(&mode));
    CU(cuMemAlloc(&memory, KIB));
    CU(cuStreamEndCapture(stream, &graph));
}

const struct test_case test_cases[] = {
    TEST(a_call_that_might_never_return_aborts, 1),
    TEST(an_unsafe_call_breaks_a_capture_unless_the_thread_is_relaxed, 1),
    TEST(pinned_memory_is_a_shared_mapping, 1),
    TEST(only_writable_memory_is_registered_and_only_once, 1),
    TEST(only_kernels_reach_device_memory_and_only_within_bounds, 1),
    TEST(copies_finish_late_and_streams_do_not_wait_for_each_other, 1),
    TEST(what_the_documentation_forbids_is_refused, 1),
    TEST(a_stale_mapping_holds_its_memory_and_its_address, 2),
    {0},
};
