/* The requests that are under way, and how a send ends. */
#include "bml/failure.h"
#include "pml/base/engine.h"

void pml_submit_send(struct pml_request *send, struct pml_envelope envelope,
                     enum bml_outcome (*run)(struct bml_work *work))
{
    send->stage = PML_QUEUED;
    send->send.envelope = envelope;
    send->send.protocol = NULL;
    send->send.work.run = run;
    pml_activate(send);
    if (!(send->mode & PML_CHUNK))
        PML_EVENT(pml_of(send->peer->bml), send_started, send);
    bml_submit(send->peer, &send->send.work);
}

bool pml_name_send(struct pml_request *send)
{
    if (!send->send.id)
        send->send.id = ids_add(&pml_of(send->peer->bml)->sends, send);
    return send->send.id;
}

struct pml_request *pml_find_send(struct bml_peer *peer, uint64_t id, enum pml_answer answer)
{
    struct pml_request *send = ids_find(&pml_of(peer->bml)->sends, id);
    return send && send->peer == peer && send->awaited & answer && send->stage != PML_QUEUED ? send
                                                                                             : NULL;
}

void pml_settle_send(struct pml_request *send)
{
    if (send->stage != PML_SENT || send->awaited)
        return;
    if (send->send.id)
        ids_release(&pml_of(send->peer->bml)->sends, send->send.id);
    send->send.id = 0;
    pml_complete_active(send);
}

void pml_abort_send(struct pml_request *send)
{
    send->awaited = 0;
    if (send->stage != PML_SENT && send->send.protocol) {
        send->send.protocol->abort_send(send);
        return;
    }
    send->stage = PML_SENT;
    pml_settle_send(send);
}

void pml_fail_send(struct pml_request *send, enum tern_status status)
{
    send->result.status = status;
    pml_abort_send(send);
}

/* ---- As a client of the BML ---- */

static enum tern_status open_requests(struct bml *bml)
{
    list_init(&pml_of(bml)->active);
    list_init(&pml_of(bml)->callbacks);
    list_init(&pml_of(bml)->anywhere);
    pml_of(bml)->long_receive = SIZE_MAX;
    return TERN_OK;
}

static void close_requests(struct bml *bml)
{
    ids_destroy(&pml_of(bml)->sends);
}

static bool has_active(struct bml *bml)
{
    return !list_is_empty(&pml_of(bml)->active);
}

static void watch_peers(struct bml *bml)
{
    LIST_EACH (struct pml_request, request, &pml_of(bml)->active, link)
        bml_watch(request->peer);
}

/* Sends that are still in the queue fail when their turn comes. */
static void fail_sends(struct bml_peer *peer)
{
    LIST_EACH (struct pml_request, request, &pml_of(peer->bml)->active, link)
        if (request->peer == peer && request->stage >= PML_RENDEZVOUS)
            pml_fail_send(request, peer->status);
}

const struct bml_client pml_requests_client = {.open = open_requests,
                                               .close = close_requests,
                                               .run_deferred = pml_run_callback,
                                               .run_in_background = pml_run_callback_in_background,
                                               .holds_buffers = has_active,
                                               .check_liveness = watch_peers,
                                               .failed = fail_sends};
