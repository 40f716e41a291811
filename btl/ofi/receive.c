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

/* For counts that wrap around. */
static bool is_after(uint32_t one, uint32_t other)
{
    return (int32_t)(one - other) > 0;
}

/* ---- Numbered packets ---- */

/* Offers the peer's next packet. False if the engine refuses it. */
static bool take(struct ofi *ofi, struct ofi_peer *peer, const struct ofi_buffer *buffer)
{
    struct btl_host *host = ofi->btl.host;
    bool is_bye = buffer->header.kind == OFI_BYE;
    if (!is_bye && !ofi->closing &&
        host->deliver(host, peer->process, buffer->payload, payload_bytes(buffer)) == BTL_REFUSED)
        return false;
    peer->taken++;
    if (is_bye)
        *peer->reason = '\0'; /* a send may have failed since, as it has closed */
    if (peer->state != OFI_ALIVE)
        return true;
    if (is_bye) {
        peer->state = OFI_DEPARTED;
        peer->suspected = false;
    }
    if (is_bye ? !peer->said_bye : peer->taken - peer->announced >= OFI_WINDOW / 2)
        ofi_signal(ofi, peer, OFI_ACK);
    return true;
}

/* A copy takes only what the packet needs, and no pinned memory. Without one, the buffer stays. */
static struct ofi_buffer *shrink(struct ofi *ofi, struct ofi_buffer *buffer)
{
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
    uint32_t before = peer->taken;
    while (peer->taken != peer->arrived) {
        struct ofi_buffer **slot = &peer->held[peer->taken % OFI_WINDOW];
        if (!take(ofi, peer, *slot))
            break;
        ofi_release_buffer(ofi, *slot);
        *slot = NULL;
    }
    return peer->taken != before;
}

void ofi_drop_held(struct ofi *ofi, struct ofi_peer *peer)
{
    for (size_t i = 0; i < OFI_WINDOW; i++)
        if (peer->held[i])
            ofi_release_buffer(ofi, peer->held[i]);
    memset(peer->held, 0, sizeof peer->held);
    peer->arrived = peer->taken;
}

static void accept_numbered(struct ofi *ofi, struct ofi_peer *peer, struct ofi_buffer *buffer,
                            bool may_deliver)
{
    uint32_t sequence = buffer->header.sequence;
    if (sequence == peer->arrived)
        peer->suspected = false;
    if (may_deliver && sequence == peer->taken && take(ofi, peer, buffer)) {
        ofi_release_buffer(ofi, buffer);
        peer->arrived = peer->taken;
    } else {
        peer->held[sequence % OFI_WINDOW] = shrink(ofi, buffer);
    }
    while (peer->arrived - peer->taken < OFI_WINDOW && peer->held[peer->arrived % OFI_WINDOW])
        peer->arrived++;
    if (peer->arrived != peer->taken)
        ofi_enlist(&ofi->ready, &peer->in_ready);
}

/* ---- The others ---- */

/* A provider may reconnect in silence, and packets may have been lost in between. So a PING or a
 * PONG counts only when all that was sent before it is here. */
static void accept_unnumbered(struct ofi *ofi, struct ofi_peer *peer,
                              const struct ofi_buffer *buffer)
{
    bool whole = !is_after(buffer->header.sequence, peer->arrived);
    if (buffer->header.kind == OFI_RESET) {
        ofi_give_up(ofi, peer, "it has given up on this rank");
    } else if (buffer->header.kind == OFI_PONG && whole) {
        peer->suspected = false;
    } else if (buffer->header.kind == OFI_PING) {
        const char *fault = ofi_introduce(ofi, peer, buffer->payload, payload_bytes(buffer));
        if (fault)
            ofi_give_up(ofi, peer, "%s", fault);
        else if (whole)
            ofi_signal(ofi, peer, OFI_PONG);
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
    /* Without memory the packet is lost, and the gap tells both ends. */
    struct ofi_peer *peer = ofi_find_peer(ofi, header->source);
    return peer && peer->state == OFI_ALIVE ? peer : NULL;
}

static const char *fault_of(const struct ofi_peer *peer, const struct ofi_buffer *buffer)
{
    const struct ofi_header *header = &buffer->header;
    if (header->kind > OFI_RESET)
        return "a packet of no known kind";
    if (header->kind != OFI_DATA && header->kind != OFI_PING && payload_bytes(buffer))
        return "a packet of the wrong length";
    if (is_after(header->taken, peer->sent))
        return "an acknowledgement of packets that were never sent";
    if (header->kind <= OFI_BYE &&
        (header->sequence - peer->taken >= OFI_WINDOW || peer->held[header->sequence % OFI_WINDOW]))
        return "a packet twice, or outside the window";
    return NULL;
}

void ofi_accept(struct ofi *ofi, struct ofi_buffer *buffer, bool may_deliver)
{
    struct ofi_peer *peer = sender_of(ofi, buffer);
    const char *fault = peer ? fault_of(peer, buffer) : NULL;
    if (fault)
        ofi_give_up(ofi, peer, "it sent %s", fault);
    if (!peer || fault) {
        ofi_release_buffer(ofi, buffer);
        return;
    }
    /* An overtaken packet brings an older count. */
    uint32_t news = buffer->header.taken - peer->acknowledged;
    if (news > 0 && news <= peer->sent - peer->acknowledged) {
        peer->acknowledged += news;
        peer->suspected = false;
    }
    if (buffer->header.kind <= OFI_BYE) {
        accept_numbered(ofi, peer, buffer, may_deliver);
    } else {
        accept_unnumbered(ofi, peer, buffer);
        ofi_release_buffer(ofi, buffer);
    }
}
