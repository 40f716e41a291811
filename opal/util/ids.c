#include "opal/util/ids.h"

#include <stdbool.h>
#include <stdlib.h>

static COLD bool grow(struct ids *ids)
{
    if (ids->capacity > UINT32_MAX / 2)
        return false;
    uint32_t capacity = ids->capacity ? 2 * ids->capacity : 4;
    struct id_slot *slots = realloc(ids->slots, capacity * sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = ids->capacity; i < capacity; i++)
        slots[i] = (struct id_slot){.generation = 1, .next_free = i + 1};
    ids->slots = slots;
    ids->capacity = capacity;
    return true;
}

uint64_t ids_add(struct ids *ids, void *item)
{
    if (ids->first_free == ids->capacity && !grow(ids))
        return 0;
    uint32_t index = ids->first_free;
    struct id_slot *slot = &ids->slots[index];
    ids->first_free = slot->next_free;
    slot->item = item;
    return (uint64_t)slot->generation << 32 | index;
}

void ids_release(struct ids *ids, uint64_t id)
{
    struct id_slot *slot = &ids->slots[(uint32_t)id];
    slot->item = NULL;
    slot->generation = slot->generation == UINT32_MAX ? 1 : slot->generation + 1;
    slot->next_free = ids->first_free;
    ids->first_free = (uint32_t)id;
}

void ids_destroy(struct ids *ids)
{
    free(ids->slots);
    *ids = (struct ids){0};
}
