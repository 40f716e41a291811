/* Cutting a rendezvous into pieces, so that a few are on their way on each rail at any time. */
#include "opal/sys/clock.h"
#include "pml/rndv/receive.h"

#include <stdlib.h>

static bool has_rails(struct bml_peer *peer)
{
    return UNLIKELY(peer->endpoint->next_rail) &&
           (peer->rails || (peer->rails = calloc(1, sizeof *peer->rails)));
}

bool piece_plan(struct rndv_receive *receive, struct bml_flight *flight, struct span *range)
{
    struct bml_peer *peer = receive->peer;
    const struct pml_settings *settings = rndv_settings(peer);
    bool has_room = receive->piece_count < settings->pipeline_depth;
    *range = spans_first(&receive->unrequested);
    if (UNLIKELY(receive->on_device) && *receive->protocol != &rndv_copy) {
        /* One piece: its allocation is registered whole, and each copy has a cost. */
        *flight = (struct bml_flight){.endpoint = peer->device, .bytes = span_bytes(*range)};
        return has_room;
    }
    *flight = (struct bml_flight){.endpoint = peer->endpoint, .bytes = settings->rdma_chunk};
    /* Gets are tried again at every poll, but the others only when a piece of theirs arrives. */
    struct bml_demand demand = {span_bytes(*range), settings->rdma_chunk, settings->pipeline_depth,
                                *receive->protocol != &rndv_get && !receive->piece_count};
    if (has_rails(peer))
        has_room = bml_rails_plan(peer->rails, peer->endpoint, demand, clock_nanoseconds(), flight);
    range->end = size_min(range->end, range->begin + flight->bytes);
    if (UNLIKELY(receive->refused) && range->begin == receive->refused_range.begin)
        range->end = size_min(range->end, receive->refused_range.end);
    return has_room;
}

/* Where registering costs something, much of that is for the call, and a cache holds few regions.
 * So the buffer is registered whole, unless it is mostly gaps. */
static struct btl_region *register_whole(const struct rndv_receive *receive)
{
    const struct dt_buffer *data = &receive->request->data;
    if (receive->on_device || receive->peer->endpoint->btl->pinning == BTL_PINS_NOTHING)
        return NULL;
    struct iovec hull = dt_hull(data);
    if (!data->layout)
        hull.iov_len = receive->bytes;
    return hull.iov_len / 2 <= receive->bytes ? bml_register(receive->peer, data, hull, BTL_TARGET)
                                              : NULL;
}

/* Pieces may still fit where the whole exceeds the limit on locked memory. */
static struct btl_region *region_for(struct rndv_receive *receive, struct span range,
                                     const struct bml_iovec *local)
{
    if (!receive->has_tried_whole && local->bytes < receive->bytes)
        receive->whole = register_whole(receive);
    receive->has_tried_whole = true;
    if (receive->whole)
        return receive->whole;
    struct btl_region *refused = receive->refused;
    receive->refused = NULL;
    if (refused && range.begin >= receive->refused_range.begin &&
        range.begin + local->bytes <= receive->refused_range.end)
        return refused;
    bml_deregister(receive->peer, refused);
    return bml_register(receive->peer, &receive->request->data, bml_iovec_hull(local), BTL_TARGET);
}

struct piece *piece_add(struct rndv_receive *receive, struct span range,
                        const struct bml_iovec *local, const struct bml_flight *flight)
{
    struct piece *piece = malloc(sizeof *piece);
    struct btl_region *region = piece && local ? region_for(receive, range, local) : NULL;
    if (!piece || (local && !region)) {
        free(piece);
        return NULL;
    }
    if (local) {
        range.end = range.begin + local->bytes;
        PML_EVENT(pml_of(receive->peer->bml), exposed, receive->request, range);
    }
    *piece =
        (struct piece){.receive = receive, .range = range, .region = region, .flight = *flight};
    if (flight->rail)
        bml_flight_begin(&piece->flight, span_bytes(range), clock_nanoseconds());
    list_append(&receive->pieces, &piece->link);
    receive->piece_count++;
    return piece;
}

void piece_drop(struct piece *piece, bool arrived)
{
    if (piece->flight.rail)
        bml_flight_end(&piece->flight, arrived, clock_nanoseconds());
    if (piece->region != piece->receive->whole)
        bml_deregister(piece->receive->peer, piece->region);
    piece->receive->piece_count--;
    list_remove(&piece->link);
    free(piece);
}

void piece_postpone(struct piece *piece)
{
    struct rndv_receive *receive = piece->receive;
    if (!receive->whole) {
        receive->refused = piece->region;
        receive->refused_range = piece->range;
        piece->region = NULL;
    }
    piece_drop(piece, false);
}

void piece_deregister_all(struct rndv_receive *receive)
{
    piece_drop_finished(receive, true);
    bml_deregister(receive->peer, receive->whole);
    bml_deregister(receive->peer, receive->refused);
    receive->whole = receive->refused = NULL;
}

void piece_drop_finished(struct rndv_receive *receive, bool all)
{
    LIST_EACH (struct piece, piece, &receive->pieces, link) {
        bool arrived = spans_cover(&receive->arrived, piece->range);
        if (all || (arrived && !piece->get.done))
            piece_drop(piece, arrived);
    }
}
