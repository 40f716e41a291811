/* Finding the areas, and the client that the BML sees. */
#include "pml/base/wire.h"
#include "pml/slots/client.h"
#include "pml/slots/state.h"

#include <stdlib.h>

void slots_look(struct pml *engine)
{
    struct slots *slots = slots_of(engine);
    const struct exchange *job = engine->bml.host.exchange;
    slots->has_looked = true;
    for (size_t i = 0; i < engine->bml.mesh.count && !slots->btl; i++) {
        struct btl *btl = engine->bml.mesh.transports[i];
        if (btl->ops->has_areas && btl->ops->has_areas(btl))
            slots->btl = btl;
    }
    if (!slots->btl)
        return;
    exchange_find_local(job, job->rank, &slots->local_rank);
    slots->head = slots->btl->ops->area_head(slots->btl, slots->local_rank);
    slots->sleeper_words = (uint32_t)size_min((job->local_count + 63) / 64, SLEEPER_WORDS);
    slots->ack_bytes = size_round_up(job->local_count, CACHE_LINE);
    size_t unit = slots->btl->area_bytes / AREA_UNITS / CACHE_LINE * CACHE_LINE;
    size_t table_bytes = SLOT_COUNT * (sizeof(struct slot) + slots->ack_bytes);
    if (table_bytes > unit * AREA_UNITS / 2)
        return;
    slots->unit = unit;
    slots->table_units = size_round_up(table_bytes, unit) / unit;
}

/* A reader may come before the owner, so each reserves the pages of the slots. */
char *slots_open_area(struct pml *engine, uint32_t local_rank)
{
    struct slots *slots = slots_of(engine);
    struct btl *btl = slots->btl;
    if (!slots->areas &&
        !(slots->areas = calloc(engine->bml.host.exchange->local_count, sizeof *slots->areas)))
        return NULL;
    if (btl->ops->reserve_area(btl, local_rank, 0, slots->table_units * slots->unit))
        slots->areas[local_rank] = btl->ops->area(btl, local_rank);
    return slots->areas[local_rank];
}

bool pml_host_has_slots(struct pml *engine)
{
    pml_lock(engine);
    bool has_slots = slots_opened(engine)->btl;
    pml_unlock(engine);
    return has_slots;
}

uint32_t pml_domain_of(struct pml *engine, uint32_t local_rank)
{
    struct btl *btl = slots_of(engine)->btl;
    pml_lock(engine);
    uint32_t domain = btl->ops->domain_of(btl, local_rank);
    pml_unlock(engine);
    return domain;
}

/* ---- As a client of the BML ---- */

static enum tern_status open_slots(struct bml *bml)
{
    list_init(&slots_of(pml_of(bml))->watches);
    list_init(&slots_of(pml_of(bml))->taken);
    return TERN_OK;
}

static void close_slots(struct bml *bml)
{
    free(slots_of(pml_of(bml))->areas);
    free(slots_of(pml_of(bml))->uses);
}

static uint64_t before_sleep(struct bml *bml, uint64_t idle_since)
{
    (void)idle_since;
    uint64_t nanoseconds = watch_before_sleep(pml_of(bml));
    return nanoseconds && slots_review_receives(pml_of(bml)) ? 0 : nanoseconds;
}

static bool holds_buffers(struct bml *bml)
{
    return slots_of(pml_of(bml))->watch_count;
}

/* The poll that brought it goes on to the watches. */
static enum btl_verdict on_wake(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)peer, (void)packet, (void)bytes;
    return BTL_TAKEN;
}

static const struct bml_handler handlers[] = {{WIRE_WAKE, sizeof(struct wire_head), on_wake}};

const struct bml_client slots_client = {.state_bytes = sizeof(struct slots),
                                        .handlers = handlers,
                                        .handler_count = LENGTH_OF(handlers),
                                        .open = open_slots,
                                        .close = close_slots,
                                        .progress = watch_progress,
                                        .tick = watch_post_sentinels,
                                        .before_sleep = before_sleep,
                                        .holds_buffers = holds_buffers};
