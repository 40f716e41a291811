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

static uint32_t distance_of(const struct peer *peer, const struct link *held)
{
    return CONTAINER_OF(held, struct parcel, link)->sequence - peer->next_in;
}

static void hold(struct peer *peer, enum kind kind, const struct arrival *arrival)
{
    uint32_t distance = arrival->sequence - peer->next_in;
    struct link *before = peer->held.previous;
    while (before != &peer->held && distance_of(peer, before) > distance)
        before = before->previous;
    if (distance >= SEQUENCE_WINDOW ||
        (before != &peer->held && distance_of(peer, before) == distance)) {
        peer_fail(peer, "it sent a packet out of sequence");
        return;
    }
    struct parcel *parcel =
        parcel_make(peer, kind, arrival->sequence, arrival->data, arrival->bytes);
    if (parcel) {
        list_append(before->next, &parcel->link);
        peer->held_count++;
    }
}

/* Null if the message is to be dropped. */
static struct peer *sender_of(struct transport *transport, const struct arrival *arrival)
{
    struct btl_host *host = transport->btl.host;
    if (!transport->peers[arrival->rank] && arrival->sequence < SEQUENCE_WINDOW &&
        peer_add(transport, arrival->rank) == TERN_NO_MEMORY && !transport->closing)
        host->lost(host, arrival->rank, "out of memory for its first packet");
    struct peer *peer = transport->peers[arrival->rank];
    return peer && peer->stage <= STAGE_FAILED && !peer->dismissed ? peer : NULL;
}

static bool is_taken(const struct peer *peer, const void *packet, size_t bytes)
{
    struct btl_host *host = peer->transport->btl.host;
    return peer->transport->closing ||
           host->deliver(host, peer->rank, packet, bytes) != BTL_REFUSED;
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
        peer_fail(peer, "it sent a packet that is too long");
    else if (kind == KIND_DISMISSAL)
        peer_fail(peer, "it has given up on this rank");
    else
        hold(peer, kind, &arrival);
    return UCS_OK;
}

static ucs_status_t on_packet(void *argument, void *message, size_t length, unsigned flags)
{
    (void)flags;
    struct transport *transport = argument;
    struct arrival arrival;
    struct peer *peer =
        unmask(transport, message, length, &arrival) ? transport->peers[arrival.rank] : NULL;
    if (LIKELY(peer && peer->stage == STAGE_OPEN && arrival.sequence == peer->next_in &&
               !peer->held_count && arrival.bytes <= transport->btl.max_packet)) {
        if ((uintptr_t)arrival.data % sizeof(uint64_t)) {
            copy_bytes(transport->incoming, arrival.data, arrival.bytes);
            arrival.data = transport->incoming;
        }
        if (LIKELY(is_taken(peer, arrival.data, arrival.bytes))) {
            peer->next_in++;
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
HANDLER(on_dismissal, KIND_DISMISSAL)

const uct_am_callback_t receive_handlers[KINDS] = {[KIND_PACKET] = on_packet,
                                                   [KIND_OFFER] = on_offer,
                                                   [KIND_READY] = on_ready,
                                                   [KIND_GOODBYE] = on_goodbye,
                                                   [KIND_DISMISSAL] = on_dismissal};

bool receive_held(struct peer *peer)
{
    bool moved = false;
    for (struct link *link = peer->held.next, *next;
         link != &peer->held && !peer->dismissed && distance_of(peer, link) == 0; link = next) {
        struct parcel *parcel = CONTAINER_OF(link, struct parcel, link);
        next = link->next;
        if (parcel->kind != KIND_PACKET) {
            peer_on_control(peer, parcel);
        } else if (!is_taken(peer, parcel->data, parcel->bytes)) {
            peer->transport->choked |= peer->held_count >= HELD_MAX;
            peer_mark_busy(peer);
            break;
        }
        list_remove(link);
        free(parcel);
        peer->held_count--;
        peer->next_in++;
        moved = true;
    }
    return moved;
}
