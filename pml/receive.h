/* Where packets come in, and where a message meets its receive. */
#ifndef TERN_PML_RECEIVE_H
#define TERN_PML_RECEIVE_H

#include "pml/staging/staging.h"
#include "pml/unexpected.h"

enum btl_verdict pml_deliver(struct btl_host *host, uint32_t process, const void *packet,
                             size_t bytes);
enum btl_verdict pml_deliver_observed(struct btl_host *host, uint32_t process, const void *packet,
                                      size_t bytes);

/* The engine's `take_unexpected`: gives a receive the message that waits for it, if one does. */
bool receive_take(struct pml *engine, struct pml_request *request, struct match_label pattern);
bool receive_take_observed(struct pml *engine, struct pml_request *request,
                           struct match_label pattern);

/* The oldest message that fits and has not been cancelled, left in its queue; or null. If
 * `redeem`, it can no longer be cancelled. */
struct pml_message *receive_find_message(struct pml *engine, struct match_label pattern,
                                         bool redeem);

static ALWAYS_INLINE void receive_note_match(struct pml_request *request,
                                             const struct pml_arrival *arrival,
                                             struct match_label label, enum tern_status status)
{
    request->stage = PML_RECEIVING;
    request->peer = arrival->peer;
    request->result =
        (struct pml_result){arrival->bytes, label.source, (int32_t)label.tag, status, false};
}

static ALWAYS_INLINE void receive_unpack(struct pml_request *request, size_t offset,
                                         const void *from, size_t bytes)
{
    if (UNLIKELY(!dt_unpack(&request->data, offset, from, bytes)))
        staging_fail(request);
}

/* Gives a message, of which `present` bytes are at `payload`, to a receive that is in no queue.
 * This is the one place where the length is clamped to the buffer. True if the receive is done. */
static ALWAYS_INLINE bool receive_accept(struct pml *engine, struct pml_request *request,
                                         const struct pml_arrival *arrival,
                                         struct match_label label, const void *payload,
                                         size_t present, bool observed)
{
    struct pml_peer *peer = arrival->peer;
    size_t room = request->data.bytes;
    receive_note_match(request, arrival, label, arrival->bytes > room ? TERN_TRUNCATED : TERN_OK);
    OBSERVE(observed, observer_match(request, arrival, label, present));
    if (arrival->transfer) {
        transfer_start(arrival->transfer, request, size_min(arrival->bytes, room));
        return false;
    }
    if (arrival->send_id)
        unexpected_acknowledge(peer, arrival->send_id);
    receive_unpack(request, 0, payload, size_min(present, room));
    if (UNLIKELY(present < arrival->bytes)) {
        if (peer->usable) {
            peer->inflow.request = request;
            return false;
        }
        request->result.status = peer->status;
    }
    pml_complete_as(engine, request, observed);
    return true;
}

#endif
