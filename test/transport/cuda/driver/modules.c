/* Modules and launches. Each access of a kernel is checked, and an allocation that it touches is
 * readable at its device address only until the kernel ends. */
#include "test/transport/cuda/driver/driver.h"
#include "test/transport/cuda/driver/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_KERNELS = 8, MOST_THREADS = 1024, RECENT_RANGES = 4 };

struct CUfunc_st {
    CUmodule module;
    const struct kernel *kernel;
};

struct CUmod_st {
    struct object object;
    struct CUfunc_st functions[MOST_KERNELS];
    char text[];
};

struct launch {
    struct work work;
    void (*thread)(const void *argument);
    unsigned blocks, threads;
    size_t size;
    _Alignas(16) char argument[];
};

static struct running {
    const struct launch *launch;
    unsigned places[4];
    uintptr_t stack_top;
    struct range {
        uintptr_t base;
        size_t size;
    } recent[RECENT_RANGES];
    unsigned misses;
} running;

static bool reaches(const struct CUctx_st *context, const struct region *region)
{
    switch (region->kind) {
    case POOLED:
        return region->device == context->device;
    case MAPPED:
        return region->flags >> context->device & 1;
    case REGISTERED:
        return (region->flags & CU_MEMHOSTREGISTER_DEVICEMAP) &&
               (region->context == context || (region->flags & CU_MEMHOSTREGISTER_PORTABLE));
    case MANAGED:
    case PINNED:
        return true;
    default:
        return region->context == context;
    }
}

static void admit(uintptr_t address, size_t size)
{
    struct region *region = region_at(address);
    if (!region || size > region->base + region->size - address)
        undefined("a kernel touches %zu bytes at %#zx, outside any allocation", size, address);
    if (!reaches(running.launch->work.stream->object.context, region))
        undefined("a kernel touches %#zx, which its context cannot reach", address);
    if (region->kind == IMPORTED && region->sharing->freed)
        undefined("a kernel uses a mapping of memory that its owner has freed");
    if (on_device(region) && !region->exposed) {
        mprotect((void *)region->base, region->size, PROT_READ | PROT_WRITE);
        region->exposed = true;
    }
    running.recent[running.misses++ % RECENT_RANGES] = (struct range){region->base, region->size};
}

/* These run for every word, under the lock, so the sanitizers are spared them. */
#define HOT __attribute__((no_sanitize("address", "thread", "undefined")))

HOT void standin_access(const void *address, unsigned long size)
{
    const uintptr_t at = (uintptr_t)address;
    if (at < running.stack_top && at >= (uintptr_t)__builtin_frame_address(0))
        return;
    for (const struct range *range = running.recent; range < running.recent + RECENT_RANGES;
         range++)
        if (at - range->base < range->size && size <= range->size - (at - range->base))
            return;
    if (at - (uintptr_t)running.launch->argument >= running.launch->size)
        admit(at, size);
}

HOT struct standin_index standin_place(int which)
{
    return (struct standin_index){running.places[which]};
}

static void run_launch(struct work *work)
{
    const struct launch *launch = (struct launch *)work;
    running = (struct running){.launch = launch,
                               .places = {0, 0, launch->threads, launch->blocks},
                               .stack_top = (uintptr_t)__builtin_frame_address(0)};
    /* Backwards, as nothing may depend on the order. */
    for (unsigned block = launch->blocks; block-- > 0;)
        for (unsigned thread = launch->threads; thread-- > 0;) {
            running.places[0] = thread;
            running.places[1] = block;
            launch->thread(launch->argument);
        }
    for (struct region *region = regions; region; region = region->next) {
        if (region->exposed)
            mprotect((void *)region->base, region->size, PROT_NONE);
        region->exposed = false;
    }
}

static CUresult submit(void (*thread)(const void *), const void *argument, size_t size,
                       unsigned blocks, unsigned threads, CUstream stream)
{
    const CUresult result = stream_resolve(&stream);
    if (result)
        return result;
    if (!blocks || blocks > INT32_MAX || !threads || threads > MOST_THREADS)
        return misuse(CUDA_ERROR_INVALID_VALUE, "%u blocks of %u threads", blocks, threads);
    struct launch *launch = zeroed(sizeof *launch + size);
    *launch = (struct launch){{.run = run_launch}, thread, blocks, threads, size};
    memcpy(launch->argument, argument, size);
    tally("kernels", 1);
    stream_append(stream, &launch->work);
    return CUDA_SUCCESS;
}

int standin_launch(void (*thread)(const void *argument), const void *argument, unsigned long size,
                   unsigned blocks, unsigned threads, void *stream)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    return (int)(refusal ? refusal : submit(thread, argument, size, blocks, threads, stream));
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (!f)
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the function is null");
    const CUresult result = refusal ? refusal : object_check(f->module, "modules");
    if (result)
        return result;
    if (f->module->object.context != current_context())
        return misuse(CUDA_ERROR_INVALID_HANDLE, "the function is another context's");
    if (gridDimY != 1 || gridDimZ != 1 || blockDimY != 1 || blockDimZ != 1 || sharedMemBytes ||
        !kernelParams || extra)
        return misuse(CUDA_ERROR_INVALID_VALUE, "only plain launches of one dimension are offered");
    return submit(f->kernel->thread, kernelParams[0], f->kernel->argument_size, gridDimX, blockDimX,
                  hStream);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    may_wait();
    if (setting("NO_PTX", 0))
        return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
    if (!strstr(image, "\n.version ") || !strstr(image, "\n.target ") ||
        !strstr(image, "\n.address_size 64"))
        return misuse(CUDA_ERROR_INVALID_PTX, "the image lacks the header of PTX");
    const size_t size = strlen(image) + 1;
    *module = object_create("modules", sizeof **module + size);
    memcpy((*module)->text, image, size);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUresult result = refusal ? refusal : object_check(hmod, "modules");
    if (result)
        return result;
    for (int i = 0; i < MOST_KERNELS && kernels[i].name; i++) {
        char entry[128], parameter[128];
        snprintf(entry, sizeof entry, ".entry %s(", name);
        snprintf(parameter, sizeof parameter, " %s_param_0[%zu]", name, kernels[i].argument_size);
        if (strcmp(kernels[i].name, name) != 0 || !strstr(hmod->text, entry))
            continue;
        if (!strstr(hmod->text, parameter))
            undefined("the PTX of %s takes an argument of another size than its source", name);
        *hfunc = &hmod->functions[i];
        if (!(*hfunc)->kernel)
            may_wait(); /* it is loaded lazily, and this is its first use */
        **hfunc = (struct CUfunc_st){hmod, &kernels[i]};
        return CUDA_SUCCESS;
    }
    return misuse(CUDA_ERROR_NOT_FOUND, "there is no kernel %s", name);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUresult result = refusal ? refusal : object_check(hmod, "modules");
    if (!result)
        object_destroy(&hmod->object);
    return result;
}
