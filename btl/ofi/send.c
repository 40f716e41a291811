/* Sending. A committed packet that the provider will not take yet, as while it connects, waits in
 * its peer's backlog, which the window bounds. */
#include "btl/ofi/ofi.h"

#include <string.h>

static void begin_send(struct ofi *ofi, struct ofi_peer *peer, struct ofi_buffer *buffer,
                       enum ofi_kind kind, size_t payload_bytes)
{
    ofi_count(ofi, peer, 1);
    buffer->operation.peer = peer;
    buffer->operation.role = OFI_SEND;
    buffer->bytes = sizeof buffer->header + payload_bytes;
    buffer->header = (struct ofi_header){.secret = peer->secret,
                                         .source = ofi->btl.host->exchange->rank,
                                         .kind = kind,
                                         .sequence = peer->out.next,
                                         .taken = peer->in.next};
}

/* The last packet must have left this process before the endpoint closes. */
static ssize_t send_last(const struct ofi *ofi, const struct ofi_peer *peer,
                         struct ofi_buffer *buffer)
{
    const struct fi_msg message = {.msg_iov = &(struct iovec){&buffer->header, buffer->bytes},
                                   .desc = &buffer->descriptor,
                                   .iov_count = 1,
                                   .addr = peer->address,
                                   .context = &buffer->operation};
    return fi_sendmsg(ofi->fabric.endpoint, &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
}

/* False if the provider is busy, and the buffer still the caller's. */
static bool transmit(struct link *link)
{
    struct ofi_buffer *buffer = CONTAINER_OF(link, struct ofi_buffer, operation.link);
    struct ofi_peer *peer = buffer->operation.peer;
    struct ofi *ofi = ofi_of(peer->endpoint.btl);
    struct fid_ep *endpoint = ofi->fabric.endpoint;
    bool last = buffer->header.kind == OFI_BYE || peer->state != OFI_ALIVE;
    /* An inject's failure may go unreported, and a PING is sent to find one. */
    bool injects = !last && buffer->bytes <= ofi->inject_bytes && buffer->header.kind != OFI_PING;
    ssize_t error = injects ? fi_inject(endpoint, &buffer->header, buffer->bytes, peer->address)
                    : last  ? send_last(ofi, peer, buffer)
                            : fi_send(endpoint, &buffer->header, buffer->bytes, buffer->descriptor,
                                      peer->address, &buffer->operation);
    if (error == -FI_EAGAIN)
        return false;
    peer->last_ack = buffer->header.taken;
    if (injects || error)
        ofi_send_ended(ofi, buffer, (int)error);
    return true;
}

/* efa cuts a long packet up, and reports the send again for each piece that fails. So the buffer is
 * not used again, which costs at most a window of them for each lost peer. */
static COLD void fail_send(struct ofi *ofi, struct ofi_buffer *buffer, int error)
{
    struct ofi_peer *peer = buffer->operation.peer;
    if (buffer->is_retired)
        return;
    ofi_count(ofi, peer, -1);
    if (buffer->bytes > OFI_LEAST_PACKET && ofi_is_one_of("efa", ofi->fabric.info))
        ofi_retire_buffer(ofi, buffer);
    else
        ofi_release_buffer(ofi, buffer);
    if (peer->state == OFI_ALIVE)
        btl_peer_fail(&peer->base, "a send to it failed: %s", ofi_error_text(ofi, error));
}

void ofi_send_ended(struct ofi *ofi, struct ofi_buffer *buffer, int error)
{
    if (UNLIKELY(error)) {
        fail_send(ofi, buffer, error);
        return;
    }
    ofi_count(ofi, buffer->operation.peer, -1);
    ofi_release_buffer(ofi, buffer);
}

/* ---- Numbered packets ---- */

static void send_numbered(struct ofi *ofi, struct ofi_peer *peer, struct ofi_buffer *buffer,
                          enum ofi_kind kind, size_t payload_bytes)
{
    begin_send(ofi, peer, buffer, kind, payload_bytes);
    peer->out.next++;
    if (list_is_empty(&peer->out.backlog) && transmit(&buffer->operation.link))
        return;
    list_append(&peer->out.backlog, &buffer->operation.link);
    list_join(&ofi->backlogged, &peer->in_backlogged);
    btl_leave_output(ofi->btl.host);
}

void *ofi_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    struct ofi *ofi = ofi_of(endpoint->btl);
    const struct ofi_peer *peer = ofi_peer_of(endpoint);
    /* A packet for a peer that has departed is dropped at the commit. */
    bool has_room = peer->state == OFI_DEPARTED ||
                    (peer->state == OFI_ALIVE && sequence_has_credit(&peer->out, OFI_WINDOW) &&
                     ofi->outstanding < ofi->most_outstanding);
    if (has_room && !ofi->reserved)
        ofi->reserved = ofi_take_buffer(ofi);
    if (!has_room || !ofi->reserved)
        return NULL;
    ofi->reserved->bytes = bytes;
    return ofi->reserved->payload;
}

bool ofi_keep(struct btl_endpoint *endpoint)
{
    struct ofi *ofi = ofi_of(endpoint->btl);
    struct ofi_buffer *buffer = ofi->reserved;
    return buffer->is_shared = buffer->bytes >= OFI_WORTH_PARKING &&
                               ofi_peer_of(endpoint)->state == OFI_ALIVE &&
                               ofi_park_buffer(ofi, buffer);
}

void ofi_release(struct btl *btl, void *packet)
{
    ofi_release_buffer(ofi_of(btl), CONTAINER_OF(packet, struct ofi_buffer, payload));
}

void ofi_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct ofi *ofi = ofi_of(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    if (peer->state == OFI_ALIVE) {
        send_numbered(ofi, peer, ofi->reserved, OFI_DATA, bytes);
        ofi->reserved = NULL;
    }
}

void ofi_say_bye(struct ofi *ofi, struct ofi_peer *peer)
{
    bool can = peer->address != FI_ADDR_NOTAVAIL && sequence_has_credit(&peer->out, OFI_WINDOW);
    struct ofi_buffer *buffer = can ? ofi_take_buffer(ofi) : NULL;
    if (!buffer)
        return;
    peer->said_bye = true;
    send_numbered(ofi, peer, buffer, OFI_BYE, 0);
}

/* ---- Unnumbered packets ---- */

static bool send_unnumbered(struct ofi *ofi, struct ofi_peer *peer, enum ofi_kind kind)
{
    struct ofi_buffer *buffer = ofi_take_buffer(ofi);
    if (!buffer)
        return false;
    size_t payload_bytes = kind == OFI_PING ? ofi->btl.address_bytes : 0;
    memcpy(buffer->payload, ofi->btl.address, payload_bytes);
    begin_send(ofi, peer, buffer, kind, payload_bytes);
    if (transmit(&buffer->operation.link))
        return true;
    ofi_send_ended(ofi, buffer, 0);
    return false;
}

void ofi_send_control(struct ofi *ofi, struct ofi_peer *peer, enum ofi_kind kind)
{
    peer->pending_controls |= 1U << kind;
    if (peer->address == FI_ADDR_NOTAVAIL)
        return;
    list_join(&ofi->backlogged, &peer->in_backlogged);
    ofi_flush(ofi, peer);
}

/* ---- The backlog ---- */

bool ofi_flush(struct ofi *ofi, struct ofi_peer *peer)
{
    bool moved = sequence_flush(&peer->out, transmit);
    if (!list_is_empty(&peer->out.backlog))
        return moved;
    for (; peer->pending_controls; moved = true) {
        enum ofi_kind kind = (enum ofi_kind)__builtin_ctz(peer->pending_controls);
        if (!send_unnumbered(ofi, peer, kind))
            return moved;
        peer->pending_controls &= ~(1U << kind);
    }
    list_leave(&peer->in_backlogged);
    return moved;
}

void ofi_drop_backlog(struct ofi *ofi, struct ofi_peer *peer)
{
    LIST_EACH (struct ofi_buffer, buffer, &peer->out.backlog, operation.link)
        ofi_send_ended(ofi, buffer, 0);
    list_init(&peer->out.backlog);
    peer->pending_controls = 0;
    list_leave(&peer->in_backlogged);
}
