/* UCT cannot reserve space, so a packet is built in one buffer and copied at its commit. Reserve
 * asks whether there is room; should another sender then take it, the packet waits in the outbox.
 */
#include "btl/uct/transport.h"

#include <stdlib.h>

struct message {
    uint64_t header;
    const void *data;
    size_t bytes;
};

struct parcel *parcel_make(struct peer *peer, enum kind kind, uint32_t sequence, const void *data,
                           size_t bytes)
{
    struct parcel *parcel = malloc(sizeof *parcel + bytes);
    if (!parcel) {
        peer_fail(peer, "out of memory for a packet");
        return NULL;
    }
    *parcel = (struct parcel){.kind = kind, .sequence = sequence, .bytes = bytes};
    memcpy(parcel->data, data, bytes);
    peer_mark_busy(peer);
    return parcel;
}

void parcels_free(struct link *parcels)
{
    for (struct link *link = parcels->next, *next; link != parcels; link = next) {
        next = link->next;
        free(CONTAINER_OF(link, struct parcel, link));
    }
    list_init(parcels);
}

static ucs_status_t on_room(uct_pending_req_t *request)
{
    CONTAINER_OF(request, struct channel, request)->waiting = false;
    return UCS_OK;
}

/* UCT refuses a pending request when there is room. Shared memory would judge by a stale position
 * there, but its flush looks again and does nothing else. */
static inline bool has_room(struct channel *channel)
{
    if (channel->shares_memory)
        return uct_ep_flush(channel->ep, 0, NULL) != UCS_ERR_NO_RESOURCE;
    if (!channel->waiting) {
        channel->request.func = on_room;
        channel->waiting = uct_ep_pending_add(channel->ep, &channel->request, 0) == UCS_OK;
    }
    return !channel->waiting;
}

static size_t pack(void *to, void *argument)
{
    const struct message *message = argument;
    memcpy(to, &message->header, HEADER_BYTES);
    memcpy(address_add(to, HEADER_BYTES), message->data, message->bytes);
    return HEADER_BYTES + message->bytes;
}

static NOINLINE ucs_status_t transmit_long(uct_ep_h ep, enum kind kind, uint64_t header,
                                           const void *data, size_t bytes)
{
    ssize_t result = uct_ep_am_bcopy(ep, kind, pack, &(struct message){header, data, bytes}, 0);
    return result < 0 ? (ucs_status_t)result : UCS_OK;
}

static inline ucs_status_t transmit(const struct channel *channel, enum kind kind, uint64_t header,
                                    const void *data, size_t bytes)
{
    if (LIKELY(HEADER_BYTES + bytes <= channel->max_short))
        return uct_ep_am_short(channel->ep, kind, header, data, (unsigned)bytes);
    return transmit_long(channel->ep, kind, header, data, bytes);
}

static void note_error(struct peer *peer, ucs_status_t status)
{
    peer_fail(peer, "UCX cannot send to it: %s", ucx.ucs_status_string(status));
}

static void enqueue(struct peer *peer, struct channel *channel, enum kind kind, uint32_t sequence,
                    const void *data, size_t bytes)
{
    struct parcel *parcel = parcel_make(peer, kind, sequence, data, bytes);
    if (parcel) {
        parcel->channel = channel;
        list_append(&peer->outbox, &parcel->link);
    }
}

bool send_outbox(struct peer *peer)
{
    bool moved = false;
    for (struct link *link = peer->outbox.next, *next; link != &peer->outbox; link = next) {
        struct parcel *parcel = CONTAINER_OF(link, struct parcel, link);
        next = link->next;
        if (peer->stage == STAGE_FAILED || !has_room(parcel->channel))
            break;
        ucs_status_t status = transmit(parcel->channel, parcel->kind, peer->mask ^ parcel->sequence,
                                       parcel->data, parcel->bytes);
        if (status == UCS_ERR_NO_RESOURCE)
            break;
        if (status != UCS_OK)
            note_error(peer, status);
        list_remove(link);
        free(parcel);
        moved = true;
    }
    return moved;
}

void send_control(struct peer *peer, struct channel *channel, enum kind kind, const void *data,
                  size_t bytes)
{
    enqueue(peer, channel, kind, peer->next_out++, data, bytes);
    send_outbox(peer);
}

static NOINLINE void *reserve_slowly(struct peer *peer)
{
    struct transport *transport = peer->transport;
    if (peer->stage == STAGE_OPEN)
        send_outbox(peer);
    /* What goes to a peer that has closed is dropped, so that nothing waits for room there. */
    if (peer->departed || (peer->stage == STAGE_OPEN && list_is_empty(&peer->outbox) &&
                           has_room(&peer->channels[MESSAGES])))
        return transport->outgoing;
    transport->starved |= peer->channels[MESSAGES].shares_memory;
    return NULL;
}

void *send_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)bytes, (void)order;
    struct peer *peer = (struct peer *)endpoint;
    if (LIKELY(peer->stage == STAGE_OPEN && list_is_empty(&peer->outbox) &&
               has_room(&peer->channels[MESSAGES])))
        return peer->transport->outgoing;
    return reserve_slowly(peer);
}

static COLD void keep_or_fail(struct peer *peer, size_t bytes, ucs_status_t status)
{
    if (status == UCS_ERR_NO_RESOURCE)
        enqueue(peer, &peer->channels[MESSAGES], KIND_PACKET, peer->next_out - 1,
                peer->transport->outgoing, bytes);
    else
        note_error(peer, status);
}

void send_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct peer *peer = (struct peer *)endpoint;
    if (UNLIKELY(peer->stage != STAGE_OPEN))
        return;
    ucs_status_t status = transmit(&peer->channels[MESSAGES], KIND_PACKET,
                                   peer->mask ^ peer->next_out++, peer->transport->outgoing, bytes);
    if (UNLIKELY(status != UCS_OK))
        keep_or_fail(peer, bytes, status);
}
