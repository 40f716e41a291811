/* Sending. A committed packet that the provider will not take yet, as while it connects, waits in
 * its peer's backlog, which the window bounds. */
#include "btl/ofi/ofi.h"

#include <string.h>

static void fill_header(const struct ofi *ofi, const struct ofi_peer *peer,
                        struct ofi_buffer *buffer, enum ofi_kind kind, size_t payload_bytes)
{
    buffer->bytes = sizeof buffer->header + payload_bytes;
    buffer->header = (struct ofi_header){.secret = peer->secret,
                                         .source = ofi->btl.host->exchange->rank,
                                         .kind = kind,
                                         .sequence = peer->sent,
                                         .taken = peer->taken};
}

/* The last packet must be out of this process's hands before the endpoint closes. */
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
static bool transmit(struct ofi *ofi, struct ofi_peer *peer, struct ofi_buffer *buffer)
{
    struct fid_ep *endpoint = ofi->fabric.endpoint;
    bool last = buffer->header.kind == OFI_BYE || peer->state != OFI_ALIVE;
    bool injects = !last && buffer->bytes <= ofi->inject_bytes;
    buffer->operation.peer = peer;
    buffer->operation.role = OFI_SEND;
    ssize_t error = injects ? fi_inject(endpoint, &buffer->header, buffer->bytes, peer->address)
                    : last  ? send_last(ofi, peer, buffer)
                            : fi_send(endpoint, &buffer->header, buffer->bytes, buffer->descriptor,
                                      peer->address, &buffer->operation);
    if (error == -FI_EAGAIN)
        return false;
    peer->announced = buffer->header.taken;
    if (injects || error)
        ofi_send_ended(ofi, buffer, (int)error);
    return true;
}

void ofi_send_ended(struct ofi *ofi, struct ofi_buffer *buffer, int error)
{
    struct ofi_peer *peer = buffer->operation.peer;
    ofi_count(ofi, peer, -1);
    ofi_release_buffer(ofi, buffer);
    if (error && peer->state == OFI_ALIVE)
        ofi_give_up(ofi, peer, "a send to it failed: %s", ofi_error_text(ofi, error));
}

/* ---- Numbered packets ---- */

static bool window_is_full(const struct ofi_peer *peer)
{
    return peer->sent - peer->acknowledged >= OFI_WINDOW;
}

static void send_numbered(struct ofi *ofi, struct ofi_peer *peer, struct ofi_buffer *buffer,
                          enum ofi_kind kind, size_t payload_bytes)
{
    fill_header(ofi, peer, buffer, kind, payload_bytes);
    peer->sent++;
    ofi_count(ofi, peer, 1);
    if (list_is_empty(&peer->backlog) && transmit(ofi, peer, buffer))
        return;
    list_append(&peer->backlog, &buffer->operation.link);
    ofi_enlist(&ofi->stalled, &peer->in_stalled);
}

void *ofi_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)bytes, (void)order;
    struct ofi *ofi = ofi_enter(endpoint->btl);
    const struct ofi_peer *peer = ofi_peer_of(endpoint);
    /* A packet for a peer that has departed is dropped at the commit. */
    bool has_room =
        peer->state == OFI_DEPARTED || (peer->state == OFI_ALIVE && !window_is_full(peer) &&
                                        ofi->outstanding < ofi->most_outstanding);
    if (has_room && !ofi->reserved)
        ofi->reserved = ofi_take_buffer(ofi);
    void *space = has_room && ofi->reserved ? ofi->reserved->payload : NULL;
    ofi_leave(ofi);
    return space;
}

void ofi_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct ofi *ofi = ofi_enter(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    if (peer->state == OFI_ALIVE) {
        send_numbered(ofi, peer, ofi->reserved, OFI_DATA, bytes);
        ofi->reserved = NULL;
    }
    ofi_leave(ofi);
}

void ofi_say_bye(struct ofi *ofi, struct ofi_peer *peer)
{
    bool can = peer->address != FI_ADDR_NOTAVAIL && !window_is_full(peer);
    struct ofi_buffer *buffer = can ? ofi_take_buffer(ofi) : NULL;
    if (!buffer)
        return;
    peer->said_bye = true;
    send_numbered(ofi, peer, buffer, OFI_BYE, 0);
}

/* ---- The others ---- */

static bool send_unnumbered(struct ofi *ofi, struct ofi_peer *peer, enum ofi_kind kind)
{
    struct ofi_buffer *buffer = ofi_take_buffer(ofi);
    if (!buffer)
        return false;
    size_t payload_bytes = kind == OFI_PING ? ofi->btl.address_bytes : 0;
    memcpy(buffer->payload, ofi->btl.address, payload_bytes);
    fill_header(ofi, peer, buffer, kind, payload_bytes);
    ofi_count(ofi, peer, 1);
    if (transmit(ofi, peer, buffer))
        return true;
    ofi_send_ended(ofi, buffer, 0);
    return false;
}

void ofi_signal(struct ofi *ofi, struct ofi_peer *peer, enum ofi_kind kind)
{
    peer->owed |= 1U << kind;
    if (peer->address == FI_ADDR_NOTAVAIL)
        return;
    ofi_enlist(&ofi->stalled, &peer->in_stalled);
    ofi_flush(ofi, peer);
}

/* ---- The backlog ---- */

bool ofi_flush(struct ofi *ofi, struct ofi_peer *peer)
{
    bool moved = false;
    for (; !list_is_empty(&peer->backlog); moved = true) {
        struct link *first = peer->backlog.next;
        list_remove(first);
        if (!transmit(ofi, peer, CONTAINER_OF(first, struct ofi_buffer, operation.link))) {
            list_append(peer->backlog.next, first);
            return moved;
        }
    }
    for (; peer->owed; moved = true) {
        enum ofi_kind kind = (enum ofi_kind)__builtin_ctz(peer->owed);
        if (!send_unnumbered(ofi, peer, kind))
            return moved;
        peer->owed &= ~(1U << kind);
    }
    ofi_delist(&peer->in_stalled);
    return moved;
}

void ofi_drop_backlog(struct ofi *ofi, struct ofi_peer *peer)
{
    while (!list_is_empty(&peer->backlog)) {
        struct link *first = peer->backlog.next;
        list_remove(first);
        ofi_send_ended(ofi, CONTAINER_OF(first, struct ofi_buffer, operation.link), 0);
    }
    peer->owed = 0;
    ofi_delist(&peer->in_stalled);
}
