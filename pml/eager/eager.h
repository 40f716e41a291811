/* The eager protocol: a message's data follows its envelope at once, whether or not the receive is
 * posted. One that is longer than a fragment is streamed in several packets. */
#ifndef TERN_PML_EAGER_EAGER_H
#define TERN_PML_EAGER_EAGER_H

#include "pml/base/engine.h"

extern const struct bml_client eager_client;

/* The fast path: writes a short message straight into the transport, with no request. `flags` are
 * those of the packet. False, having done nothing, if the peer's bypass limit forbids it, there
 * is no room, or the data is on a GPU. */
bool eager_send_now(struct bml_peer *peer, struct pml_envelope envelope,
                    const struct dt_buffer *data, uint8_t flags);

/* After each message that was meant to go eagerly. Now and then this polls. */
void eager_count_sent(struct bml_peer *peer, size_t bytes);

/* The longest message that goes eagerly to the peer unless it has throttled us. */
size_t eager_limit(const struct bml_peer *peer, const struct dt_buffer *data);

/* For a send whose turn in the queue has come: whether it may go eagerly, and the work of that. */
bool eager_suits(const struct pml_request *send);
enum bml_outcome eager_send(struct pml_request *send);

/* Opens or closes the fast paths, after `subscriber` or `forced_mode` has changed. */
void eager_update_fast_paths(struct pml *engine);

#endif
