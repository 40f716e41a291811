#include "test/transport/cuda/gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_PAGE = 64 * KIB };

static struct place {
    CUcontext context;
    CUstream stream;
} places[3];

static long (*counter)(const char *name);
static int devices;
static size_t granule;
static enum handles handles;
static CUmemoryPool pool; /* null for the default one */

bool gpu_is_standin(void)
{
    if (!counter)
        *(void **)&counter = dlsym(RTLD_DEFAULT, "standin_count");
    return counter != NULL;
}

void gpu_needs_standin(void)
{
    if (!gpu_is_standin())
        test_skip("it needs the stand-in's counters or settings");
}

long gpu_count(const char *name)
{
    return gpu_is_standin() ? counter(name) : 0;
}

void gpu_fail(const char *text)
{
    void (*fail)(const char *);
    *(void **)&fail = dlsym(RTLD_DEFAULT, "standin_fail");
    fail(text);
}

void gpu_destroy_other_context(void)
{
    if (places[2].context)
        CU(cuCtxDestroy(places[2].context));
    places[2] = (struct place){0};
}

static void check_leaks(void)
{
    static const char *const before[] = {"misuses",      "events",    "modules",
                                         "allocations",  "imports",   "handles",
                                         "pinned bytes", "in flight", "pools"};
    static const char *const after[] = {"contexts", "retains", "pushed contexts"};
    if (pool && gpu_is_standin())
        CU(cuMemPoolDestroy(pool));
    const bool damaged = gpu_count("failures injected") > 0;
    for (size_t i = 0; i < (damaged ? 1 : sizeof before / sizeof *before); i++)
        CHECK(gpu_count(before[i]) == 0, "%ld %s at the end", gpu_count(before[i]), before[i]);
    if (damaged || !gpu_is_standin())
        return;
    CHECK_EQUAL(gpu_count("streams"), 1 + !!places[1].context + !!places[2].context);
    CU(cuCtxSetCurrent(NULL));
    gpu_destroy_other_context();
    for (int device = 0; device < 2; device++)
        if (places[device].context)
            CU(cuDevicePrimaryCtxRelease(device));
    for (size_t i = 0; i < sizeof after / sizeof *after; i++)
        CHECK(gpu_count(after[i]) == 0, "%ld %s at the end", gpu_count(after[i]), after[i]);
}

static const struct place *enter(enum kind kind)
{
    const int index = kind == OTHER_DEVICE ? 1 : kind == OTHER_CONTEXT ? 2 : 0;
    struct place *place = &places[index];
    if (!place->context && kind == OTHER_CONTEXT) {
#if CUDA_VERSION >= 13000
        CU(cuCtxCreate(&place->context, NULL, 0, 0));
#else
        CU(cuCtxCreate(&place->context, 0, 0));
#endif
    } else {
        if (!place->context)
            CU(cuDevicePrimaryCtxRetain(&place->context, index));
        CU(cuCtxPushCurrent(place->context));
    }
    if (!place->stream)
        CU(cuStreamCreate(&place->stream, CU_STREAM_NON_BLOCKING));
    return place;
}

static void leave(void)
{
    CUcontext popped = NULL;
    CU(cuCtxPopCurrent(&popped));
}

CUcontext gpu_context(enum kind kind)
{
    CUcontext context = enter(kind)->context;
    leave();
    return context;
}

static CUmemAllocationProp properties(enum kind kind)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = (CUmemAllocationHandleType)(kind == MAPPED ? handles : NO_HANDLES),
        .location.type =
            kind == MAPPED ? CU_MEM_LOCATION_TYPE_DEVICE : CU_MEM_LOCATION_TYPE_HOST_NUMA};
}

void gpu_ask_for_handles(enum handles type)
{
    if (pool)
        CU(cuMemPoolDestroy(pool));
    pool = NULL;
    handles = type;
    const CUmemAllocationProp wanted = properties(MAPPED);
    const CUmemPoolProps of_pool = {.allocType = wanted.type,
                                    .handleTypes = wanted.requestedHandleTypes,
                                    .location = wanted.location};
    CUmemGenericAllocationHandle handle = 0;
    if (!granule || cuMemCreate(&handle, granule, &wanted, 0) || cuMemRelease(handle) ||
        cuMemPoolCreate(&pool, &of_pool))
        test_skip("the driver has no shareable handles of type %d", type);
}

void gpu_start(void)
{
    CU(cuInit(0));
    CU(cuDeviceGetCount(&devices));
    CU(cuCtxSetCurrent(gpu_context(DEVICE)));
    const CUmemAllocationProp wanted = properties(MAPPED);
    if (gpu_offers(MAPPED))
        CU(cuMemGetAllocationGranularity(&granule, &wanted, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    (void)gpu_is_standin();
    const char *type = getenv("GPU_TEST_HANDLES");
    if (type)
        gpu_ask_for_handles((enum handles)strtol(type, NULL, 0));
    atexit(check_leaks);
}

bool gpu_offers(enum kind kind)
{
    static const CUdevice_attribute attributes[KINDS] = {
        [REGISTERED] = CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
        [MANAGED] = CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
        [POOL] = CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
        [MAPPED] = CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
#if CUDA_VERSION >= 12090
        [MAPPED_ON_HOST] = CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
#endif
    };
    int offered = kind == OTHER_DEVICE ? devices > 1 : kind != MAPPED_ON_HOST;
    if (attributes[kind] && cuDeviceGetAttribute(&offered, attributes[kind], 0) != CUDA_SUCCESS)
        return false;
    return offered;
}

/* The memory's middle is where its two mappings meet. */
static size_t piece_for(size_t size)
{
    return (size / 2 / granule + 1) * granule;
}

static size_t lead_for(size_t size)
{
    return piece_for(size) - size / 2 / 256 * 256;
}

static void map_piece(enum kind kind, CUdeviceptr start, size_t size)
{
    const CUmemAllocationProp wanted = properties(kind);
    const CUmemAccessDesc access = {properties(MAPPED).location,
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle = 0;
    CU(cuMemCreate(&handle, size, &wanted, 0));
    CU(cuMemMap(start, size, 0, handle, 0));
    CU(cuMemRelease(handle));
    CU(cuMemSetAccess(start, size, &access, 1));
}

static CUdeviceptr map_pieces(enum kind kind, size_t size)
{
    const size_t piece = piece_for(size + 512);
    CUdeviceptr range = 0;
    CU(cuMemAddressReserve(&range, 3 * piece, 0, 0, 0));
    map_piece(kind, range, piece);
    map_piece(kind, range + piece, piece);
    return range + lead_for(size + 512);
}

void gpu_remap(void *memory, size_t size)
{
    const size_t piece = piece_for(size + 512);
    const CUdeviceptr second = (CUdeviceptr)memory - lead_for(size + 512) + piece;
    CU(cuMemUnmap(second, piece));
    map_piece(MAPPED, second, piece);
}

void *gpu_allocate(enum kind kind, size_t size)
{
    CUstream stream = enter(kind)->stream;
    CUdeviceptr address = 0;
    void *host = kind == HOST ? test_alloc(size) : NULL;
    if (kind == REGISTERED) /* on pages of its own, as a driver locks whole ones */
        host = aligned_alloc(LARGEST_PAGE, (size / LARGEST_PAGE + 1) * LARGEST_PAGE);
    if (kind == REGISTERED)
        CU(cuMemHostRegister(host, size, 0));
    else if (kind == PINNED)
        CU(cuMemHostAlloc(&host, size, 0));
    else if (kind == MANAGED)
        CU(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
    else if (kind == POOL && pool)
        CU(cuMemAllocFromPoolAsync(&address, size, pool, stream));
    else if (kind == POOL)
        CU(cuMemAllocAsync(&address, size, stream));
    else if (kind == MAPPED || kind == MAPPED_ON_HOST)
        address = map_pieces(kind, size);
    else if (kind != HOST)
        CU(cuMemAlloc(&address, size));
    CU(cuStreamSynchronize(stream));
    leave();
    return host ? host : (void *)address;
}

void gpu_free(enum kind kind, void *memory, size_t size)
{
    enter(kind);
    if (kind == REGISTERED)
        CU(cuMemHostUnregister(memory));
    if (kind == HOST || kind == REGISTERED) {
        free(memory);
    } else if (kind == PINNED) {
        CU(cuMemFreeHost(memory));
    } else if (kind == MAPPED || kind == MAPPED_ON_HOST) {
        const CUdeviceptr range = (CUdeviceptr)memory - lead_for(size + 512);
        const size_t piece = piece_for(size + 512);
        CU(cuMemUnmap(range, piece));
        CU(cuMemUnmap(range + piece, piece));
        CU(cuMemAddressFree(range, 3 * piece));
    } else {
        CU(cuMemFree((CUdeviceptr)memory));
    }
    leave();
}

void gpu_copy(enum kind kind, void *to, const void *from, size_t size)
{
    if (kind <= REGISTERED) {
        memcpy(to, from, size);
        return;
    }
    CUstream stream = enter(kind)->stream;
    CU(cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, size, stream));
    CU(cuStreamSynchronize(stream));
    leave();
}

MPI_File gpu_open_file(void)
{
    char name[] = "gpu-file-XXXXXX";
    if (world_rank == 0)
        CHECK_EQUAL(close(mkstemp(name)), 0);
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File file = MPI_FILE_NULL;
    CHECK_EQUAL(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                              MPI_INFO_NULL, &file),
                MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}
