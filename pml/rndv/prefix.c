#include "pml/rndv/prefix.h"

/* Copying it takes about as long as a CTS does between distant cores. */
enum { PREFIX_BYTES = 64 << 10 };

void prefix_send(struct rndv_send *send)
{
    const struct dt_buffer *data = &send->request->data;
    struct bml_peer *peer = send->request->peer;
    struct btl_endpoint *endpoint = peer->endpoint;
    const struct rndv_peer *state = rndv_peer_of(peer);
    size_t fragment = pml_fragment_bytes(peer, data->bytes);
    if (!state->wants_prefix || state->is_serving || send->is_mapped || data->layout ||
        data->bytes <= PREFIX_BYTES || pml_fit_fragment(endpoint, fragment) < fragment ||
        pml_of(peer->bml)->subscriber)
        return;
    while (send->prefix_bytes < PREFIX_BYTES) {
        size_t at = send->prefix_bytes,
               bytes = pml_fit_fragment(endpoint, size_min(fragment, PREFIX_BYTES - at));
        struct wire_data *packet = endpoint->reserve(endpoint, sizeof *packet + bytes, BTL_ORDERED);
        if (!packet)
            return;
        pml_pack(peer, data, at, packet + 1, bytes);
        *packet = (struct wire_data){.range = {{WIRE_PREFIX, 0, 0}, 0, 0, at, bytes}};
        endpoint->commit(endpoint, sizeof *packet + bytes);
        send->prefix_bytes += bytes;
    }
}

size_t prefix_on_cts(const struct rndv_send *send, const struct wire_cts *cts)
{
    rndv_peer_of(send->request->peer)->wants_prefix = cts->takes_prefix;
    return cts->takes_prefix ? send->prefix_bytes : 0;
}
