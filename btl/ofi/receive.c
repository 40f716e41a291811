/* Receiving: checking what arrives, and handing it to the engine in order. */
#include "btl/ofi/ofi.h"

#include <stdlib.h>
#include <string.h>

void ofi_post_receives(struct ofi *ofi)
{
    for (; ofi->receives < ofi->most_receives; ofi->receives++) {
        struct ofi_buffer *buffer = ofi_take_buffer(ofi);
        if (!buffer)
            return;
        buffer->operation.role = OFI_RECEIVE;
        if (fi_recv(ofi->fabric.endpoint, &buffer->header, ofi->packet_bytes, buffer->descriptor,
                    FI_ADDR_UNSPEC, &buffer->operation) != 0) {
            ofi_release_buffer(ofi, buffer);
            return;
        }
    }
}

static size_t payload_bytes(const struct ofi_buffer *buffer)
{
    return buffer->bytes - sizeof buffer->header;
}

/* ---- Numbered packets ---- */

/* Offers the peer's next packet. False if the engine refuses it. */
static bool take(struct ofi *ofi, struct ofi_peer *peer, const struct ofi_buffer *buffer)
{
    bool is_bye = buffer->header.kind == OFI_BYE;
    if (!is_bye && !btl_peer_deliver(&peer->base, buffer->payload, payload_bytes(buffer)))
        return false;
    sequence_advance(&peer->in, sequence_due(&peer->in));
    peer->base.has_left |= is_bye; /* even if a send has failed since, because it has closed */
    if (peer->state != OFI_ALIVE)
        return true;
    if (is_bye) {
        peer->state = OFI_DEPARTED;
        peer->suspected = false;
    }
    if (is_bye ? !peer->said_bye : peer->in.next - peer->last_ack >= OFI_WINDOW / 2)
        ofi_send_control(ofi, peer, OFI_ACK);
    return true;
}

/* The buffer, or a copy that is shorter and not pinned. Without memory the buffer stays. */
static struct ofi_buffer *set_aside(struct ofi *ofi, struct ofi_buffer *buffer)
{
    if (buffer->bytes >= OFI_WORTH_PARKING && ofi_park_buffer(ofi, buffer))
        return buffer;
    size_t bytes = offsetof(struct ofi_buffer, header) + buffer->bytes;
    struct ofi_buffer *copy = malloc(bytes);
    if (!copy)
        return buffer;
    memcpy(copy, buffer, bytes);
    copy->is_copy = true;
    ofi_release_buffer(ofi, buffer);
    return copy;
}

bool ofi_deliver_held(struct ofi *ofi, struct ofi_peer *peer)
{
    uint32_t before = peer->in.next;
    for (struct sequence_item *due; (due = sequence_due(&peer->in));) {
        struct ofi_buffer *buffer = CONTAINER_OF(due, struct ofi_buffer, held);
        if (!take(ofi, peer, buffer))
            break;
        ofi_release_buffer(ofi, buffer);
    }
    return peer->in.next != before;
}

void ofi_drop_held(struct ofi *ofi, struct ofi_peer *peer)
{
    LIST_EACH (struct ofi_buffer, buffer, &peer->in.held, held.link)
        ofi_release_buffer(ofi, buffer);
    sequence_forget(&peer->in);
}

static void accept_numbered(struct ofi *ofi, struct ofi_peer *peer, struct ofi_buffer *buffer)
{
    buffer->held.number = buffer->header.sequence;
    if (peer->suspected && buffer->held.number == sequence_first_missing(&peer->in))
        peer->suspected = false;
    if (buffer->held.number == peer->in.next && take(ofi, peer, buffer))
        ofi_release_buffer(ofi, buffer);
    else
        sequence_hold(&peer->in, &set_aside(ofi, buffer)->held);
    if (sequence_due(&peer->in))
        btl_peer_mark_busy(&peer->base);
}

/* ---- Unnumbered packets ---- */

/* A provider may reconnect without saying so, and packets may have been lost in between. So a PING
 * or a PONG counts only when all that was sent before it is here. */
static void accept_unnumbered(struct ofi *ofi, struct ofi_peer *peer,
                              const struct ofi_buffer *buffer)
{
    bool whole = !sequence_is_after(buffer->header.sequence, sequence_first_missing(&peer->in));
    if (buffer->header.kind == OFI_RESET) {
        btl_peer_fail(&peer->base, "it has given up on this rank");
    } else if (buffer->header.kind == OFI_PONG && whole) {
        peer->suspected = false;
    } else if (buffer->header.kind == OFI_PING) {
        const char *fault = ofi_set_address(ofi, peer, buffer->payload, payload_bytes(buffer));
        if (fault)
            btl_peer_fail(&peer->base, "%s", fault);
        else if (whole)
            ofi_send_control(ofi, peer, OFI_PONG);
    }
}

/* ---- Checks ---- */

/* Null for a packet from outside the job, or from a peer that no longer counts. */
static struct ofi_peer *sender_of(struct ofi *ofi, const struct ofi_buffer *buffer)
{
    const struct ofi_header *header = &buffer->header;
    if (buffer->bytes < sizeof *header || buffer->bytes > ofi->packet_bytes ||
        header->secret != ofi->secret || header->source >= ofi->btl.host->exchange->size)
        return NULL;
    /* Without memory the packet is lost, and both ends notice the gap. */
    struct ofi_peer *peer = ofi_find_peer(ofi, header->source);
    return peer && peer->state == OFI_ALIVE ? peer : NULL;
}

static const char *fault_of(struct ofi_peer *peer, const struct ofi_buffer *buffer)
{
    const struct ofi_header *header = &buffer->header;
    if (header->kind > OFI_RESET)
        return "a packet of no known kind";
    if (header->kind != OFI_DATA && header->kind != OFI_PING && payload_bytes(buffer))
        return "a packet of the wrong length";
    if (sequence_is_after(header->taken, peer->out.next))
        return "an acknowledgement of packets that were never sent";
    if (header->kind <= OFI_BYE && !sequence_place(&peer->in, header->sequence, OFI_WINDOW))
        return "a packet twice, or outside the window";
    return NULL;
}

void ofi_accept(struct ofi *ofi, struct ofi_buffer *buffer)
{
    struct ofi_peer *peer = sender_of(ofi, buffer);
    const char *fault = peer ? fault_of(peer, buffer) : NULL;
    if (fault)
        btl_peer_fail(&peer->base, "it sent %s", fault);
    if (!peer || fault) {
        ofi_release_buffer(ofi, buffer);
        return;
    }
    if (sequence_acknowledge(&peer->out, buffer->header.taken))
        peer->suspected = false;
    if (buffer->header.kind <= OFI_BYE) {
        accept_numbered(ofi, peer, buffer);
    } else {
        accept_unnumbered(ofi, peer, buffer);
        ofi_release_buffer(ofi, buffer);
    }
}
