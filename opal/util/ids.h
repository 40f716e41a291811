/* Names for objects that can be given to a peer and checked when they come back. An id is never
 * 0, and one that was released finds nothing. Not thread-safe. */
#ifndef TERN_OPAL_UTIL_IDS_H
#define TERN_OPAL_UTIL_IDS_H

#include "opal/util/compiler.h"

struct id_slot {
    void *item; /* null when free */
    uint32_t generation, next_free;
};

/* Starts as all zeros. */
struct ids {
    struct id_slot *slots;
    uint32_t capacity;
    uint32_t first_free; /* `capacity` when there is none */
};

/* 0 without memory. */
uint64_t ids_add(struct ids *ids, void *item);
void ids_release(struct ids *ids, uint64_t id);
void ids_destroy(struct ids *ids);

static inline void *ids_find(const struct ids *ids, uint64_t id)
{
    uint32_t index = (uint32_t)id;
    return index < ids->capacity && ids->slots[index].generation == id >> 32
               ? ids->slots[index].item
               : NULL;
}

#endif
