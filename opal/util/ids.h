/* Names for objects that can be given to a peer and checked when they come back. An id is never
 * 0, and one that was released finds nothing. Not thread-safe.
 *
 * Where a name has to fit an int, an id's index serves instead. An index is used again, so a stale
 * one may find another object. */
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

/* Leaves room to add an offset within an int. */
enum { IDS_INDEX_END = 1 << 30 };

/* The new id's index, which ids_release also accepts; -1 without memory. */
static inline int ids_add_index(struct ids *ids, void *item)
{
    uint64_t id = ids->first_free < IDS_INDEX_END ? ids_add(ids, item) : 0;
    return id ? (int)(uint32_t)id : -1;
}

static inline void *ids_find_index(const struct ids *ids, int64_t index)
{
    return index >= 0 && index < ids->capacity ? ids->slots[index].item : NULL;
}

#endif
