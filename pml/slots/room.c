/* A writer's slots and buffers. They are given back lazily, since looking at the acknowledgements
 * costs a miss in the cache. */
#include "pml/slots/state.h"

#include <stdlib.h>

enum { SLOTS_LEFT_ALONE = 3 }; /* the latest, whose readers are probably still at work */

bool room_open(struct pml *engine)
{
    struct slots *slots = slots_of(engine);
    if (!slots->unit || !slots_area(engine, slots->local_rank))
        return false;
    slots->free_units = UINT64_MAX << slots->table_units;
    return (slots->uses = calloc(SLOT_COUNT, sizeof *slots->uses));
}

static slot_ack *acks_of(const struct slots *slots, const struct slot_use *use)
{
    return slot_acks(slots, slots->areas[slots->local_rank], (size_t)(use - slots->uses));
}

int room_first_unread(const struct slots *slots, const struct slot_use *use, int reader)
{
    slot_ack *acks = acks_of(slots, use);
    while (reader < use->readers.count &&
           (reader == use->readers.own ||
            atomic_load_explicit(&acks[reader], memory_order_acquire) == ACK_DONE))
        reader++;
    return reader;
}

static bool reclaim(struct slots *slots, struct slot_use *use)
{
    if (use->is_pending || room_first_unread(slots, use, 0) < use->readers.count)
        return false;
    slot_ack *acks = acks_of(slots, use);
    for (int reader = 0; reader < use->readers.count; reader++)
        atomic_store_explicit(&acks[reader], 0, memory_order_relaxed);
    list_remove(&use->link);
    use->is_taken = false;
    slots->taken_count--;
    slots->free_units |= use->units;
    return true;
}

/* The lowest run of that many free units, so that few pages are ever used; or 0. */
static uint64_t find_units(uint64_t free_units, size_t count)
{
    uint64_t starts = free_units;
    for (size_t i = 1; i < count; i++)
        starts &= starts >> 1;
    return starts ? ((UINT64_C(1) << count) - 1) << __builtin_ctzll(starts) : 0;
}

static uint64_t take_units(struct slots *slots, size_t bytes)
{
    size_t count = size_round_up(bytes, slots->unit) / slots->unit;
    if (count >= AREA_UNITS)
        return 0;
    /* Before a long copy, a few misses cost less than lines that have left the cache. */
    uint64_t units = count == 1 ? find_units(slots->free_units, count) : 0;
    if (!units) {
        LIST_EACH (struct slot_use, old, &slots->taken, link)
            if (old->units)
                reclaim(slots, old);
        units = find_units(slots->free_units, count);
    }
    if (UNLIKELY(units & ~slots->reserved_units) &&
        !slots->btl->ops->reserve_area(slots->btl, slots->local_rank,
                                       (size_t)__builtin_ctzll(units) * slots->unit,
                                       count * slots->unit))
        return 0;
    slots->reserved_units |= units;
    slots->free_units &= ~units;
    return units;
}

bool room_take(struct slots *slots, struct slot_use *use, size_t bytes, size_t *offset)
{
    if (use->is_taken && !reclaim(slots, use))
        return false;
    use->units = bytes ? take_units(slots, bytes) : 0;
    if (bytes && !use->units)
        return false;
    *offset = bytes ? (size_t)__builtin_ctzll(use->units) * slots->unit : 0;
    use->is_taken = true;
    use->is_stuck = false;
    list_append(&slots->taken, &use->link);
    slots->taken_count++;
    return true;
}

void room_tidy(struct slots *slots)
{
    for (int tries = 0; tries < 2 && slots->taken_count > SLOTS_LEFT_ALONE; tries++)
        if (!reclaim(slots, CONTAINER_OF(slots->taken.next, struct slot_use, link)))
            return;
}

void pml_forget_posts(struct pml *engine, uint32_t context)
{
    struct slots *slots = slots_of(engine);
    pml_lock(engine);
    for (size_t index = 0; slots->uses && index < SLOT_COUNT; index++)
        if (slots->uses[index].context == context) {
            slots->uses[index].is_stuck = true;
            slot_at(slots->areas[slots->local_rank], index)->stamp = 0;
        }
    if (slots->head && slots->head->reached >> 32 == context)
        slots->head->reached = 0;
    pml_unlock(engine);
}
