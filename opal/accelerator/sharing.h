/* Device memory that is shared between the processes of a host.
 *
 * Plain memory is named by its IPC handle alone. Mapped memory needs a share of each mapping, and
 * a pool's memory needs a share of the pool and then its own handle.
 *
 * A failure sets the error's message. It is TERN_UNAVAILABLE if trying again is of no use, and
 * TERN_NO_MEMORY if memory or descriptors are short. Call none of these between enter and leave. */
#ifndef TERN_OPAL_ACCELERATOR_SHARING_H
#define TERN_OPAL_ACCELERATOR_SHARING_H

#include "opal/accelerator/allocation.h"
#include "opal/accelerator/context.h"

struct accelerator_handle {
    char bytes[64];
};

/* A shareable handle. The descriptor keeps the memory in use until its holder closes it. */
struct accelerator_share {
    int descriptor; /* or -1 for a fabric handle */
    struct accelerator_handle fabric;
    size_t bytes; /* of a mapping */
};

/* ---- The owner ---- */

/* Of plain memory, or of a pool's once the pool has been shared. */
enum tern_status accelerator_export(const struct accelerator_allocation *allocation,
                                    struct accelerator_handle *handle);

/* Shares the allocation's pool, or its mapping that starts at that offset. */
enum tern_status accelerator_share(const struct accelerator_allocation *allocation, size_t offset,
                                   struct accelerator_share *share);

/* How much is free on the allocation's device; 0 if the driver does not say. */
size_t accelerator_free_bytes(const struct accelerator_allocation *allocation);

/* ---- Another process ---- */

/* An allocation or a pool. The caller sets the first three fields, and zeroes the rest. */
struct accelerator_import {
    struct accelerator_context *context;
    enum accelerator_origin origin;
    size_t bytes;
    bool is_complete;
    char *base;
    void *pool;
    size_t mapped_bytes, mapping_count, *mapping_bytes;
};

/* `pool` is the complete import of the allocation's pool, and null for plain memory. The owner may
 * free a pool's allocation only after this import has been closed. */
enum tern_status accelerator_import(struct accelerator_import *import,
                                    const struct accelerator_handle *handle,
                                    const struct accelerator_import *pool);

/* Imports a pool, or the mapping at `mapped_bytes`. It does not close the descriptor. */
enum tern_status accelerator_import_share(struct accelerator_import *import,
                                          const struct accelerator_share *share);

/* Undoes whatever was imported, even if the context is gone. It may then be imported again. */
void accelerator_close_import(struct accelerator_import *import);

#endif
