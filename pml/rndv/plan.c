/* Choosing a rendezvous's protocols. The plan is get, then put, then copy, less those that cannot
 * work or are not worth trying. For a message with an end on a GPU, staging replaces copy. */
#include "opal/sys/clock.h"
#include "pml/rndv/receive.h"
#include "pml/rndv/staging.h"

/* Where the processors do the copying either way, the transport knows which method is faster. */
static void choose_method(struct rndv_receive *receive)
{
    struct btl_endpoint *endpoint = receive->peer->endpoint;
    uint8_t flags = receive->rts.flags;
    receive->method = BTL_BY_RDMA;
    if (rndv_settings(receive->peer)->protocol != PML_AUTO || receive->request->data.layout ||
        !(flags & WIRE_CONTIGUOUS) || !endpoint->btl->ops->choose_method)
        return;
    if ((flags & WIRE_ADVICE) == WIRE_ADVISES_COPY) {
        receive->method = BTL_BY_COPY;
    } else if (!(flags & WIRE_ADVICE)) {
        receive->method = endpoint->btl->ops->choose_method(endpoint, receive->bytes);
        receive->began = clock_nanoseconds();
    }
}

/* For a message that could be mapped. The sender has already chosen for a buffered one, and a very
 * long one leaves little in any cache. */
static bool ring_is_faster(struct rndv_receive *receive)
{
    enum { LONGEST_IN_FIRST_CLASS = 512 << 10, LONGEST = 16 << 20 };
    if (receive->rts.kind != WIRE_RTS || !(receive->rts.flags & WIRE_CONTIGUOUS) ||
        receive->request->data.layout || receive->bytes < RNDV_LEAST_SHARED ||
        receive->bytes > LONGEST || rndv_settings(receive->peer)->protocol != PML_AUTO)
        return false;
    struct period *classes = rndv_peer_of(receive->peer)->periods;
    receive->period = &classes[receive->bytes > LONGEST_IN_FIRST_CLASS];
    receive->option = period_choose(receive->period);
    return receive->option == PERIOD_RING;
}

/* With a mapped buffer at either end, a core copies straight from one to the other. A buffer that
 * its peer then fails to map goes as fragments. */
static bool plan_mapped(struct rndv_receive *receive, bool can_get)
{
    struct bml_mapped mapped;
    bool gets = receive->source.is_mapped;
    bool takes_puts =
        (!gets || receive->bytes >= RNDV_LEAST_SHARED) &&
        bml_describe_mapped(&mapped, receive->peer, &receive->request->data, BTL_OFFERED);
    if (!gets && !takes_puts)
        return false;
    /* Fresh data is best put by its sender. A get would leave its cache lines shared, and the
     * sender would have to win each back before it next wrote there. */
    bool is_fresh = takes_puts && (receive->rts.flags & WIRE_ADVICE) == WIRE_ADVISES_PUT;
    bool by_ring = !is_fresh && ring_is_faster(receive);
    receive->is_mapped = takes_puts && !by_ring;
    receive->method = gets && !is_fresh && !by_ring ? BTL_BY_RDMA : BTL_BY_COPY;

    const struct rndv_protocol **next = receive->plan;
    if (gets || can_get) /* with BTL_BY_COPY, for a sender that is outside MPI */
        *next++ = gets ? &rndv_mapped_get : &rndv_get;
    if (receive->is_mapped)
        *next++ = &rndv_mapped_put;
    *next = &rndv_copy;
    return true;
}

void rndv_plan(struct rndv_receive *receive)
{
    const struct bml_peer *peer = receive->peer;
    const struct dt_buffer *data = &receive->request->data;
    enum pml_protocol forced = rndv_settings(peer)->protocol;
    bool touches_gpu = receive->on_device || receive->rts.flags & WIRE_ON_DEVICE;
    bool in_place = (LIKELY(!touches_gpu) || staging_plan(receive)) && forced != PML_COPY &&
                    rndv_suits_rdma(peer, data);
    bool can_get = in_place && receive->source.count && forced != PML_PUT &&
                   bml_rdma_endpoint(peer, data)->can_get;
    bool can_put = in_place && receive->rts.flags & WIRE_CAN_PUT;
    if (!touches_gpu && forced != PML_COPY && plan_mapped(receive, can_get))
        return;
    if (can_get || can_put)
        choose_method(receive);

    const struct rndv_protocol **next = receive->plan;
    if (can_get) /* even if a copy is faster: see get.c */
        *next++ = &rndv_get;
    /* Between two GPUs, a put would fail for the same reason that the get did. */
    if (can_put && (can_get ? !receive->on_device : receive->method == BTL_BY_RDMA))
        *next++ = &rndv_put;
    *next = receive->staged ? &rndv_staged : &rndv_copy;
}
