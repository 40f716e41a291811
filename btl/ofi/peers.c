/* Connecting to a peer, checking its liveness, and losing it.
 *
 * A peer is suspected when something waits for it, and cleared by any proof that the link works.
 * Meanwhile it is sent PINGs, which its engine's progress thread answers if its program is outside
 * MPI. A stopped process answers nothing, so the engine has to rule that out before the peer counts
 * as lost. */
#include "btl/ofi/ofi.h"

#include <stdlib.h>
#include <string.h>

enum { TICKS_PER_PING = 5, FAILING_TICKS = 2, LEAVING_TICKS = 10 };
enum { OWN_MARGIN = (FAILING_TICKS + 3) * OFI_TICK };

/* ---- First contact ---- */

struct ofi_peer *ofi_find_peer(struct ofi *ofi, uint32_t process)
{
    struct ofi_peer *peer = ofi->peers.by_process[process];
    if (LIKELY(peer) || !(peer = btl_peers_add(&ofi->peers, process, sizeof *peer)))
        return peer;
    peer->endpoint = (struct btl_endpoint){ofi_reserve, ofi_commit, &ofi->btl,
                                           .can_get = ofi->can_get, .can_put = ofi->can_put};
    peer->address = FI_ADDR_NOTAVAIL;
    list_init(&peer->out.backlog);
    list_init(&peer->in.held);
    list_init(&peer->accesses);
    list_init(&peer->in_backlogged);
    return peer;
}

const char *ofi_set_address(struct ofi *ofi, struct ofi_peer *peer, const void *address,
                            size_t bytes)
{
    if (peer->address != FI_ADDR_NOTAVAIL || peer->state > OFI_DEPARTED)
        return NULL;
    /* The provider takes no length, so the name is followed by zeros. */
    struct ofi_address ours, theirs = {0};
    if (bytes <= offsetof(struct ofi_address, name) || bytes >= sizeof theirs)
        return "its ofi address has the wrong length";
    memcpy(&theirs, address, bytes);
    memcpy(&ours, ofi->btl.address, sizeof ours);
    if (memcmp(theirs.provider, ours.provider, sizeof ours.provider) != 0 ||
        theirs.format != ours.format || theirs.has_virtual_addresses != ours.has_virtual_addresses)
        return "it uses another libfabric provider, or another kind of address";
    if (theirs.packet_bytes != ours.packet_bytes)
        return "it has another btl_ofi_max_send_size";
    fi_addr_t inserted;
    if (fi_av_insert(ofi->fabric.addresses, theirs.name, 1, &inserted, 0, NULL) != 1)
        return "the libfabric provider refuses its address";
    peer->address = inserted;
    peer->secret = theirs.secret;
    if (peer->pending_controls)
        list_join(&ofi->backlogged, &peer->in_backlogged);
    return NULL;
}

enum tern_status ofi_connect(struct btl *btl, uint32_t process, const void *address, size_t bytes,
                             struct btl_endpoint **endpoint)
{
    struct ofi *ofi = ofi_of(btl);
    if (!bytes || !btl_peers_include(&ofi->peers, process))
        return TERN_UNREACHABLE;
    struct ofi_peer *peer = ofi_find_peer(ofi, process);
    const char *fault = peer ? ofi_set_address(ofi, peer, address, bytes) : "out of memory";
    if (!fault) {
        *endpoint = &peer->endpoint;
        return TERN_OK;
    }
    btl->host->note(btl->host, "ofi does not reach rank %u: %s", (unsigned)process, fault);
    return btl_fail(btl->host, peer ? TERN_UNREACHABLE : TERN_NO_MEMORY, "%s", fault);
}

/* ---- Loss ---- */

/* It leaves the peer's operations alone, since a failure may come in the middle of any. */
void ofi_on_failure(struct btl_peer *base)
{
    struct ofi_peer *peer = (struct ofi_peer *)base;
    struct ofi *ofi = ofi_of(peer->endpoint.btl);
    rcache_end_keys(ofi->cache);
    peer->state = OFI_FAILING;
    peer->since = ofi_now(ofi);
    ofi->has_suspects = true;
    peer->pending_controls = 1U << OFI_RESET;
    if (peer->address != FI_ADDR_NOTAVAIL)
        list_join(&ofi->backlogged, &peer->in_backlogged);
}

/* rxm crashes when an address is removed whose connection it has failed to start. Only a send shows
 * that, and one that finds the provider busy may have just heard that its attempt was refused. */
static bool has_connection(const struct ofi *ofi, const struct ofi_peer *peer)
{
    const struct ofi_header reset = {peer->secret, ofi->btl.host->exchange->rank, OFI_RESET,
                                     peer->out.next, peer->in.next};
    ssize_t error = -FI_EAGAIN;
    for (int attempt = 0; attempt < 2 && error == -FI_EAGAIN; attempt++)
        error = fi_inject(ofi->fabric.endpoint, &reset, sizeof reset, peer->address);
    return !error || error == -FI_EAGAIN;
}

/* shm would unmap memory that it still uses. On verbs the end of a registration also stops a
 * transfer, unless libfabric's cache keeps it alive. */
static bool may_remove_address(const struct ofi *ofi, const struct ofi_peer *peer)
{
    if (peer->address == FI_ADDR_NOTAVAIL || ofi->fabric.medium == OFI_SHARED_MEMORY ||
        (ofi_closes_unsafely(ofi) && ofi->tuning.cache == OFI_CACHE_OFF))
        return false;
    return !ofi_can_disconnect(ofi->fabric.info) || has_connection(ofi, peer);
}

/* libfabric cannot cancel a read or a write. Removing the address closes rxm's connection, so that
 * none resumes if the link comes back. */
static void disconnect(struct ofi *ofi, struct ofi_peer *peer)
{
    ofi_drop_backlog(ofi, peer);
    if (may_remove_address(ofi, peer))
        fi_av_remove(ofi->fabric.addresses, &peer->address, 1, 0);
    ofi->outstanding -= peer->outstanding;
    peer->outstanding = 0;
    peer->state = OFI_GONE;
    if (!peer->base.has_left && !ofi->peers.closing)
        ofi_condemn_device_keys(ofi);
    btl_peer_mark_busy(&peer->base);
}

/* The engine gives its buffers back next, so the provider must drop what may be using them now. */
void ofi_abandon(struct btl_endpoint *endpoint)
{
    struct ofi *ofi = ofi_of(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    btl_peer_fail(&peer->base, "it was abandoned");
    if (peer->state == OFI_FAILING && ofi->regions) {
        if (!list_is_empty(&peer->in_backlogged))
            ofi_flush(ofi, peer);
        disconnect(ofi, peer);
    }
}

/* ---- Liveness ---- */

/* `margin` is the part of the timeout that it may have taken to get here, and that failing takes.
 */
static void suspect(struct ofi *ofi, struct ofi_peer *peer, uint64_t margin)
{
    if (peer->suspected || peer->state >= OFI_FAILING)
        return;
    uint64_t timeout = ofi->btl.host->timeout;
    peer->patience = (timeout - size_min(margin, timeout / 2)) / OFI_TICK;
    peer->suspected = true;
    peer->since = ofi_now(ofi);
    ofi->has_suspects = true;
    peer->silent_since = clock_nanoseconds();
}

void ofi_watch(struct btl_endpoint *endpoint)
{
    struct ofi *ofi = ofi_of(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    peer->watched = peer->state == OFI_DEPARTED;
    /* This transport notices its own unsent output sooner than the engine notices a wait. */
    suspect(ofi, peer,
            list_is_empty(&peer->out.backlog) ? UINT64_C(2500) * MILLISECOND : OWN_MARGIN);
}

static void check_peer(struct ofi *ofi, struct ofi_peer *peer)
{
    uint64_t age = ofi->ticks - peer->since, limit = peer->patience;
    if (peer->state == OFI_FAILING) {
        if (age >= FAILING_TICKS)
            disconnect(ofi, peer);
    } else if (!peer->suspected) {
        /* Even if nothing waits for it, it holds buffers that other peers need. */
        if (peer->outstanding || !list_is_empty(&peer->in_backlogged) || peer->said_bye)
            suspect(ofi, peer, OWN_MARGIN);
    } else if (peer->state == OFI_DEPARTED) {
        if (age >= (peer->watched ? LEAVING_TICKS : limit))
            btl_peer_fail(&peer->base, "it has left MPI");
    } else if (!ofi->peers.closing &&
               btl_peer_is_overdue(&peer->base, peer->silent_since, age, limit)) {
        btl_peer_fail(&peer->base, "it does not answer over ofi (see parameter btl_base_timeout)");
    } else if (ofi->ticks - peer->pinged >= (age < limit ? TICKS_PER_PING : limit)) {
        /* PINGs pile up for a stopped peer, so past the limit they are sent less often. */
        peer->pinged = ofi->ticks;
        ofi_send_control(ofi, peer, OFI_PING);
    }
}

void ofi_check_liveness(struct ofi *ofi)
{
    ofi->has_suspects = false;
    LIST_EACH (struct ofi_peer, peer, &ofi->peers.all, base.in_all) {
        if (peer->state != OFI_GONE)
            check_peer(ofi, peer);
        ofi->has_suspects |=
            peer->state == OFI_FAILING || (peer->suspected && peer->state != OFI_GONE);
    }
}

/* ---- Closing ---- */

static void release_peer(struct btl_peer *base)
{
    struct ofi_peer *peer = (struct ofi_peer *)base;
    struct ofi *ofi = ofi_of(peer->endpoint.btl);
    ofi_drop_held(ofi, peer);
    list_move_all(&ofi->finished, &peer->accesses);
}

void ofi_free_peers(struct ofi *ofi)
{
    btl_peers_destroy(&ofi->peers, release_peer);
    list_move_all(&ofi->finished, &ofi->failed);
    LIST_EACH (struct ofi_access, access, &ofi->finished, operation.link)
        free(access);
}
