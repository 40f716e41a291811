/* Copies of every shape, each treated as one of three dimensions. */
#include "test/transport/cuda/driver/driver.h"

#include <string.h>

enum { SOURCE, TARGET, SPOILT_BYTES = 32 };

struct shape {
    size_t width, height, depth;
    struct side {
        CUdeviceptr start;
        size_t pitch, slice;
    } sides[2];
};

struct copy {
    struct work work;
    struct shape shape;
    char staged[]; /* the source, if the call had to read it at once */
};

static size_t span(const struct shape *shape, int side)
{
    return (shape->depth - 1) * shape->sides[side].slice +
           (shape->height - 1) * shape->sides[side].pitch + shape->width;
}

static char *row(const struct side *side, size_t y, size_t z)
{
    return backstage(side->start + z * side->slice + y * side->pitch);
}

static void check_fresh(const struct region *region)
{
    if (region && region->kind == IMPORTED && region->sharing->freed)
        undefined("a copy uses a mapping of memory that its owner has freed");
}

static void run_copy(struct work *work)
{
    const struct shape *shape = &((struct copy *)work)->shape;
    check_fresh(work->uses[SOURCE]);
    check_fresh(work->uses[TARGET]);
    for (size_t z = 0; z < shape->depth; z++)
        for (size_t y = 0; y < shape->height; y++) {
            char *to = row(&shape->sides[TARGET], y, z), *from = row(&shape->sides[SOURCE], y, z);
            if (to < from + shape->width && from < to + shape->width)
                undefined("a copy's source and target overlap");
            memcpy(to, from, shape->width);
        }
}

/* A range lies in one allocation, in mappings that touch, or wholly in pageable memory. */
static CUresult check_range(CUdeviceptr start, size_t size)
{
    const struct region *region = region_at(start);
    if (!region && (!start || in_device_space(start)))
        return misuse(CUDA_ERROR_INVALID_VALUE, "nothing is allocated at %#llx", start);
    for (; region; region = region_at(region->base + region->size)) {
        if (region->kind == MAPPED && !(region->flags >> current_context()->device & 1) &&
            !(region->flags >> region->device & 1))
            return misuse(CUDA_ERROR_INVALID_VALUE, "no access was granted to %#llx", start);
        if (region->kind == IMPORTED && region->pool &&
            !(region->pool->access >> current_context()->device & 1))
            return misuse(CUDA_ERROR_INVALID_VALUE, "no access was granted to the imported pool");
        if (size <= region->base + region->size - start)
            return CUDA_SUCCESS;
        const struct region *next = region_at(region->base + region->size);
        if (region->kind != MAPPED || !next || next->kind != MAPPED)
            return misuse(CUDA_ERROR_INVALID_VALUE,
                          "%zu bytes at %#llx pass the end of the %zu allocated at %#llx", size,
                          start, region->size, region->base);
    }
    return CUDA_SUCCESS;
}

static bool is_host(const struct region *region)
{
    return !region || region->kind >= PINNED;
}

static CUresult submit(const struct shape *shape, CUstream stream, bool blocking)
{
    CUresult result = stream_resolve(&stream);
    const size_t size = shape->width * shape->height * shape->depth;
    for (int side = SOURCE; !result && size && side <= TARGET; side++)
        result = check_range(shape->sides[side].start, span(shape, side));
    if (result || !size)
        return result;
    const struct region *from = region_at(shape->sides[SOURCE].start);
    const struct region *to = region_at(shape->sides[TARGET].start);
    check_fresh(from);
    check_fresh(to);
    tally("copies", 1);
    if (from && from->file_counter)
        tally(from->file_counter, (long)size);
    if (to && to->file_counter)
        tally(to->file_counter, (long)size);
    tally("pageable copies", is_pageable(from) || is_pageable(to));
    tally(is_host(to)     ? "bytes to host"
          : is_host(from) ? "bytes to device"
                          : "bytes between devices",
          (long)size);

    /* A blocking call returns once pageable memory is read, or at once between devices. */
    const bool stages = blocking && !from && !is_host(to);
    const bool waits =
        (is_host(from) && is_host(to)) ||
        (blocking && (is_host(to) || (from && is_host(from)) || syncs_memops(to) ||
                      syncs_memops(from) || current_context()->flags & SYNC_MEMOPS_FLAG));
    struct copy *copy = zeroed(sizeof *copy + (stages ? size : 0));
    copy->work = (struct work){.run = run_copy, .uses = {from, to}, .from_blocking_call = blocking};
    copy->shape = *shape;
    if (stages) {
        stream_finish(stream);
        memcpy(copy->staged, (const void *)shape->sides[SOURCE].start, size);
        copy->shape.sides[SOURCE].start = (CUdeviceptr)copy->staged;
    }
    /* A copy may also begin at once, so whoever still needs the target's bytes loses some. */
    if (stream_append(stream, &copy->work))
        memset(row(&shape->sides[TARGET], 0, 0), 0xdb,
               shape->width < SPOILT_BYTES ? shape->width : SPOILT_BYTES);
    if (waits)
        stream_finish(stream);
    return CUDA_SUCCESS;
}

static CUresult copy_line(const char *function, CUdeviceptr to, CUdeviceptr from, size_t size,
                          CUstream stream, bool blocking)
{
    ENTERED refusal = enter(function, NEEDS_CONTEXT);
    const struct shape shape = {size, 1, 1, {{.start = from}, {.start = to}}};
    return refusal ? refusal : submit(&shape, stream, blocking);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    return copy_line(__func__, dst, src, ByteCount, NULL, true);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    return copy_line(__func__, dst, src, ByteCount, hStream, false);
}

/* One side of a 2-D or 3-D copy, as the caller describes it. */
struct description {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    size_t x, y, z, pitch, height;
};

static CUresult describe(struct shape *shape, int side, const struct description *given)
{
    const CUdeviceptr base =
        given->type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)given->host : given->device;
    const size_t slice = given->pitch * given->height;
    const CUdeviceptr start = base + given->z * slice + given->y * given->pitch + given->x;
    shape->sides[side] = (struct side){start, given->pitch, slice};
    if (given->type == CU_MEMORYTYPE_HOST     ? in_device_space(start)
        : given->type == CU_MEMORYTYPE_DEVICE ? !region_at(start)
                                              : given->type != CU_MEMORYTYPE_UNIFIED)
        return misuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not of type %d", start, given->type);
    if (given->pitch < shape->width + given->x)
        return misuse(CUDA_ERROR_INVALID_VALUE, "a pitch of %zu is wrong for a width of %zu",
                      given->pitch, shape->width);
    if (given->pitch > (size_t)max_pitch())
        return CUDA_ERROR_INVALID_VALUE;
    if (given->height < shape->height + given->y && (shape->depth > 1 || given->height))
        return misuse(CUDA_ERROR_INVALID_VALUE, "a slice of %zu rows cannot hold %zu",
                      given->height, shape->height);
    return CUDA_SUCCESS;
}

static CUresult copy_box(struct shape shape, const struct description given[2], CUstream stream)
{
    for (int side = SOURCE; side <= TARGET; side++)
        if (describe(&shape, side, &given[side]))
            return CUDA_ERROR_INVALID_VALUE;
    if (in_device_space(shape.sides[SOURCE].start) && in_device_space(shape.sides[TARGET].start) &&
        (given[SOURCE].pitch | given[TARGET].pitch) % PITCH_UNIT && setting("ODD_PITCH", 0))
        return CUDA_ERROR_INVALID_VALUE;
    return submit(&shape, stream, false);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUDA_MEMCPY2D *c = pCopy;
    const struct description given[2] = {
        {c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY, 0, c->srcPitch, 0},
        {c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY, 0, c->dstPitch, 0},
    };
    const struct shape shape = {.width = c->WidthInBytes, .height = c->Height, .depth = 1};
    return refusal ? refusal : copy_box(shape, given, hStream);
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *pCopy, CUstream hStream)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    const CUDA_MEMCPY3D *c = pCopy;
    if (!refusal && (c->reserved0 || c->reserved1 || c->srcLOD || c->dstLOD))
        return misuse(CUDA_ERROR_INVALID_VALUE, "a reserved field is not 0");
    const struct description given[2] = {
        {c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY, c->srcZ, c->srcPitch,
         c->srcHeight},
        {c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY, c->dstZ, c->dstPitch,
         c->dstHeight},
    };
    const struct shape shape = {.width = c->WidthInBytes, .height = c->Height, .depth = c->Depth};
    return refusal ? refusal : copy_box(shape, given, hStream);
}

struct fill {
    struct work work;
    CUdeviceptr start;
    size_t size;
    unsigned char value;
};

static void run_fill(struct work *work)
{
    const struct fill *fill = (struct fill *)work;
    memset(backstage(fill->start), fill->value, fill->size);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    ENTERED refusal = enter(__func__, NEEDS_CONTEXT);
    CUresult result = refusal ? refusal : stream_resolve(&hStream);
    if (!result)
        result = region_at(dstDevice) ? check_range(dstDevice, N)
                                      : misuse(CUDA_ERROR_INVALID_VALUE, "the memory is pageable");
    if (result)
        return result;
    struct fill *fill = zeroed(sizeof *fill);
    *fill = (struct fill){{.run = run_fill, .uses = {region_at(dstDevice)}}, dstDevice, N, uc};
    stream_append(hStream, &fill->work);
    return CUDA_SUCCESS;
}
