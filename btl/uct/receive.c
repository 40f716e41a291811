/* Incoming active messages. UCT promises no order and cannot be told to offer one again, so what
 * is early or refused is copied and held. */
#include "btl/uct/transport.h"
#include "opal/util/copy.h"

#include <stdlib.h>

struct arrival {
    uint32_t rank, sequence;
    const void *data;
    size_t bytes;
};

/* False if the message is not from a rank of this job. */
static inline bool unmask(const struct transport *transport, const void *message, size_t length,
                          struct arrival *arrival)
{
    uint64_t header;
    if (UNLIKELY(length < HEADER_BYTES))
        return false;
    memcpy(&header, message, HEADER_BYTES);
    header ^= transport->secret;
    *arrival = (struct arrival){(uint32_t)(header >> 32), (uint32_t)header,
                                address_add(message, HEADER_BYTES), length - HEADER_BYTES};
    return arrival->rank < transport->size;
}

static void hold(struct peer *peer, enum kind kind, const struct arrival *arrival)
{
    struct packet *packet;
    if (!sequence_place(&peer->in, arrival->sequence, SEQUENCE_WINDOW))
        btl_peer_fail(&peer->base, "it sent a packet out of sequence");
    else if ((packet = packet_make(peer, kind, arrival->sequence, arrival->data, arrival->bytes)))
        sequence_hold(&peer->in, &packet->item);
}

/* Null if the message is to be dropped. */
static struct peer *sender_of(struct transport *transport, const struct arrival *arrival)
{
    struct btl_host *host = transport->btl.host;
    if (!transport->peers.by_process[arrival->rank] && arrival->sequence < SEQUENCE_WINDOW &&
        peer_add(transport, arrival->rank) == TERN_NO_MEMORY && !transport->peers.closing)
        host->lost(host, arrival->rank, "out of memory for its first packet");
    struct peer *peer = transport->peers.by_process[arrival->rank];
    return peer && peer->stage <= STAGE_FAILED && !peer->was_reset ? peer : NULL;
}

static NOINLINE ucs_status_t on_any(struct transport *transport, enum kind kind,
                                    const void *message, size_t length)
{
    struct arrival arrival;
    struct peer *peer =
        unmask(transport, message, length, &arrival) ? sender_of(transport, &arrival) : NULL;
    if (!peer)
        return UCS_OK;
    if (arrival.bytes > transport->btl.max_packet)
        btl_peer_fail(&peer->base, "it sent a packet that is too long");
    else if (kind == KIND_RESET)
        btl_peer_fail(&peer->base, "it has given up on this rank");
    else
        hold(peer, kind, &arrival);
    return UCS_OK;
}

static ucs_status_t on_packet(void *argument, void *message, size_t length, unsigned flags)
{
    (void)flags;
    struct transport *transport = argument;
    struct arrival arrival;
    struct peer *peer = unmask(transport, message, length, &arrival)
                            ? transport->peers.by_process[arrival.rank]
                            : NULL;
    if (LIKELY(peer && peer->stage == STAGE_OPEN && arrival.sequence == peer->in.next &&
               !peer->in.held_count && arrival.bytes <= transport->btl.max_packet)) {
        if ((uintptr_t)arrival.data % sizeof(uint64_t)) {
            copy_bytes(transport->incoming, arrival.data, arrival.bytes);
            arrival.data = transport->incoming;
        }
        if (LIKELY(btl_peer_deliver(&peer->base, arrival.data, arrival.bytes))) {
            sequence_advance(&peer->in, false);
            return UCS_OK;
        }
    }
    return on_any(transport, KIND_PACKET, message, length);
}

/* UCT does not tell a handler the id that it was called for. */
#define HANDLER(name, kind)                                                                        \
    static ucs_status_t name(void *transport, void *message, size_t length, unsigned flags)        \
    {                                                                                              \
        (void)flags;                                                                               \
        return on_any(transport, kind, message, length);                                           \
    }
HANDLER(on_offer, KIND_OFFER)
HANDLER(on_ready, KIND_READY)
HANDLER(on_goodbye, KIND_GOODBYE)
HANDLER(on_reset, KIND_RESET)

const uct_am_callback_t receive_handlers[KINDS] = {[KIND_PACKET] = on_packet,
                                                   [KIND_OFFER] = on_offer,
                                                   [KIND_READY] = on_ready,
                                                   [KIND_GOODBYE] = on_goodbye,
                                                   [KIND_RESET] = on_reset};

bool receive_held(struct peer *peer)
{
    bool moved = false;
    for (struct sequence_item *due; !peer->was_reset && (due = sequence_due(&peer->in));
         moved = true) {
        struct packet *packet = CONTAINER_OF(due, struct packet, item);
        if (packet->kind != KIND_PACKET) {
            peer_on_control(peer, packet);
        } else if (!btl_peer_deliver(&peer->base, packet->data, packet->bytes)) {
            peer->transport->holds_too_much |= peer->in.held_count >= HELD_MAX;
            btl_peer_mark_busy(&peer->base);
            break;
        }
        sequence_advance(&peer->in, true);
        free(packet);
    }
    return moved;
}
