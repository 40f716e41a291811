/* Moving a request's data into packets and out of them, for any protocol. */
#ifndef TERN_PML_BASE_PACKET_H
#define TERN_PML_BASE_PACKET_H

#include "datatype/view.h"
#include "pml/base/engine.h"
#include "pml/base/wire.h"

/* The payload of each packet when a message of that length is streamed. */
size_t pml_fragment_bytes(const struct bml_peer *peer, size_t bytes);

/* As much of that payload as the endpoint's next packet can be sure to carry. */
static inline size_t pml_fit_fragment(const struct btl_endpoint *endpoint, size_t bytes)
{
    return size_min(bytes,
                    size_max(endpoint->btl->max_packet, endpoint->long_packet) - WIRE_DATA_AT);
}

/* Sends a control packet. */
void pml_send_head(struct bml_peer *peer, enum wire_kind kind);
void pml_send_notice(struct bml_peer *peer, struct wire_notice notice);

bool pml_pack_by_transport(struct btl_endpoint *endpoint, const struct dt_buffer *data,
                           size_t offset, void *to, size_t bytes);

static inline bool pml_suits_stream_copy(const struct bml_peer *peer, const struct dt_buffer *data,
                                         size_t bytes)
{
    return bytes >= BTL_STREAM_MIN && bytes < BTL_FILL_MIN && !data->layout &&
           peer->endpoint->btl->stream_copy;
}

/* Packs a range of a buffer into space reserved for the peer. It fails only for a GPU's buffer. */
static inline bool pml_pack(const struct bml_peer *peer, const struct dt_buffer *data,
                            size_t offset, void *to, size_t bytes)
{
    return bytes >= BTL_FILL_MIN && peer->endpoint->btl->ops->fill && !dt_is_on_device(data)
               ? pml_pack_by_transport(peer->endpoint, data, offset, to, bytes)
               : dt_pack(data, offset, to, bytes);
}

/* Gives a request TERN_DEVICE, with the calling thread's error message. */
COLD void pml_fail_on_device(struct pml_request *request);

/* The same for a send, and tells the receiver why. With an id, it then counts the range as moved.
 */
COLD void pml_fail_send_on_device(struct pml_request *send, uint64_t receive_id, struct span range);

static ALWAYS_INLINE void pml_unpack(struct pml_request *receive, size_t offset, const void *from,
                                     size_t bytes)
{
    if (UNLIKELY(!dt_unpack(&receive->data, offset, from, bytes)))
        pml_fail_on_device(receive);
}

#endif
