#include "ompi/osc/access.h"

#include "bml/progress.h"
#include "ompi/osc/flush.h"
#include "ompi/osc/message.h"
#include "ompi/osc/offer.h"
#include "ompi/osc/rdma.h"
#include "ompi/osc/regions.h"
#include "ompi/osc/single_copy.h"

#include <stdlib.h>

enum {
    SHORT_STAGE = 4096,
    COPY_PIECE = 1 << 20,
    LEAST_COPIED_BLOCK =
        2048, /* for shorter blocks, the kernel costs more than the target's help */
    ACCESSES_PER_POLL = 8,
    MOST_UNDER_WAY = 256, /* of a channel's items, fetches or transfers */
};

/* ---- Memory that this process can load and store ---- */

static int update_through_stages(const struct osc_access *access, const struct osc_place *place)
{
    _Alignas(CACHE_LINE) char short_stages[2 * SHORT_STAGE];
    const struct dt_buffer *origin = &access->origin, *result = &access->result;
    size_t bytes = access->there.bytes;
    bool is_long = bytes > SHORT_STAGE && (dt_is_on_device(origin) || dt_is_on_device(result) ||
                                           dt_is_on_device(&place->memory));
    size_t room = is_long ? OSC_UPDATE_PIECE : SHORT_STAGE,
           piece = room - room % access->update.width;
    char *stages = is_long ? malloc(2 * room) : short_stages;
    int error = stages ? MPI_SUCCESS : error_no_memory();
    for (size_t at = 0; !error && at < bytes; at += piece) {
        size_t size = size_min(piece, bytes - at);
        char *results = result->bytes ? stages + room : NULL;
        bool has_operands =
            !origin->bytes || dt_pack(origin, at, stages, osc_operand_bytes(&access->update, size));
        error = has_operands ? osc_apply_update(place, &access->update, at, stages, results, size)
                             : MPI_ERR_OTHER;
        if (!error && results && !dt_unpack(result, at, results, size))
            error = MPI_ERR_OTHER;
    }
    if (is_long)
        free(stages);
    return error;
}

static int access_directly(const struct osc_access *access)
{
    struct osc_target *target = access->target;
    osc_note_stores(target);
    struct osc_place place = {target->window, target->control, access->there, OSC_PROGRAM, NULL};
    struct dt_on_device room;
    size_t bytes = access->there.bytes;
    if (LIKELY(target->memory)) {
        place.memory.base = address_add(target->memory, (ptrdiff_t)access->there.base);
    } else {
        pml_lock(osc.engine);
        int error = osc_locate_own(target->window, &place.memory, (struct span){0, bytes}, &room);
        pml_unlock(osc.engine);
        if (error)
            return error;
    }
    if (access->kind == OSC_PUT)
        return dt_copy(&place.memory, &access->origin, bytes) ? MPI_SUCCESS : MPI_ERR_OTHER;
    if (access->kind == OSC_GET)
        return dt_copy(&access->result, &place.memory, bytes) ? MPI_SUCCESS : MPI_ERR_OTHER;
    if (access->origin.layout || access->result.layout)
        return update_through_stages(access, &place);
    return osc_apply_update(&place, &access->update, 0, access->origin.base,
                            access->result.bytes ? access->result.base : NULL, bytes);
}

/* ---- Any other memory ---- */

/* For what cannot be offered. Other threads get the lock between the pieces. After false, a part
 * may have been copied, and it does no harm to copy that again. */
static bool try_single_copy(const struct osc_access *access)
{
    bool is_get = access->kind == OSC_GET;
    const struct dt_buffer *here = is_get ? &access->result : &access->origin;
    struct dt_buffer there = access->there;
    if (there.bytes <= OSC_SHORT || access->kind == OSC_UPDATE || osc_may_offer(access) ||
        !osc_can_single_copy(access->target) || dt_mean_block(&there) < LEAST_COPIED_BLOCK ||
        dt_mean_block(here) < LEAST_COPIED_BLOCK || !osc_locate_neighbours(access->target, &there))
        return false;
    for (size_t at = 0; at < there.bytes; at += COPY_PIECE) {
        if (!osc_single_copy(access->target, is_get ? BML_GET : BML_PUT, here, &there,
                             (struct span){at, size_min(at + COPY_PIECE, there.bytes)}))
            return false;
        pml_unlock(osc.engine);
        pml_lock(osc.engine);
    }
    return true;
}

/* A program that only starts operations must still push them along, and take its neighbours'
 * offers. */
static void poll_between_accesses(void)
{
    osc.keeps_batches = true;
    bml_poll(&osc.engine->bml);
    osc.keeps_batches = false;
}

static int access_remotely(struct osc_access *access)
{
    struct osc_target *target = access->target;
    int error = osc_connect(target);
    if (error)
        return error;
    const struct osc_channel *channel = target->channel;
    uint64_t issued = channel->issued;
    if (UNLIKELY(size_max(channel->item_count,
                          size_max(channel->fetch_count, channel->transfer_count)) >=
                 MOST_UNDER_WAY))
        osc_drain_channel(target);
    if (try_single_copy(access))
        return MPI_SUCCESS;
    /* The steps before this may have released the lock. */
    if (!osc_try_rdma(access) &&
        ((error = osc_connect(target)) || (error = osc_send_access(access))))
        return error;
    list_join(&target->window->unflushed, &target->in_unflushed);
    list_join(&target->window->borrowing, &target->in_borrowing);
    if (channel->item_count > 1 && channel->issued != issued)
        poll_between_accesses();
    return MPI_SUCCESS;
}

int osc_start_access(struct osc_access *access)
{
    struct osc_window *window = access->target->window;
    bool is_direct = access->target->is_direct,
         gets_offers = window->segment.count > 1 && !window->maps_parts;
    int error = MPI_SUCCESS;
    if (!is_direct || gets_offers) {
        pml_lock(osc.engine);
        if (gets_offers && ++window->accesses % ACCESSES_PER_POLL == 0)
            poll_between_accesses();
        if (!is_direct)
            error = access_remotely(access);
        pml_unlock(osc.engine);
    }
    return is_direct ? access_directly(access) : error;
}
