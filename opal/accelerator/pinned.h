/* Host memory that a GPU's copy engines and kernels reach: the pools of staging buffers, the slots
 * for short messages, and memory that Tern has registered with the driver. Pinning takes
 * milliseconds, and may wait for the program's kernels, so it is done once and kept. */
#ifndef TERN_OPAL_ACCELERATOR_PINNED_H
#define TERN_OPAL_ACCELERATOR_PINNED_H

#include "opal/accelerator/context.h"
#include "opal/sys/clock.h"

/* Memory may be short only for a moment, but asking again at every message would be slow. */
enum { ACCELERATOR_ALLOCATION_RETRY = 100 * MILLISECOND };

/* ---- Registered memory. Not between accelerator_enter and accelerator_leave ---- */

/* Pins whole pages for as long as the context lives. Even after false, the memory may be unmapped
 * only once accelerator_unpin has allowed it. */
bool accelerator_pin(struct accelerator_context *context, void *address, size_t bytes);

/* False if the driver may still hold the pages. It would then take whatever was mapped there next
 * for them, so the memory has to stay. */
bool accelerator_unpin(struct accelerator_context *context, void *address);

bool accelerator_is_pinned(const void *address);

/* ---- Pools ---- */

struct accelerator_pool {
    char *base;
    size_t bytes;
    uint64_t id; /* from 1, rising. Unlike its address, it is never used again */
};

/* In the current context; null if it cannot be had. A pool lies in Tern's heap if the driver pins
 * that, so that the host's other ranks can map it. */
char *accelerator_allocate_pool(size_t bytes);
void accelerator_free_pool(char *base);

/* Frees the heap's memory of pools whose contexts have been destroyed. */
void accelerator_sweep_pools(void);

/* The pool that holds a pinned staging buffer. */
struct accelerator_pool accelerator_pool_of(const char *buffer);

/* ---- Slots. Their callers keep each other out ---- */

enum { ACCELERATOR_SLOT_UNIT = 2 << 10, ACCELERATOR_SLOT_MAX = 64 * ACCELERATOR_SLOT_UNIT };

/* Between enter and leave, for a context that has none. Otherwise the first take does it. */
void accelerator_allocate_slots(struct accelerator_context *context);

/* Pinned memory for STREAM_OUT or STREAM_IN, of 1 to ACCELERATOR_SLOT_MAX bytes; or null. */
char *accelerator_take_slot(struct accelerator_context *context, enum accelerator_stream direction,
                            size_t bytes);
void accelerator_give_slot(struct accelerator_context *context, const char *slot, size_t bytes);

#endif
