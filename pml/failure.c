#include "pml/failure.h"

#include "opal/util/output.h"
#include "pml/gate.h"
#include "pml/patrol.h"
#include "pml/send.h"
#include "pml/transfer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* True once no get or put is under way with a buffer that the peer has been shown. */
static bool close_gates(const struct pml_peer *peer)
{
    const struct pml *engine = peer->engine;
    const struct btl_endpoint *endpoint = peer->route.endpoint;
    bool is_quiet = true;
    for (uint32_t i = 0; i < engine->sends.capacity; i++) {
        const struct pml_request *send = engine->sends.slots[i].item;
        if (send && send->peer == peer && send->stage == PML_SENT)
            is_quiet &= gate_close(&endpoint->outgoing);
    }
    for (uint32_t i = 0; i < engine->transfers.capacity; i++) {
        const struct pml_transfer *transfer = engine->transfers.slots[i].item;
        if (transfer && transfer->peer == peer)
            is_quiet &= gate_close(&endpoint->incoming);
    }
    return is_quiet;
}

/* What is under way is failed from the queue, as the caller may be in the middle of using it. */
static enum bml_outcome run_clean_up(struct bml_work *work)
{
    struct pml_peer *peer = CONTAINER_OF(work, struct pml_peer, clean_up);
    struct pml *engine = peer->engine;
    struct btl_endpoint *endpoint = peer->route.endpoint;
    if (!close_gates(peer) && !peer->is_gone)
        return BML_BLOCKED;
    if (endpoint->btl->ops->abandon)
        endpoint->btl->ops->abandon(endpoint);
    peer->is_abandoned = true;
    if (peer->inflow.request) {
        peer->inflow.request->result.status = peer->status;
        pml_complete(engine, peer->inflow.request);
    }
    peer->inflow = (struct pml_inflow){0};

    for (uint32_t i = 0; i < engine->sends.capacity; i++) {
        struct pml_request *request = engine->sends.slots[i].item;
        if (request && request->peer == peer && request->stage == PML_SENT)
            send_fail(request, peer->status);
    }
    for (uint32_t i = 0; i < engine->transfers.capacity; i++) {
        struct pml_transfer *transfer = engine->transfers.slots[i].item;
        if (transfer && transfer->peer == peer && transfer->request)
            transfer_settle(transfer);
    }
    patrol_sweep(engine);
    return BML_FINISHED;
}

/* False if it had failed before. */
static PRINTF_LIKE(3, 4) bool give_up(struct pml_peer *peer, enum tern_status status,
                                      const char *format, ...)
{
    if (!peer->usable)
        return false;
    char reason[sizeof peer->failure - sizeof(struct bml_name) - sizeof "gave up on : "];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    snprintf(peer->failure, sizeof peer->failure, "%s %s: %s",
             status == TERN_NO_MEMORY ? "gave up on" : "lost",
             bml_name_of(&peer->engine->bml, peer->process).text, reason);

    peer->status = status;
    peer->usable = false;
    peer->engine->losses++;
    pml_update_bypass(peer);
    peer->clean_up.run = run_clean_up;
    bml_enqueue(&peer->engine->bml, &peer->route, &peer->clean_up);
    return true;
}

static void tell_user(const struct pml_peer *peer)
{
    output_warning(peer->engine->host.exchange->rank, "%s", peer->failure);
}

/* An orderly end is no news. Nor is any end once this rank is leaving, as a peer may have gone
 * before a connection to it was made. An operation that still needed the peer reports it. */
void failure_on_lost(struct btl_host *host, uint32_t process, const char *reason)
{
    struct pml *engine = CONTAINER_OF(host, struct pml, host);
    struct pml_peer *peer = pml_connect(engine, process);
    if (!peer || peer->may_connect) {
        failure_of_unconnected(engine, process);
        return;
    }
    peer->is_gone = true;
    if (give_up(peer, TERN_UNREACHABLE, "%s", reason ? reason : "it has left MPI") && reason &&
        !engine->is_leaving)
        tell_user(peer);
}

void failure_of_memory(struct pml_peer *peer, const char *what)
{
    if (give_up(peer, TERN_NO_MEMORY, "out of memory for %s", what))
        tell_user(peer);
}

void failure_at_gate(struct pml_peer *peer)
{
    if (give_up(peer, TERN_UNREACHABLE, "it gave up on this rank"))
        tell_user(peer);
}

enum btl_verdict pml_reject(struct pml_peer *peer, const char *fault)
{
    if (give_up(peer, TERN_UNREACHABLE, "it sent %s", fault))
        tell_user(peer);
    return BTL_TAKEN;
}

void failure_of_unconnected(struct pml *engine, uint32_t process)
{
    struct pml_peer *peer = engine->peers[process];
    if (peer == &engine->stranger) {
        peer = engine->peers[process] = &engine->unstored;
        peer->engine = engine;
        peer->status = TERN_NO_MEMORY;
        snprintf(peer->failure, sizeof peer->failure, "out of memory for a connection");
    } else if (!peer->may_connect) {
        return;
    }
    peer->may_connect = false;
    engine->losses++;
    tell_user(peer);
}

void pml_describe_error(struct pml *engine, const struct pml_request *request)
{
    const struct pml_result *result = &request->result;
    pml_lock(engine);
    if (result->status == TERN_TRUNCATED)
        status_describe("a message of %zu bytes from rank %" PRId32 " with tag %" PRId32
                        " does not fit a buffer of %zu bytes",
                        result->bytes, result->source, result->tag, request->data.bytes);
    else if (result->status == TERN_SENDER_FAILED)
        status_describe("the operation failed on rank %" PRId32, result->source);
    else if (result->status == TERN_DEVICE)
        status_describe("%s", engine->staging.fault);
    else if (result->status != TERN_NO_MEMORY ||
             (request->peer && request->peer->status == TERN_NO_MEMORY))
        status_describe("%s", request->peer->failure);
    else
        status_describe("out of memory");
    pml_unlock(engine);
}
