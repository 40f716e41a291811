/* The protocols in which the sender moves the data, each range at the receiver's CTS: pipelined
 * put, put to mapped memory, and copy. */
#include "pml/rndv/receive.h"

struct packet {
    struct wire_cts cts;
    union {
        char iovec[BML_REMOTE_MAX_BYTES];
        struct bml_mapped mapped;
    } remote;
};

static void send_packet(const struct rndv_receive *receive, struct packet *packet,
                        size_t remote_bytes)
{
    packet->cts.range.receive_id = receive->id;
    packet->cts.send_id = receive->send_id;
    packet->cts.takes_prefix = receive->takes_prefix;
    bml_send_control(receive->peer, packet, sizeof packet->cts + remote_bytes);
}

void rndv_send_cts(const struct rndv_receive *receive, struct wire_cts cts,
                   const struct bml_iovec *local, const struct btl_region *region)
{
    struct packet packet;
    packet.cts = cts;
    if (region) {
        packet.cts.range.head.key_bytes = (uint16_t)region->key_bytes;
        bml_remote_write(packet.remote.iovec, local, region);
    }
    send_packet(receive, &packet, region ? bml_remote_bytes(local, region) : 0);
}

/* If the buffer can no longer be described, this asks for a copy. */
void rndv_send_mapped_cts(const struct rndv_receive *receive, struct wire_cts cts)
{
    struct packet packet;
    packet.cts = cts;
    packet.cts.range.head.key_bytes = BML_MAPPED_KEY;
    send_packet(receive, &packet,
                bml_describe_mapped(&packet.remote.mapped, receive->peer, &receive->request->data,
                                    BTL_OFFERED));
}

static struct wire_cts cts_for(struct rndv_receive *receive, struct span range, uint32_t rail)
{
    rndv_mark_requested(receive, span_bytes(range));
    return (struct wire_cts){.range = {{WIRE_CTS, 0, 0}, rail, 0, range.begin, span_bytes(range)}};
}

static bool request_mapped_puts(struct rndv_receive *receive)
{
    while (receive->unrequested.count)
        rndv_send_mapped_cts(receive, cts_for(receive, spans_first(&receive->unrequested), 0));
    return true;
}

/* Registers and offers piece after piece, while earlier ones are on their way. */
static bool request_puts(struct rndv_receive *receive)
{
    struct bml_flight flight;
    struct span range;
    while (receive->unrequested.count && piece_plan(receive, &flight, &range)) {
        if (spans_cover(&receive->arrived, range)) { /* in a prefix, so no put would come */
            rndv_mark_requested(receive, span_bytes(range));
            continue;
        }
        struct bml_iovec local;
        rndv_iovec_for_packet(&local, receive->peer, &receive->request->data, range);
        const struct piece *piece = piece_add(receive, range, &local, &flight);
        if (!piece)
            return false;
        rndv_send_cts(receive, cts_for(receive, piece->range, flight.index), &local, piece->region);
    }
    return true;
}

/* Within a host, the transport's buffers bound what is on its way, so one CTS asks for all. A
 * network may have rails, or gain some meanwhile. */
static bool request_copies(struct rndv_receive *receive)
{
    bool in_pieces = receive->peer->endpoint->btl->component->scope == BTL_NETWORK;
    while (receive->unrequested.count) {
        struct bml_flight flight = {0};
        struct span range = spans_first(&receive->unrequested);
        if (in_pieces && !piece_plan(receive, &flight, &range))
            break;
        if (in_pieces) /* without memory, the piece just goes uncounted */
            piece_add(receive, range, NULL, &flight);
        rndv_send_cts(receive, cts_for(receive, range, flight.index), NULL, NULL);
    }
    return true;
}

const struct rndv_protocol rndv_put = {"pipelined put", PML_PUT, request_puts, NULL};
const struct rndv_protocol rndv_mapped_put = {"put to mapped memory", PML_PUT, request_mapped_puts,
                                              NULL};
const struct rndv_protocol rndv_copy = {"copy", PML_COPY, request_copies, NULL};
