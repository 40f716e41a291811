/* UCT cannot reserve space, so a packet is built in one buffer and copied at its commit. Reserve
 * asks whether there is room; should another sender then take it, the packet waits in the backlog.
 */
#include "btl/uct/transport.h"

#include <stdlib.h>

struct message {
    uint64_t header;
    const void *data;
    size_t bytes;
};

struct packet *packet_make(struct peer *peer, enum kind kind, uint32_t sequence, const void *data,
                           size_t bytes)
{
    struct packet *packet = malloc(sizeof *packet + bytes);
    if (!packet) {
        btl_peer_fail(&peer->base, "out of memory for a packet");
        return NULL;
    }
    *packet = (struct packet){.item.number = sequence, .peer = peer, .kind = kind, .bytes = bytes};
    memcpy(packet->data, data, bytes);
    btl_peer_mark_busy(&peer->base);
    return packet;
}

void packets_free(struct link *packets)
{
    LIST_EACH (struct packet, packet, packets, item.link)
        free(packet);
    list_init(packets);
}

static ucs_status_t on_room(uct_pending_req_t *request)
{
    CONTAINER_OF(request, struct channel, request)->waiting = false;
    return UCS_OK;
}

/* UCT has no call that asks for room, but it refuses a pending request when there is some. Shared
 * memory decides that from a stale queue position, so there a flush is used, which reads it anew.
 */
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
    btl_peer_fail(&peer->base, "UCX cannot send to it: %s", ucx.ucs_status_string(status));
}

static void enqueue(struct peer *peer, struct channel *channel, enum kind kind, uint32_t sequence,
                    const void *data, size_t bytes)
{
    struct packet *packet = packet_make(peer, kind, sequence, data, bytes);
    if (packet) {
        packet->channel = channel;
        list_append(&peer->out.backlog, &packet->item.link);
        btl_leave_output(peer->transport->btl.host);
    }
}

static bool transmit_queued(struct link *link)
{
    struct packet *packet = CONTAINER_OF(link, struct packet, item.link);
    struct peer *peer = packet->peer;
    if (peer->stage == STAGE_FAILED || !has_room(packet->channel))
        return false;
    ucs_status_t status = transmit(packet->channel, packet->kind, peer->mask ^ packet->item.number,
                                   packet->data, packet->bytes);
    if (status == UCS_ERR_NO_RESOURCE)
        return false;
    if (status != UCS_OK)
        note_error(peer, status);
    free(packet);
    return true;
}

bool send_backlog(struct peer *peer)
{
    return sequence_flush(&peer->out, transmit_queued);
}

void send_control(struct peer *peer, struct channel *channel, enum kind kind, const void *data,
                  size_t bytes)
{
    enqueue(peer, channel, kind, peer->out.next++, data, bytes);
    send_backlog(peer);
}

static NOINLINE void *reserve_slowly(struct peer *peer)
{
    struct transport *transport = peer->transport;
    if (peer->stage == STAGE_OPEN)
        send_backlog(peer);
    /* What goes to a peer that has closed is dropped, so that nothing waits for room there. */
    if (peer->base.has_left || (peer->stage == STAGE_OPEN && list_is_empty(&peer->out.backlog) &&
                                has_room(&peer->channels[MESSAGES])))
        return transport->outgoing;
    transport->found_no_room |= peer->channels[MESSAGES].shares_memory;
    return NULL;
}

void *send_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)bytes, (void)order;
    struct peer *peer = peer_of(endpoint);
    if (LIKELY(peer->stage == STAGE_OPEN && list_is_empty(&peer->out.backlog) &&
               has_room(&peer->channels[MESSAGES])))
        return peer->transport->outgoing;
    return reserve_slowly(peer);
}

static COLD void keep_or_fail(struct peer *peer, size_t bytes, ucs_status_t status)
{
    if (status == UCS_ERR_NO_RESOURCE)
        enqueue(peer, &peer->channels[MESSAGES], KIND_PACKET, peer->out.next - 1,
                peer->transport->outgoing, bytes);
    else
        note_error(peer, status);
}

void send_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct peer *peer = peer_of(endpoint);
    if (UNLIKELY(peer->stage != STAGE_OPEN))
        return;
    ucs_status_t status = transmit(&peer->channels[MESSAGES], KIND_PACKET,
                                   peer->mask ^ peer->out.next++, peer->transport->outgoing, bytes);
    if (UNLIKELY(status != UCS_OK))
        keep_or_fail(peer, bytes, status);
}
