/* Memory. A device address is a page without access rights. The same bytes are mapped at a fixed
 * distance, backstage, where only the stand-in looks. */
#include "test/transport/cuda/driver/driver.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { UNUSED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, POISONED_BYTES = 64 << 10 };
static const size_t space_size = (size_t)16 << 30, granule = 2 << 20;

struct region *regions;

static CUdeviceptr space;
static long held[MOST_DEVICES], pinned;

/* Freed, but open in another process. */
static struct lingering {
    struct lingering *next;
    struct sharing *sharing;
    size_t size;
} * lingering;

void memory_start(void)
{
    void *start = mmap(NULL, 2 * space_size + granule, PROT_NONE, UNUSED, -1, 0);
    if (start == MAP_FAILED)
        undefined("no address space for the devices");
    space = ((CUdeviceptr)start + granule - 1) / granule * granule;
}

size_t whole_pages(size_t size)
{
    const size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

bool in_device_space(CUdeviceptr address)
{
    return address - space < space_size;
}

char *backstage(CUdeviceptr address)
{
    return (char *)(in_device_space(address) ? address + space_size : address);
}

struct region *region_at(CUdeviceptr address)
{
    struct region *region = regions;
    while (region && (region->kind == RESERVED || address - region->base >= region->size))
        region = region->next;
    return region;
}

static CUdeviceptr lowest_gap(size_t size, size_t alignment)
{
    CUdeviceptr base = space;
    for (const struct region *other = regions; other; other = other->next)
        if (other->base < base + size && base < other->base + other->size)
            base = (other->base + other->size + alignment - 1) / alignment * alignment;
    if (base + size > space + space_size)
        undefined("the stand-in's address space is used up");
    return base;
}

/* The list is in order of address. */
struct region *region_create(enum kind kind, CUdeviceptr base, size_t size)
{
    static unsigned long long last_id;
    struct region *region = zeroed(sizeof *region), **link = &regions;
    region->kind = kind;
    region->base = base ? base : lowest_gap(size, kind == RESERVED ? granule : whole_pages(1));
    region->size = size;
    region->id = ++last_id;
    if (kind != MAPPED && kind != RESERVED) {
        region->device = current_context()->device;
        region->context = kind == POOLED ? NULL : current_context();
    }
    while (*link && (*link)->base <= region->base)
        link = &(*link)->next;
    region->next = *link;
    tally(kind == IMPORTED ? "imports" : "allocations", 1);
    return *link = region;
}

static void map(void *address, size_t size, int rights, int fd)
{
    const int flags = MAP_FIXED | (fd < 0 ? UNUSED : MAP_SHARED);
    if (mmap(address, size, rights, flags, fd, 0) == MAP_FAILED)
        undefined("cannot map %zu bytes", size);
}

void region_back(const struct region *region, int fd)
{
    map((void *)region->base, region->size, PROT_NONE, fd);
    map(backstage(region->base), region->size, fd < 0 ? PROT_NONE : PROT_READ | PROT_WRITE, fd);
}

int backing_create(size_t size)
{
    const int fd = memfd_create("device memory", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0)
        undefined("cannot make a file of %zu bytes for device memory", size);
    return fd;
}

struct sharing *sharing_map(int fd, size_t size)
{
    struct sharing *sharing = mmap(NULL, sizeof *sharing, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                                   (off_t)whole_pages(size));
    if (sharing == MAP_FAILED)
        undefined("cannot map a page");
    return sharing;
}

static void reap(void)
{
    for (struct lingering **link = &lingering, *freed; (freed = *link);) {
        if (freed->sharing->importers > 0) {
            link = &freed->next;
            continue;
        }
        *link = freed->next;
        held[freed->sharing->device] -= (long)freed->size;
        munmap(freed->sharing, sizeof *freed->sharing);
        free(freed);
    }
}

void sharing_free(struct sharing *sharing, size_t size)
{
    struct lingering *freed = zeroed(sizeof *freed);
    *freed = (struct lingering){lingering, sharing, size};
    lingering = freed;
    sharing->freed = true;
    reap();
}

void sharing_close(struct sharing *sharing)
{
    sharing->importers--;
    munmap(sharing, sizeof *sharing);
}

static long room(CUdevice device)
{
    reap();
    return setting("CAPACITY", 4L << 30) - held[device];
}

bool charge(CUdevice device, long bytes)
{
    if (bytes > 0 && bytes > room(device))
        return false;
    held[device] += bytes;
    return true;
}

bool pin(long bytes)
{
    if (bytes > 0 && bytes > setting("PINNABLE", LONG_MAX) - pinned)
        return false;
    pinned += bytes;
    tally("pinned bytes", bytes);
    return true;
}

void region_destroy(struct region *region)
{
    if (work_uses(region))
        undefined("memory is released while a queued copy uses it");
    struct region **link = &regions;
    while (*link != region)
        link = &(*link)->next;
    *link = region->next;
    tally(region->kind == IMPORTED ? "imports" : "allocations", -1);
    if (on_device(region))
        region_back(region, -1);
    if (region->kind == MANAGED || region->kind == PINNED)
        munmap((void *)region->base, region->size);
    if (region->kind == PINNED || region->kind == REGISTERED)
        pin(-(long)region->size);
    if (region->kind == MAPPED)
        physical_release(region->physical);
    if (region->kind == IMPORTED)
        sharing_close(region->sharing);
    if (region->kind == POOLED && region->sharing->importers > 0)
        undefined("a pool's allocation is freed while another process has it imported");
    if (region->kind <= POOLED) {
        close(region->fd);
        sharing_free(region->sharing, region->size);
    }
    if (region->pool)
        pool_release(region->pool);
    free(region);
}

static void back_device(struct region *region)
{
    region->fd = backing_create(whole_pages(region->size) + sizeof *region->sharing);
    region_back(region, region->fd);
    region->sharing = sharing_map(region->fd, region->size);
    region->sharing->id = region->id;
    region->sharing->device = region->device;
}

CUresult allocate(enum kind kind, size_t size, CUdeviceptr *address)
{
    if (!size)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the size is 0");
    if (kind != POOLED)
        may_wait();
    if (size > space_size || (kind == PINNED && !pin((long)size)) ||
        (kind <= POOLED && !charge(current_context()->device, (long)size)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    const int flags = kind == PINNED ? MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE : UNUSED;
    void *host = kind <= POOLED ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (host == MAP_FAILED)
        undefined("cannot map %zu bytes", size);
    struct region *region = region_create(kind, (CUdeviceptr)host, size);
    if (!host)
        back_device(region);
    memset(backstage(region->base), 0xa5, size < POISONED_BYTES ? size : POISONED_BYTES);
    *address = region->base;
    return CUDA_SUCCESS;
}

CUresult region_release(CUdeviceptr address, unsigned kinds, CUresult otherwise)
{
    struct region *region = region_at(address);
    if (!region || region->base != address || !(kinds >> region->kind & 1))
        return misuse(otherwise, "%#llx is not the start of memory of that kind", address);
    if (!region->pool)
        may_wait();
    if (region->kind == PLAIN || region->kind == MANAGED)
        context_finish(region->context);
    region_destroy(region);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    return refusal ? refusal : allocate(PLAIN, bytesize, dptr);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (!refusal && flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return misuse(CUDA_ERROR_INVALID_VALUE, "unknown flags");
    return refusal ? refusal : allocate(MANAGED, bytesize, dptr);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const struct region *region = region_at(dptr);
    const unsigned kinds = region && region->pool ? 1 << region->kind : 1 << PLAIN | 1 << MANAGED;
    return refusal ? refusal : region_release(dptr, kinds, CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (!refusal && Flags > 7)
        return misuse(CUDA_ERROR_INVALID_VALUE, "unknown flags");
    CUdeviceptr address = 0;
    const CUresult result = refusal ? refusal : allocate(PINNED, bytesize, &address);
    if (!result)
        *pp = (void *)address;
    return result;
}

CUresult cuMemFreeHost(void *p)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    return refusal ? refusal
                   : region_release((CUdeviceptr)p, 1 << PINNED, CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    const CUdevice device = current_context()->device;
    *free = (size_t)room(device);
    *total = *free + (size_t)held[device];
    return CUDA_SUCCESS;
}
