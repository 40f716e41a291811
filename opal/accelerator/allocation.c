#include "opal/accelerator/allocation.h"

#include "opal/accelerator/driver.h"

#include <unistd.h>

enum { MOST_MAPPINGS = 4096 };
enum {
    SHAREABLE_TYPES = DRIVER_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | DRIVER_MEM_HANDLE_TYPE_FABRIC
};

/* An id's top two bits say what it names. CUDA's buffer ids count up from 1. */
enum id_kind { ID_BUFFER, ID_IN_POOL, ID_MAPPINGS, ID_POOL };
enum { ID_BITS = 62 };

static uint64_t make_id(enum id_kind kind, uint64_t value)
{
    return (uint64_t)kind << ID_BITS | value % (UINT64_C(1) << ID_BITS);
}

static uint64_t digest(uint64_t so_far, uint64_t word)
{
    so_far ^= word;
    for (int round = 0; round < 3; round++)
        so_far = (so_far ^ so_far >> 32) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return so_far ^ so_far >> 32;
}

/* ---- Mappings ---- */

struct mapping {
    char *base;
    size_t bytes;
    uint64_t buffer_id, block_id, handle_types;
    unsigned type;
    int device;
};

static bool find_mapping(const char *address, struct mapping *found)
{
    static const int asked[] = {DRIVER_POINTER_MAPPING_BASE_ADDR,
                                DRIVER_POINTER_MAPPING_SIZE,
                                DRIVER_POINTER_BUFFER_ID,
                                DRIVER_POINTER_MEMORY_BLOCK_ID,
                                DRIVER_POINTER_ALLOWED_HANDLE_TYPES,
                                DRIVER_POINTER_MEMORY_TYPE,
                                DRIVER_POINTER_DEVICE_ORDINAL};
    *found = (struct mapping){0};
    void *answers[] = {(void *)&found->base, &found->bytes, &found->buffer_id, &found->block_id,
                       &found->handle_types, &found->type,  &found->device};
    return driver.cuPointerGetAttributes(LENGTH_OF(asked), asked, answers, address) == 0 &&
           found->type == DRIVER_MEMORYTYPE_DEVICE && found->block_id &&
           (uintptr_t)address - (uintptr_t)found->base < found->bytes;
}

/* cuda.h does not say whether a buffer id goes with a mapping or with its physical memory, which
 * may be mapped at several addresses. So the id of a run covers both, and the address. */
static void add_mapping(struct accelerator_allocation *run, const struct mapping *mapping)
{
    const uint64_t words[] = {mapping->buffer_id, mapping->block_id, (uintptr_t)mapping->base,
                              mapping->bytes};
    for (size_t i = 0; i < LENGTH_OF(words); i++)
        run->id = digest(run->id, words[i]);
    run->id = make_id(ID_MAPPINGS, run->id);
    run->bytes += mapping->bytes;
    run->handle_types &= (unsigned)mapping->handle_types;
}

static bool begin_run(struct accelerator_allocation *run, const void *address)
{
    struct mapping first;
    if (!find_mapping(address, &first))
        return false;
    *run = (struct accelerator_allocation){ORIGIN_MAPPED, first.device, first.base,
                                           .handle_types = SHAREABLE_TYPES};
    add_mapping(run, &first);
    return true;
}

static bool extend_run(struct accelerator_allocation *run)
{
    struct mapping next;
    char *end = run->base + run->bytes;
    if (!find_mapping(end, &next) || next.base != end || next.device != run->device)
        return false;
    add_mapping(run, &next);
    return true;
}

bool accelerator_join_mappings(struct accelerator_allocation *allocation, struct iovec range)
{
    const char *end = (char *)range.iov_base + range.iov_len;
    for (size_t count = 1; allocation->base + allocation->bytes < end; count++)
        if (count == MOST_MAPPINGS || !extend_run(allocation))
            return false;
    return true;
}

/* ---- Allocations ---- */

/* A destroyed pool's handle may be given to another pool. The id of a block of physical memory is
 * not, and a block belongs to one pool. */
static void describe_pool(struct accelerator_allocation *allocation, const void *address)
{
    struct mapping block;
    allocation->origin = ORIGIN_POOL;
    allocation->id = make_id(ID_IN_POOL, allocation->id);
    if (!find_mapping(address, &block))
        return;
    allocation->handle_types = block.handle_types & SHAREABLE_TYPES;
    allocation->pool_id =
        make_id(ID_POOL, digest(digest(0, block.block_id), (uintptr_t)allocation->pool));
}

bool accelerator_find_allocation(struct iovec range, struct accelerator_allocation *allocation)
{
    static const int asked[] = {DRIVER_POINTER_MEMORY_TYPE,
                                DRIVER_POINTER_IS_MANAGED,
                                DRIVER_POINTER_IS_LEGACY_CUDA_IPC_CAPABLE,
                                DRIVER_POINTER_CONTEXT,
                                DRIVER_POINTER_MEMPOOL_HANDLE,
                                DRIVER_POINTER_DEVICE_ORDINAL,
                                DRIVER_POINTER_BUFFER_ID,
                                DRIVER_POINTER_RANGE_START_ADDR,
                                DRIVER_POINTER_RANGE_SIZE};
    *allocation = (struct accelerator_allocation){.origin = ORIGIN_OTHER};
    uint64_t managed = 0, capable = 0; /* drivers differ in the width of these booleans */
    unsigned type = 0;
    void *context = NULL;
    void *answers[] = {&type,
                       &managed,
                       &capable,
                       (void *)&context,
                       (void *)&allocation->pool,
                       &allocation->device,
                       &allocation->id,
                       (void *)&allocation->base,
                       &allocation->bytes};
    if (!driver_is_loaded() || driver.missing ||
        driver.cuPointerGetAttributes(LENGTH_OF(asked), asked, answers, range.iov_base) != 0)
        return false;
    size_t offset = (uintptr_t)range.iov_base - (uintptr_t)allocation->base;
    if (!type || offset >= allocation->bytes || range.iov_len > allocation->bytes - offset)
        return false;
    if (managed || type != DRIVER_MEMORYTYPE_DEVICE)
        return true;

    /* Some drivers deny that cuMemAlloc's memory is capable of IPC, so the export decides that. */
    if (allocation->pool)
        describe_pool(allocation, range.iov_base);
    else if (context && (capable || !driver_is_mapping(range.iov_base)))
        allocation->origin = ORIGIN_PLAIN;
    else
        begin_run(allocation, range.iov_base);
    return true;
}

bool accelerator_is_of_pool(uint64_t id)
{
    return id >> ID_BITS == ID_IN_POOL;
}

bool accelerator_was_freed(const void *address, uint64_t id)
{
    if (id >> ID_BITS == ID_BUFFER) {
        uint64_t now;
        return driver_find_buffer_id(address, &now) != 0 || now != id;
    }
    struct accelerator_allocation run;
    if (accelerator_is_of_pool(id) || !begin_run(&run, address))
        return true;
    for (size_t count = 1; run.id != id; count++)
        if (count == MOST_MAPPINGS || !extend_run(&run))
            return true;
    return false;
}

int accelerator_export_dmabuf(void *base, size_t bytes, uint64_t *offset)
{
    struct accelerator_context *context;
    if (accelerator_context_at(base, &context) != TERN_OK || driver_push(context) != TERN_OK)
        return -1;
    size_t page = (size_t)getpagesize();
    int supported = 0, descriptor = -1;
    *offset = (uintptr_t)base % page;
    driver.cuDeviceGetAttribute(&supported, DRIVER_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
                                context->device);
    enum tern_status status =
        supported ? DRIVER_CALL(cuMemGetHandleForAddressRange, &descriptor, (char *)base - *offset,
                                size_round_up(*offset + bytes, page),
                                DRIVER_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0)
                  : status_fail(TERN_UNAVAILABLE, "the GPU's driver does not offer dma-buf");
    driver_pop();
    return status == TERN_OK ? descriptor : -1;
}
