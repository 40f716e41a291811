#include "bml/failure.h"

#include "bml/devices.h"
#include "bml/process.h"
#include "bml/standing.h"
#include "opal/util/output.h"

#include <stdarg.h>
#include <stdio.h>

/* The end of a job that nothing here has to do with is no failure. */
static bool matters(const struct bml_peer *peer)
{
    return !bml_is_foreign(peer->bml, peer->process) ||
           !bml_job_of(peer->bml, peer->process)->is_unused;
}

void bml_count_loss(struct bml_peer *peer)
{
    bool counts = matters(peer);
    peer->losses += counts;
    peer->bml->liveness.losses += counts;
}

void bml_set_error(struct bml_peer *peer, enum tern_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(peer->failure, sizeof peer->failure, format, arguments);
    va_end(arguments);
    peer->status = status;
    peer->bypass_limit = 0;
    bml_count_loss(peer);
}

/* This runs from the queue, as whoever gave up may be in the middle of using what it frees. */
static enum bml_outcome run_clean_up(struct bml_work *work)
{
    struct bml_peer *peer = CONTAINER_OF(work, struct bml_peer, clean_up);
    struct bml *bml = peer->bml;
    bool is_quiet = true;
    for (size_t id = 0; id < bml->client_count; id++)
        is_quiet &= !bml->clients[id]->revoke || bml->clients[id]->revoke(peer);
    if (!is_quiet && !peer->is_gone)
        return BML_BLOCKED;
    if (peer->endpoint && peer->endpoint->btl->ops->abandon)
        peer->endpoint->btl->ops->abandon(peer->endpoint);
    bml_revoke_standing(bml);
    bml_unmap_device_of(peer);
    bml_set_state(peer, BML_FAILED);
    BML_NOTIFY(bml, failed, peer);
    return BML_FINISHED;
}

static void warn(const struct bml_peer *peer)
{
    if (matters(peer))
        output_warning(peer->bml->host.exchange->rank, "%s", peer->failure);
}

/* False if it had failed before. A peer that could not be connected keeps that error. */
static bool give_up(struct bml_peer *peer, enum tern_status status, const char *reason,
                    const char *detail)
{
    if (peer->state >= BML_FAILING)
        return false;
    if (!bml_is_connected(peer) && peer->status != TERN_OK)
        bml_count_loss(peer);
    else
        bml_set_error(peer, status, "%s %s: %s%s", status == TERN_NO_MEMORY ? "gave up on" : "lost",
                      bml_name_of(peer->bml, peer->process).text, reason, detail);
    bml_set_state(peer, BML_FAILING);
    peer->clean_up.run = run_clean_up;
    bml_enqueue(peer, &peer->clean_up);
    return true;
}

enum btl_verdict bml_reject(struct bml_peer *peer, const char *fault)
{
    if (give_up(peer, TERN_UNREACHABLE, "it sent ", fault))
        warn(peer);
    return BTL_TAKEN;
}

void bml_fail_at_gate(struct bml_peer *peer)
{
    if (give_up(peer, TERN_UNREACHABLE, "it gave up on this rank", ""))
        warn(peer);
}

void bml_fail_for_memory(struct bml_peer *peer, const char *what)
{
    if (give_up(peer, TERN_NO_MEMORY, "out of memory for ", what))
        warn(peer);
}

/* The peer to give up on. Without memory for one, the process has failed by that alone. */
static struct bml_peer *peer_to_fail(struct bml *bml, uint32_t process)
{
    struct bml_peer *peer = bml_make_peer(bml, process);
    if (peer)
        return peer;
    peer = bml->processes.peers[process] = &bml->failed_without_memory;
    peer->bml = bml;
    peer->state = BML_FAILED;
    bml_set_error(peer, TERN_NO_MEMORY, "out of memory for a connection");
    warn(peer);
    return peer;
}

void bml_fail_process_for_memory(struct bml *bml, uint32_t process, const char *what)
{
    bml_fail_for_memory(peer_to_fail(bml, process), what);
}

/* An orderly end is no news. Nor is any end once this rank is leaving, as a peer may have gone
 * before a connection to it was made. An operation that still needed the peer reports it. */
void bml_on_lost(struct btl_host *host, uint32_t process, const char *reason)
{
    struct bml_peer *peer = peer_to_fail(host->bml, process);
    peer->is_gone = true;
    if (give_up(peer, TERN_UNREACHABLE, reason ? reason : "it has left MPI", "") && reason &&
        !host->bml->liveness.is_leaving)
        warn(peer);
}

/* A failing peer is still watched, since only its death may end a get or put that it has begun. */
void bml_watch(struct bml_peer *peer)
{
    if (!peer || !peer->endpoint || peer->state == BML_FAILED ||
        peer->watched_in == peer->bml->liveness.checks)
        return;
    peer->watched_in = peer->bml->liveness.checks;
    if (peer->endpoint->btl->ops->watch)
        peer->endpoint->btl->ops->watch(peer->endpoint);
}
