/* The program's own host memory, page-locked for the devices. */
#include "test/transport/cuda/driver/driver.h"

#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

/* Linux lets no device keep pages of a file that may be written back to a disk. */
static bool is_on_disk(const char *path)
{
    struct statfs system;
    return path && statfs(path, &system) == 0 && system.f_type != TMPFS_MAGIC &&
           system.f_type != HUGETLBFS_MAGIC;
}

static bool can_be_locked(uintptr_t start, size_t size)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        undefined("cannot read the process's mappings");
    uintptr_t reached = start;
    for (char line[4200]; reached < start + size && fgets(line, sizeof line, maps);) {
        uintptr_t low, high;
        char rights[5];
        line[strcspn(line, "\n")] = '\0';
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers
        if (sscanf(line, "%zx-%zx %4s", &low, &high, rights) == 3 && low <= reached &&
            reached < high && rights[1] == 'w' &&
            !(rights[3] == 's' && is_on_disk(strchr(line, '/'))))
            reached = high;
    }
    fclose(maps);
    return reached >= start + size;
}

/* The name of the counter of the file that is mapped there; or null. */
static const char *file_counter_at(uintptr_t address)
{
    static char names[64][48];
    FILE *maps = fopen("/proc/self/maps", "re");
    uintptr_t low, high;
    unsigned long inode = 0;
    for (char line[4200]; maps && fgets(line, sizeof line, maps); inode = 0)
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers
        if (sscanf(line, "%zx-%zx %*s %*s %*s %lu", &low, &high, &inode) == 3 && address < high)
            break;
    if (maps)
        fclose(maps);
    char name[sizeof *names];
    snprintf(name, sizeof name, "bytes with file %lu", inode);
    for (size_t i = 0; inode && i < sizeof names / sizeof *names; i++)
        if (!*names[i] || strcmp(names[i], name) == 0)
            return memcpy(names[i], name, sizeof name);
    return NULL;
}

bool is_pageable(const struct region *region)
{
    return !region || (region->kind == REGISTERED && region->context != current_context() &&
                       !(region->flags & CU_MEMHOSTREGISTER_PORTABLE));
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    const CUdeviceptr base = (CUdeviceptr)p;
    if (setting("NO_REGISTER", 0) || Flags & CU_MEMHOSTREGISTER_READ_ONLY)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!p || !bytesize || Flags > 15 || in_device_space(base) || !can_be_locked(base, bytesize))
        return misuse(CUDA_ERROR_INVALID_VALUE, "that memory cannot be registered");
    for (const struct region *other = regions; other; other = other->next)
        if (other->base < base + bytesize && base < other->base + other->size)
            return other->kind == REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                             : CUDA_ERROR_INVALID_VALUE;
    may_wait();
    if (!pin((long)bytesize))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct region *region = region_create(REGISTERED, base, bytesize);
    region->flags = Flags;
    region->file_counter = file_counter_at(base);
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    const struct region *region = region_at((CUdeviceptr)p);
    if (region && region->kind == REGISTERED && !can_be_locked(region->base, region->size))
        undefined("memory was unmapped while it was registered");
    return region_release((CUdeviceptr)p, 1 << REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    if (refusal)
        return refusal;
    if (Flags)
        return misuse(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    const struct region *region = region_at((CUdeviceptr)p);
    if (!region || region->kind < PINNED ||
        (region->kind == REGISTERED && !(region->flags & CU_MEMHOSTREGISTER_DEVICEMAP)))
        return CUDA_ERROR_INVALID_VALUE;
    *pdptr = (CUdeviceptr)p;
    return CUDA_SUCCESS;
}
