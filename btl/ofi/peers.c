/* A peer's life: first contact, suspicion, and loss.
 *
 * A peer is suspected when something waits for it, and cleared by any proof that the link works.
 * Meanwhile it is sent PINGs, which its keeper answers if its program is outside MPI. A stopped
 * process answers nothing, so the engine's witness has to rule that out before it is given up. */
#include "btl/ofi/ofi.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TICKS_PER_PING = 5, FAILING_TICKS = 2, LEAVING_TICKS = 10 };

/* ---- First contact ---- */

static COLD struct ofi_peer *add_peer(struct ofi *ofi, uint32_t process)
{
    struct ofi_peer *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (struct ofi_peer){.endpoint = {.reserve = ofi_reserve,
                                           .commit = ofi_commit,
                                           .btl = &ofi->btl,
                                           .can_get = ofi->can_get,
                                           .can_put = ofi->can_put},
                              .process = process,
                              .address = FI_ADDR_NOTAVAIL};
    list_init(&peer->backlog);
    list_init(&peer->accesses);
    list_init(&peer->in_stalled);
    list_init(&peer->in_ready);
    list_append(&ofi->all, &peer->in_all);
    return ofi->peers[process] = peer;
}

struct ofi_peer *ofi_find_peer(struct ofi *ofi, uint32_t process)
{
    return LIKELY(ofi->peers[process]) ? ofi->peers[process] : add_peer(ofi, process);
}

const char *ofi_introduce(struct ofi *ofi, struct ofi_peer *peer, const void *address, size_t bytes)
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
        theirs.format != ours.format)
        return "it uses another libfabric provider, or another kind of address";
    if (theirs.packet_bytes != ours.packet_bytes)
        return "it has another btl_ofi_max_send_size";
    fi_addr_t inserted;
    if (fi_av_insert(ofi->fabric.addresses, theirs.name, 1, &inserted, 0, NULL) != 1)
        return "the libfabric provider refuses its address";
    peer->address = inserted;
    peer->secret = theirs.secret;
    if (peer->owed)
        ofi_enlist(&ofi->stalled, &peer->in_stalled);
    return NULL;
}

enum tern_status ofi_connect(struct btl *btl, uint32_t process, const void *address, size_t bytes,
                             struct btl_endpoint **endpoint)
{
    if (!bytes || process == btl->host->exchange->rank)
        return TERN_UNREACHABLE;
    struct ofi *ofi = ofi_enter(btl);
    struct ofi_peer *peer = ofi_find_peer(ofi, process);
    const char *fault = peer ? ofi_introduce(ofi, peer, address, bytes) : "out of memory";
    ofi_leave(ofi);
    if (!fault) {
        *endpoint = &peer->endpoint;
        return TERN_OK;
    }
    btl->host->note(btl->host, "ofi does not reach rank %u: %s", (unsigned)process, fault);
    btl->host->describe("%s", fault);
    return peer ? TERN_UNREACHABLE : TERN_NO_MEMORY;
}

/* ---- Loss ---- */

static uint64_t now(const struct ofi *ofi)
{
    return atomic_load_explicit(&ofi->ticks, memory_order_relaxed);
}

/* It leaves the peer's operations alone, since its callers may be in the middle of any. */
void ofi_give_up(struct ofi *ofi, struct ofi_peer *peer, const char *format, ...)
{
    if (peer->state >= OFI_FAILING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(peer->reason, sizeof peer->reason, format, arguments);
    va_end(arguments);
    rcache_keep_nothing(ofi->cache);
    peer->state = OFI_FAILING;
    peer->since = now(ofi);
    peer->owed = 1U << OFI_RESET;
    if (peer->address != FI_ADDR_NOTAVAIL)
        ofi_enlist(&ofi->stalled, &peer->in_stalled);
}

/* libfabric cannot cancel a read or a write. Removing the address closes rxm's connection, so that
 * none resumes if the link comes back. But shm would unmap memory that it still uses. */
static void cut_off(struct ofi *ofi, struct ofi_peer *peer)
{
    ofi_drop_backlog(ofi, peer);
    if (peer->address != FI_ADDR_NOTAVAIL && ofi->fabric.medium != OFI_SHARED_MEMORY)
        fi_av_remove(ofi->fabric.addresses, &peer->address, 1, 0);
    ofi->outstanding -= peer->outstanding;
    peer->outstanding = 0;
    peer->state = OFI_GONE;
    ofi_enlist(&ofi->ready, &peer->in_ready);
}

/* The engine gives its buffers back next, so a connection that may be using them closes now. */
void ofi_abandon(struct btl_endpoint *endpoint)
{
    struct ofi *ofi = ofi_enter(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    ofi_give_up(ofi, peer, "it was abandoned");
    if (peer->state == OFI_FAILING && ofi->regions && ofi_can_disconnect(ofi->fabric.info)) {
        if (!list_is_empty(&peer->in_stalled))
            ofi_flush(ofi, peer);
        cut_off(ofi, peer);
    }
    ofi_leave(ofi);
}

/* ---- Suspicion ---- */

static void suspect(const struct ofi *ofi, struct ofi_peer *peer)
{
    if (peer->suspected || peer->state >= OFI_FAILING)
        return;
    peer->suspected = true;
    peer->since = now(ofi);
    peer->silent_since = clock_nanoseconds();
}

void ofi_watch(struct btl_endpoint *endpoint)
{
    struct ofi *ofi = ofi_enter(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    peer->watched = peer->state == OFI_DEPARTED;
    suspect(ofi, peer);
    ofi_leave(ofi);
}

/* Less than the timeout, by the time that it takes to begin watching and to finish failing. */
static uint64_t patience_in_ticks(const struct ofi *ofi)
{
    uint64_t timeout = ofi->btl.host->timeout, margin = UINT64_C(2500) * MILLISECOND;
    return (timeout - (timeout / 2 < margin ? timeout / 2 : margin)) / OFI_TICK;
}

static void review(struct ofi *ofi, struct ofi_peer *peer)
{
    uint64_t age = now(ofi) - peer->since, patience = patience_in_ticks(ofi);
    if (peer->state == OFI_FAILING) {
        if (age >= FAILING_TICKS)
            cut_off(ofi, peer);
    } else if (!peer->suspected) {
        /* What it ties up would be missed by others, even if nobody waits for it. */
        if (peer->outstanding || !list_is_empty(&peer->in_stalled) || peer->said_bye)
            suspect(ofi, peer);
    } else if (peer->state == OFI_DEPARTED) {
        if (age >= (peer->watched ? LEAVING_TICKS : patience))
            ofi_give_up(ofi, peer, "%s", "");
    } else {
        ofi->has_silent_peers |= age >= patience / 4;
        /* For a stopped peer they pile up. */
        if (now(ofi) - peer->pinged >= (age < patience ? TICKS_PER_PING : patience)) {
            peer->pinged = now(ofi);
            ofi_signal(ofi, peer, OFI_PING);
        }
    }
}

void ofi_review_peers(struct ofi *ofi)
{
    for (struct link *link = ofi->all.next; link != &ofi->all; link = link->next) {
        struct ofi_peer *peer = CONTAINER_OF(link, struct ofi_peer, in_all);
        if (peer->state != OFI_GONE)
            review(ofi, peer);
    }
}

/* The witness is asked early, so that its answer is there in time. */
void ofi_judge_silent_peers(struct ofi *ofi)
{
    struct btl_host *host = ofi->btl.host;
    uint64_t patience = patience_in_ticks(ofi);
    ofi->has_silent_peers = false;
    for (struct link *link = ofi->all.next; link != &ofi->all; link = link->next) {
        struct ofi_peer *peer = CONTAINER_OF(link, struct ofi_peer, in_all);
        uint64_t age = now(ofi) - peer->since;
        if (peer->state == OFI_ALIVE && peer->suspected && age >= patience / 4 &&
            host->rules_out_stop(host, peer->process, peer->silent_since) && age >= patience)
            ofi_give_up(ofi, peer, "it does not answer over ofi (see parameter btl_base_timeout)");
    }
}

/* ---- The end ---- */

static void free_accesses(const struct link *accesses)
{
    for (struct link *link = accesses->next, *next; link != accesses; link = next) {
        next = link->next;
        free(CONTAINER_OF(link, struct ofi_access, operation.link));
    }
}

void ofi_free_peers(struct ofi *ofi)
{
    for (struct link *link = ofi->all.next, *next; link != &ofi->all; link = next) {
        struct ofi_peer *peer = CONTAINER_OF(link, struct ofi_peer, in_all);
        next = link->next;
        ofi_drop_held(ofi, peer);
        free_accesses(&peer->accesses);
        free(peer);
    }
    free_accesses(&ofi->finished);
    free(ofi->peers);
}
