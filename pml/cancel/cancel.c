/* Cancel ids, and the packets that cancel a send. */
#include "bml/background.h"
#include "bml/failure.h"
#include "opal/sys/barrier.h"
#include "pml/base/packet.h"
#include "pml/cancel/state.h"

/* ---- At the sender ---- */

uint64_t cancel_next_id(struct bml_peer *peer)
{
    struct cancel_peer *state = cancel_peer_of(peer);
    uint64_t id = ++state->sent;
    if (UNLIKELY(id == state->pause_at))
        bml_pause_bypass(peer);
    return id;
}

static void stop(struct pml_request *send)
{
    if (send->stage == PML_QUEUED || send->stage == PML_STREAMING)
        bml_withdraw(&send->send.work);
    send->result.cancelled = true;
    pml_abort_send(send);
}

/* Makes a send that is done pending again. */
static void reopen(struct pml_request *send)
{
    if (!pml_is_done(send))
        return;
    if (send->callback)
        list_remove(&send->link);
    pml_activate(send);
    atomic_store_explicit(&send->done, false, memory_order_relaxed);
}

bool cancel_send(struct pml_request *send, bool by_asking)
{
    struct bml_peer *peer = send->peer;
    struct wire_notice notice = {.head.kind = WIRE_CANCELLED, .cancel_id = send->send.cancel_id};
    if (send->stage == PML_QUEUED && !by_asking) {
        stop(send);
        return true;
    }
    if (!notice.cancel_id || !bml_is_connected(peer))
        return false;
    send->send.cancel_id = 0; /* a second attempt would find nothing new */

    enum slot_outcome outcome = by_asking ? SLOT_UNDECIDED : slot_cancel(peer, notice.cancel_id);
    if (outcome == SLOT_TOO_LATE || (outcome == SLOT_UNDECIDED && !pml_name_send(send)))
        return false;
    reopen(send);
    if (outcome == SLOT_CANCELLED) {
        pml_send_notice(peer, notice);
        stop(send);
    } else {
        send->awaited |= PML_AWAITS_CANCEL_REPLY;
        notice.head.kind = WIRE_CANCEL_REQUEST;
        notice.send_id = send->send.id;
        bml_queue_control(peer, &notice, sizeof notice);
        bml_summon(peer);
    }
    return true;
}

bool cancel_active_sends(struct pml *engine, bool (*picks)(const struct pml_request *))
{
    bool found = false;
    LIST_EACH (struct pml_request, send, &engine->active, link)
        if (send->stage >= PML_QUEUED && send->mode & PML_CANCELLABLE && (!picks || picks(send))) {
            cancel_send(send, true);
            found = true;
        }
    return found;
}

static enum btl_verdict on_reply(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_notice *reply = packet;
    struct pml_request *send = pml_find_send(peer, reply->send_id, PML_AWAITS_CANCEL_REPLY);
    if (!send)
        return bml_reject(peer, "an answer to no cancellation");
    send->awaited &= ~PML_AWAITS_CANCEL_REPLY;
    bml_end_summons(peer);
    if (reply->head.kind == WIRE_CANCEL_GRANTED)
        stop(send);
    else
        pml_settle_send(send);
    return BTL_TAKEN;
}

/* ---- At the receiver ---- */

void cancel_set_withdraw(struct pml *engine, bool (*withdraw)(struct bml_peer *, uint64_t id))
{
    cancel_of(&engine->bml)->withdraw = withdraw;
}

uint64_t cancel_id_of_arrival(const struct bml_peer *peer, uint8_t flags)
{
    return flags & WIRE_CANCELLABLE ? cancel_peer_of(peer)->received + 1 : 0;
}

void cancel_count_arrival(struct bml_peer *peer, uint64_t id)
{
    if (id)
        cancel_peer_of(peer)->received = id;
}

static enum btl_verdict on_cancel(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    const struct wire_notice *notice = packet;
    if (notice->cancel_id == 0 || notice->cancel_id > cancel_peer_of(peer)->received)
        return bml_reject(peer, "a cancellation of no message");
    enum wire_kind reply =
        slot_withdraw(peer, notice->cancel_id) ? WIRE_CANCEL_GRANTED : WIRE_CANCEL_TOO_LATE;
    if (notice->head.kind == WIRE_CANCEL_REQUEST)
        pml_send_notice(peer, (struct wire_notice){.head.kind = reply, .send_id = notice->send_id});
    return BTL_TAKEN;
}

/* ---- As a client of the BML ---- */

static enum tern_status open_cancel(struct bml *bml)
{
    cancel_of(bml)->joined_barriers = bml->host.exchange->local_count > 1 && barrier_join();
    return TERN_OK;
}

static const struct bml_handler handlers[] = {
    {WIRE_CANCELLED, sizeof(struct wire_notice), on_cancel},
    {WIRE_CANCEL_REQUEST, sizeof(struct wire_notice), on_cancel},
    {WIRE_CANCEL_GRANTED, sizeof(struct wire_notice), on_reply},
    {WIRE_CANCEL_TOO_LATE, sizeof(struct wire_notice), on_reply},
    {WIRE_REUSE_NOTICE, sizeof(struct wire_head), reuse_on_notice},
    {WIRE_REUSE_ALLOWED, sizeof(struct wire_head), reuse_on_allowed},
};

const struct bml_client cancel_client = {.state_bytes = sizeof(struct cancel),
                                         .peer_bytes = sizeof(struct cancel_peer),
                                         .handlers = handlers,
                                         .handler_count = LENGTH_OF(handlers),
                                         .open = open_cancel,
                                         .connected = reuse_on_connected};
