#include "ompi/osc/single_copy.h"

void osc_plan_access(struct bml_access *access, const struct bml_peer *peer,
                     const struct dt_buffer *here, const struct dt_buffer *there, struct span range)
{
    struct btl_segment segments[BML_MAX_SEGMENTS];
    struct bml_iovec *blocks = &access->local; /* free until the plan is made */
    bml_iovec_of(blocks, there, range,
                 size_min(bml_rdma_endpoint(peer, here)->btl->max_segments, BML_MAX_SEGMENTS));
    for (size_t i = 0; i < blocks->count; i++)
        segments[i] = (struct btl_segment){(uintptr_t)blocks->segments[i].iov_base,
                                           blocks->segments[i].iov_len};
    range.end = range.begin + blocks->bytes;
    struct bml_remote remote = {
        .segments = segments, .count = blocks->count, .begins = range.begin, .ends = range.end};
    bml_plan_access(access, peer, here, &remote, range);
}

/* Gets pass the gate of puts too: that is the one which the owner of the memory closes. */
bool osc_single_copy(const struct osc_target *target, enum bml_direction direction,
                     const struct dt_buffer *here, const struct dt_buffer *there, struct span range)
{
    struct bml_peer *peer = target->channel->peer;
    struct btl_endpoint *endpoint = peer->endpoint;
    const struct btl_ops *ops = endpoint->btl->ops;
    if (!bml_is_connected(peer) ||
        !(direction == BML_GET ? endpoint->can_get : endpoint->can_put) ||
        !bml_enter_gate(peer, BML_PUT))
        return false;
    atomic_uint *count = &target->window->control->activities[OSC_COPYING];
    atomic_store(count, 1);
    enum tern_status status = target->control->is_abandoned ? TERN_UNAVAILABLE : TERN_OK;
    for (struct bml_access access; status == TERN_OK && range.begin < range.end;
         range.begin += access.local.bytes) {
        osc_plan_access(&access, peer, here, there, range);
        status = (direction == BML_GET ? ops->get : ops->put)(endpoint, &access.btl);
    }
    atomic_store_explicit(count, 0, memory_order_release);
    bml_leave_gate(peer, BML_PUT);
    return status == TERN_OK;
}
