/* The piece of a GPU's memory that is registered or shared as a whole, and its identity.
 *
 * For memory from cuMemMap, that piece is the run of mappings which holds a buffer: the reserved
 * range around it may have holes, and its parts may be mapped anew at any time. */
#ifndef TERN_OPAL_ACCELERATOR_ALLOCATION_H
#define TERN_OPAL_ACCELERATOR_ALLOCATION_H

#include "opal/accelerator/accelerator.h"

#include <sys/uio.h>

enum accelerator_origin {
    ORIGIN_PLAIN,  /* cuMemAlloc */
    ORIGIN_MAPPED, /* cuMemMap */
    ORIGIN_POOL,
    ORIGIN_OTHER, /* managed, or held by the host: only this process's driver reaches it */
};

struct accelerator_allocation {
    enum accelerator_origin origin;
    int device;
    char *base;
    size_t bytes;
    uint64_t id;           /* never that of other memory; for plain memory, CUDA's buffer id */
    unsigned handle_types; /* the shareable handles that its allocator asked for, or 0 */
    void *pool;
    uint64_t pool_id; /* equal only for allocations of one pool, though not for all of them */
};

/* False unless the range lies in one allocation or reservation of the driver's. Of mapped memory,
 * this finds only the first mapping. */
bool accelerator_find_allocation(struct iovec range, struct accelerator_allocation *allocation);

/* Adds the mappings that hold the rest of the range, at one query each. False if there is a hole,
 * if they are on several devices, or if there are thousands. */
bool accelerator_join_mappings(struct accelerator_allocation *allocation, struct iovec range);

/* A pool's memory may not even be asked about once it has been freed. */
bool accelerator_is_of_pool(uint64_t id);

/* `address` began the range that the allocation was found with. Always true for a pool's memory. */
bool accelerator_was_freed(const void *address, uint64_t id);

/* A dma-buf of plain or mapped memory, which starts `offset` bytes into it; or -1 with the error's
 * message set. */
int accelerator_export_dmabuf(void *base, size_t bytes, uint64_t *offset);

#endif
