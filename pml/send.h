/* The life of a send request, for the engine's other parts. */
#ifndef TERN_PML_SEND_H
#define TERN_PML_SEND_H

#include "datatype/view.h"
#include "pml/engine.h"

enum pml_answer { AWAITS_DONE = 1, AWAITS_CANCEL_ANSWER = 2, AWAITS_CHUNKS = 4 };

/* Packs a range of a buffer into the memory of a transport to the peer. */
static inline bool send_pack_for(struct pml_peer *peer, const struct dt_buffer *data, size_t offset,
                                 void *to, size_t bytes)
{
    struct filling *filling = data->layout ? &peer->packing : &peer->copying;
    return bytes >= FILLING_LEAST_BYTES && filling->ways != 1U << FILL_PLAIN &&
                   !dt_is_on_device(data)
               ? filling_pack(filling, data, offset, to, bytes)
               : dt_pack(data, offset, to, bytes);
}

static inline bool send_pack(const struct pml_request *send, size_t offset, void *to, size_t bytes)
{
    return send_pack_for(send->peer, &send->data, offset, to, bytes);
}

/* Announces a chunk, whose request has its peer, data and result. */
void send_chunk(struct pml_request *request, struct match_label label);

/* Completes the send if it has nothing queued or in flight, and awaits no answer. */
void send_settle(struct pml_request *request);

/* Ends a send that is in no queue with an error, once its puts have ended. */
COLD void send_fail(struct pml_request *request, enum tern_status status);

/* The peer's send that has this id and awaits `answer`; or null. */
static inline struct pml_request *send_find(const struct pml_peer *peer, uint64_t id,
                                            enum pml_answer answer)
{
    struct pml_request *request = ids_find(&peer->engine->sends, id);
    return request && request->peer == peer && request->awaited & answer &&
                   request->stage != PML_QUEUED
               ? request
               : NULL;
}

/* The send that a piece of queued work belongs to; null for other work. */
struct pml_request *send_of_work(struct bml_work *work);

enum btl_verdict send_on_done(struct pml_peer *peer, const struct wire_notice *notice);

#endif
