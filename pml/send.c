/* Starting a send: the fast path, or the peer's queue and then a protocol. */
#include "bml/progress.h"
#include "pml/base/bounce.h"
#include "pml/cancel/cancel.h"
#include "pml/collectives.h"
#include "pml/eager/eager.h"
#include "pml/pml.h"
#include "pml/rndv/rndv.h"

FLATTEN bool pml_send_now(struct pml *engine, uint32_t process, struct pml_envelope envelope,
                          const struct dt_buffer *data)
{
    pml_lock(engine);
    struct bml_peer *peer = bml_peer_at(&engine->bml, process);
    bool sent = eager_send_now(peer, envelope, data, 0);
    if (LIKELY(sent))
        eager_count_sent(peer, data->bytes);
    pml_unlock(engine);
    return sent;
}

/* A peer that has sent a farewell still reads, so a message that has begun is finished. */
static COLD bool can_never_arrive(const struct pml_request *send)
{
    return !bml_is_connected(send->peer) ||
           (send->stage == PML_QUEUED &&
            collectives_include(pml_of(send->peer->bml), send->send.envelope));
}

/* Programs do count on the buffering of short messages, but the collective algorithms don't. */
static bool needs_no_buffering(const struct pml_request *send)
{
    return send->mode & PML_SYNCHRONOUS ||
           collectives_include(pml_of(send->peer->bml), send->send.envelope);
}

/* A short message's copy from the GPU need not wait for its turn. */
static NOINLINE void start_reading_device(struct pml_request *send)
{
    if (send->stage == PML_QUEUED && !send->send.protocol && send->data.bytes &&
        bml_is_connected(send->peer) && eager_suits(send))
        bounce_start_send(send);
}

static NOINLINE enum bml_outcome run_device_send(struct pml_request *send)
{
    start_reading_device(send);
    if (bounce_holds_up(send))
        return BML_BLOCKED;
    if ((!send->send.protocol || send->send.protocol == &bounce_protocol) && eager_suits(send))
        return eager_send(send);
    bounce_end_send(send);
    return rndv_send(send);
}

/* The protocol is chosen only at the send's turn, as a THROTTLE may come while it is queued. */
static enum bml_outcome run_send(struct bml_work *work)
{
    struct pml_request *send = CONTAINER_OF(work, struct pml_request, send.work);
    if (UNLIKELY(send->peer->status != TERN_OK) && can_never_arrive(send)) {
        pml_fail_send(send, send->peer->status);
        return BML_FINISHED;
    }
    if (UNLIKELY(send->peer->bypass_is_paused) && !cancel_admits(send))
        return BML_BLOCKED;
    if (UNLIKELY(send->mode & PML_FAILURE))
        return rndv_send_failure(send);
    if (send->stage == PML_STREAMING)
        return eager_send(send);
    if (UNLIKELY(dt_is_on_device(&send->data)))
        return run_device_send(send);
    if (send->send.protocol || !eager_suits(send))
        return rndv_send(send);
    send->peer->bytes_in_turn += send->data.bytes;
    if (send->data.bytes <= send->peer->endpoint->btl->max_packet - WIRE_DATA_AT)
        return eager_send(send);
    enum rndv_buffering buffering = rndv_send_buffered(send);
    if (buffering != RNDV_UNSUITED)
        return buffering == RNDV_FULL ? BML_BLOCKED : BML_FINISHED;
    return needs_no_buffering(send) && rndv_beats_eager(send) ? rndv_send(send) : eager_send(send);
}

static NOINLINE void send_by_queue(struct pml *engine, struct pml_request *send, uint32_t process,
                                   struct pml_envelope envelope)
{
    struct bml_peer *peer = send->peer;
    if (UNLIKELY(!bml_is_connected(peer))) {
        peer = send->peer = bml_connect(&engine->bml, process);
        if (peer)
            bml_hurry_route(peer);
    }
    send->send.cancel_id = 0;
    if (UNLIKELY(!peer || !bml_accepts_work(peer))) {
        send->result.status = peer ? peer->status : TERN_NO_MEMORY;
        send->stage = PML_SENT;
        atomic_init(&send->done, true);
        return;
    }
    struct dt_buffer data = send->data;
    atomic_init(&send->done, false);
    send->mode |= engine->forced_mode;
    pml_submit_send(send, envelope, run_send);
    if (UNLIKELY(dt_is_on_device(&data)))
        start_reading_device(send);
    if (send->mode & PML_CANCELLABLE && send->stage != PML_SENT)
        pml_count_pending(engine, send);
    if (bml_is_connected(peer) && data.bytes <= eager_limit(peer, &data))
        eager_count_sent(peer, data.bytes);
}

FLATTEN void pml_send(struct pml *engine, struct pml_request *request, uint32_t process,
                      struct pml_envelope envelope, const struct dt_buffer *data, unsigned mode)
{
    pml_lock(engine);
    struct bml_peer *peer = bml_peer_at(&engine->bml, process);
    bool cancellable = mode & PML_CANCELLABLE;
    bool sent = !(mode & PML_SYNCHRONOUS) &&
                eager_send_now(peer, envelope, data, cancellable ? WIRE_CANCELLABLE : 0);
    request->result = (struct pml_result){0};
    request->mode = (uint8_t)mode;
    request->awaited = 0;
    request->callback = NULL;
    request->peer = peer;
    request->send.id = 0;
    if (LIKELY(sent)) {
        request->stage = PML_SENT;
        request->send.cancel_id = cancellable ? cancel_next_id(peer) : 0;
        atomic_init(&request->done, true);
        eager_count_sent(peer, data->bytes);
    } else {
        request->data = *data;
        send_by_queue(engine, request, process, envelope);
    }
    pml_unlock(engine);
}

void pml_send_failure(struct pml *engine, struct pml_request *request, uint32_t process,
                      struct pml_envelope envelope, uint32_t code)
{
    pml_lock(engine);
    *request = (struct pml_request){.mode = PML_FAILURE,
                                    .data = dt_contiguous(NULL, 0),
                                    .peer = bml_peer_at(&engine->bml, process),
                                    .send.failure = code};
    send_by_queue(engine, request, process, envelope);
    pml_unlock(engine);
}
