/* UCT cannot reserve space. A short packet is built in one buffer, and UCX takes it from there into
 * its descriptor. A long one is built in a registered buffer, which the adapter reads. Reserve asks
 * whether there is room; should another sender then take it, the packet waits in the backlog. */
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

static void put_nothing(struct channel *channel)
{
    channel->owes_keepalive =
        !channel->broken && uct_ep_put_short(channel->ep, "", 0, 0, 0) == UCS_ERR_NO_RESOURCE;
}

/* dc gives the initiator to the next channel if this one does not use it now. */
static ucs_status_t on_room(uct_pending_req_t *request)
{
    struct channel *channel = CONTAINER_OF(request, struct channel, request);
    channel->waiting = false;
    if (channel->owes_keepalive)
        put_nothing(channel);
    if (channel->peer->stage == STAGE_ENDED)
        btl_peer_mark_busy(&channel->peer->base);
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

void send_keepalive(struct channel *channel)
{
    channel->owes_keepalive = true;
    if (has_room(channel))
        put_nothing(channel);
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

/* A buffer leaves the pool only when something holds it, as a reserve needs no commit. */
static inline void *space_for(struct transport *transport, size_t bytes)
{
    struct buffer *buffer = NULL;
    if (bytes > transport->short_packet)
        buffer = transport->buffers.free ? transport->buffers.free : buffers_grow(transport);
    transport->reserved = buffer;
    return buffer ? buffer->data : transport->outgoing;
}

static void hold(struct buffer *buffer)
{
    if (buffer->holds++ == 0)
        buffer->pool->free = buffer->next_free;
}

static NOINLINE void *reserve_slowly(struct peer *peer, size_t bytes)
{
    struct transport *transport = peer->transport;
    if (peer->stage == STAGE_OPEN)
        send_backlog(peer);
    /* What goes to a peer that has closed is dropped, so that nothing waits for room there. */
    if (peer->base.has_left || (peer->stage == STAGE_OPEN && list_is_empty(&peer->out.backlog) &&
                                has_room(&peer->channels[MESSAGES])))
        return space_for(transport, bytes);
    transport->found_no_room |= peer->channels[MESSAGES].shares_memory;
    return NULL;
}

void *send_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    struct peer *peer = peer_of(endpoint);
    if (LIKELY(peer->stage == STAGE_OPEN && list_is_empty(&peer->out.backlog) &&
               has_room(&peer->channels[MESSAGES])))
        return space_for(peer->transport, bytes);
    return reserve_slowly(peer, bytes);
}

static COLD void queue_or_fail(struct peer *peer, const void *data, size_t bytes,
                               ucs_status_t status)
{
    if (status == UCS_ERR_NO_RESOURCE)
        enqueue(peer, &peer->channels[MESSAGES], KIND_PACKET, peer->out.next - 1, data, bytes);
    else
        note_error(peer, status);
}

static NOINLINE void commit_buffer(struct peer *peer, struct buffer *buffer, size_t bytes)
{
    const struct channel *channel = &peer->channels[MESSAGES];
    uct_iov_t whole = {&buffer->header, HEADER_BYTES + bytes, buffer->handle, .count = 1};
    buffer->header = peer->mask ^ peer->out.next++;
    buffer->completion.count = 1;
    buffer->completion.status = UCS_OK;
    hold(buffer);
    ucs_status_t status =
        whole.length <= channel->max_short
            ? transmit(channel, KIND_PACKET, buffer->header, buffer->data, bytes)
            : uct_ep_am_zcopy(channel->ep, KIND_PACKET, "", 0, &whole, 1, 0, &buffer->completion);
    if (UNLIKELY(UCS_STATUS_IS_ERR(status)))
        queue_or_fail(peer, buffer->data, bytes, status);
    if (status != UCS_INPROGRESS)
        buffer_release(buffer);
}

void send_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct peer *peer = peer_of(endpoint);
    struct transport *transport = peer->transport;
    if (UNLIKELY(peer->stage != STAGE_OPEN))
        return;
    if (transport->reserved) {
        commit_buffer(peer, transport->reserved, bytes);
        return;
    }
    ucs_status_t status = transmit(&peer->channels[MESSAGES], KIND_PACKET,
                                   peer->mask ^ peer->out.next++, transport->outgoing, bytes);
    if (UNLIKELY(status != UCS_OK))
        queue_or_fail(peer, transport->outgoing, bytes, status);
}

bool send_keep(struct btl_endpoint *endpoint)
{
    struct buffer *buffer = peer_of(endpoint)->transport->reserved;
    if (buffer)
        hold(buffer);
    return buffer;
}

void send_release(struct btl *btl, void *packet)
{
    (void)btl;
    buffer_release(CONTAINER_OF(packet, struct buffer, data));
}
