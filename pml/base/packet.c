#include "pml/base/packet.h"

#include <stdio.h>

/* Enough fragments that filling and draining the pipeline is a small part of the time. */
enum { FRAGMENTS_PER_MESSAGE = 8 };

/* Between two cores, nothing else adds to the time of one fragment and the cost of each. Their sum
 * is least for about the geometric mean of the message and the least fragment. */
static size_t balanced(size_t bytes, size_t least)
{
    size_t wanted = least;
    for (size_t rest = bytes / 2; rest > least; rest /= 4)
        wanted *= 2;
    return wanted;
}

size_t pml_fragment_bytes(const struct bml_peer *peer, size_t bytes)
{
    const struct btl *btl = peer->endpoint->btl;
    size_t longest = size_max(btl->max_packet, btl->max_long_packet) - WIRE_DATA_AT;
    size_t wanted = btl->capabilities & BTL_IMMEDIATE
                        ? balanced(bytes, btl->min_fragment)
                        : size_round_up(bytes / FRAGMENTS_PER_MESSAGE + 1, btl->min_fragment);
    if (bytes)
        wanted = size_max(wanted, peer->endpoint->least_fragment);
    return size_min(wanted, longest);
}

NOINLINE void pml_send_head(struct bml_peer *peer, enum wire_kind kind)
{
    bml_send_control(peer, &(struct wire_head){.kind = kind}, sizeof(struct wire_head));
}

void pml_send_notice(struct bml_peer *peer, struct wire_notice notice)
{
    bml_send_control(peer, &notice, sizeof notice);
}

struct source {
    struct btl_source btl;
    const struct dt_buffer *data;
    size_t offset;
};

static bool pack(const struct btl_source *from, size_t offset, void *to, size_t bytes)
{
    const struct source *source = (const struct source *)from;
    return dt_pack_layout(source->data, source->offset + offset, to, bytes);
}

NOINLINE bool pml_pack_by_transport(struct btl_endpoint *endpoint, const struct dt_buffer *data,
                                    size_t offset, void *to, size_t bytes)
{
    struct source source = {
        {data->layout ? pack : NULL, address_add(data->base, (ptrdiff_t)offset)}, data, offset};
    return endpoint->btl->ops->fill(endpoint, &source.btl, to, bytes);
}

void pml_fail_on_device(struct pml_request *request)
{
    struct pml *engine = pml_of(request->peer->bml);
    request->result.status = TERN_DEVICE;
    snprintf(engine->device_fault, sizeof engine->device_fault, "%s", status_text());
}

void pml_fail_send_on_device(struct pml_request *send, uint64_t receive_id, struct span range)
{
    struct {
        struct wire_range range;
        char text[BTL_PACKET_MIN - sizeof(struct wire_range)];
    } packet = {{{WIRE_FAULT, 0, 0}, 0, receive_id, range.begin, span_bytes(range)}, ""};
    snprintf(packet.text, sizeof packet.text, "%.*s", (int)sizeof packet.text - 1, status_text());
    pml_fail_on_device(send);
    bml_send_control(send->peer, &packet, sizeof packet);
}
