#include "bml/route.h"

#include "bml/devices.h"
#include "bml/process.h"
#include "bml/selection.h"
#include "bml/witness.h"
#include "opal/sys/launcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TYPICAL_MESSAGE = 1024, KEY_BYTES = 33, LOOK_UP_TRIES = 3 };

/* What a process publishes for a transport. Both ends add their two costs, so they choose alike. */
struct modex_entry {
    double cost;
    unsigned char address[BTL_ADDRESS_MAX];
};

struct candidate {
    struct btl *btl;
    size_t address_bytes; /* 0 if the process published none */
    struct modex_entry entry;
};

/* Of a typical message. A transport may not know its longest packet until it has started. */
static double cost_of(const struct btl *btl)
{
    return btl->cost.latency + TYPICAL_MESSAGE / btl->cost.bandwidth + btl->cost.overhead;
}

/* The key holds the wire's version and byte order, so ranks that would misread each other never
 * connect. */
static const char *key_of(const struct btl *btl, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "tern.%d%c.%.24s", BML_WIRE_VERSION,
             __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 'l' : 'b', btl->component->name);
    return key;
}

/* This process's own entry, or else an empty one. */
static struct candidate candidate_of(struct btl *btl, uint32_t process)
{
    struct candidate candidate = {.btl = btl, .entry.cost = cost_of(btl)};
    if (bml_is_self(btl->host->bml, process))
        memcpy(candidate.entry.address, btl->address, candidate.address_bytes = btl->address_bytes);
    return candidate;
}

/* A failure must not be taken for absence: the two ends would choose different transports. */
static enum tern_status look_up(struct candidate *candidate, uint32_t process)
{
    const struct btl *btl = candidate->btl;
    struct bml_process it = bml_process_at(btl->host->bml, process);
    if (!btl->address_bytes || bml_is_self(btl->host->bml, process))
        return TERN_OK;
    for (int tries = 0; tries < LOOK_UP_TRIES; tries++) {
        struct modex_entry entry;
        size_t bytes = sizeof entry;
        char key[KEY_BYTES];
        enum tern_status status = it.job->get(it.job, it.rank, key_of(btl, key), &entry, &bytes);
        if (status == TERN_OK && bytes > sizeof entry.cost) {
            memcpy(&candidate->entry, &entry, bytes);
            candidate->address_bytes = bytes - sizeof entry.cost;
        }
        if (status == TERN_OK || status == TERN_NOT_FOUND || status == TERN_TRUNCATED)
            return TERN_OK;
    }
    return status_fail(TERN_FAILED, "the launcher did not give the address of rank %" PRIu32 ": %s",
                       it.rank, status_text());
}

/* ---- Opening and closing ---- */

static size_t address_of(struct btl *btl, uint32_t process, void *address)
{
    struct candidate candidate = candidate_of(btl, process);
    btl->host->bml->look_up_failed |= look_up(&candidate, process) != TERN_OK;
    memcpy(address, candidate.entry.address, candidate.address_bytes);
    return candidate.address_bytes;
}

static enum tern_status publish(const struct bml *bml)
{
    struct exchange *exchange = bml->host.exchange;
    enum tern_status status = bml_publish_name(bml);
    for (size_t i = 0; status == TERN_OK && i < bml->count; i++) {
        struct candidate own = candidate_of(bml->transports[i], exchange->rank);
        char key[KEY_BYTES];
        if (own.address_bytes)
            status = exchange->put(exchange, key_of(own.btl, key), &own.entry,
                                   sizeof own.entry.cost + own.address_bytes);
    }
    return status == TERN_OK ? exchange->fence(exchange) : status;
}

enum tern_status bml_open_transports(struct bml *bml)
{
    enum tern_status status = bml_open_selected(bml);
    if (status == TERN_OK)
        status = publish(bml);
    for (size_t i = 0; status == TERN_OK && i < bml->count; i++)
        if (bml->transports[i]->ops->start)
            status = bml->transports[i]->ops->start(bml->transports[i], address_of);
    bml->carrier_count = bml->count;
    witness_start(bml);
    /* A transport has taken a peer for absent, which might wait for it for ever. */
    if (status == TERN_OK && bml->look_up_failed)
        return status_fail(TERN_FAILED, "the launcher keeps failing to look up a rank's address");
    return status;
}

void bml_close_transports(struct bml *bml)
{
    bml_drop_device_regions(bml);
    if (bml->for_devices)
        bml->for_devices->ops->close(bml->for_devices);
    while (bml->count) {
        struct btl *btl = bml->transports[--bml->count];
        if (btl != bml->witness && btl != bml->for_devices)
            btl->ops->close(btl);
    }
    witness_close(bml);
    launcher_dismiss();
}

/* ---- Routes ---- */

/* For transports of one scope. A fetch that fails is left to the look-ups, which try again. */
static enum tern_status list_candidates(struct bml_peer *peer, struct btl *const transports[],
                                        size_t count, bool may_wait, struct candidate candidates[])
{
    struct bml_process it = bml_process_at(peer->bml, peer->process);
    bool looks_up = !bml_is_self(peer->bml, peer->process) &&
                    (count > 1 || !(transports[0]->capabilities & BTL_NO_ADDRESS));
    if (looks_up && !may_wait && it.job->fetch && it.job->fetch(it.job, it.rank) == TERN_PENDING)
        return TERN_PENDING;
    enum tern_status status = TERN_OK;
    for (size_t i = 0; status == TERN_OK && i < count; i++) {
        candidates[i] = candidate_of(transports[i], peer->process);
        status = looks_up ? look_up(&candidates[i], peer->process) : TERN_OK;
        candidates[i].entry.cost += cost_of(transports[i]);
    }
    if (looks_up && status == TERN_OK && it.job->node_of && !bml_shares_host(peer))
        peer->node = it.job->node_of(it.job, it.rank);
    return status;
}

static bool is_cheaper(const struct candidate *one, const struct candidate *other)
{
    if (one->entry.cost != other->entry.cost)
        return one->entry.cost < other->entry.cost;
    return strcmp(one->btl->component->name, other->btl->component->name) < 0;
}

/* Adds each transport that does not reach the peer to the text `tried`. */
static enum tern_status connect_cheapest(struct bml_peer *peer, struct candidate candidates[],
                                         size_t count, char *tried, size_t room)
{
    while (count > 0) {
        struct candidate *best = candidates;
        for (size_t i = 1; i < count; i++)
            best = is_cheaper(&candidates[i], best) ? &candidates[i] : best;
        struct btl *btl = best->btl;
        enum tern_status status = btl->ops->connect(btl, peer->process, best->entry.address,
                                                    best->address_bytes, &peer->endpoint);
        if (status != TERN_UNREACHABLE)
            return status;
        bool unpublished = btl->component->scope == BTL_NETWORK && !best->address_bytes;
        size_t used = strlen(tried);
        snprintf(tried + used, room - used, "%s%s%s", used ? ", " : "", btl->component->name,
                 unpublished ? ", which it lacks or has in another version or byte order" : "");
        if (best != &candidates[--count])
            *best = candidates[count];
    }
    return TERN_UNREACHABLE;
}

/* A transport of a nearer scope always wins, since a network's cost is only a guess. */
enum tern_status bml_find_route(struct bml_peer *peer, bool may_wait)
{
    struct bml *bml = peer->bml;
    struct btl *const *first = bml->transports, *const *last = first + bml->carrier_count;
    char tried[STATUS_TEXT_MAX / 2] = "";
    for (size_t count = 0; first < last; first += count, count = 0) {
        while (first + count < last && first[count]->component->scope == first[0]->component->scope)
            count++;
        struct candidate candidates[BML_MAX_TRANSPORTS];
        enum tern_status status = list_candidates(peer, first, count, may_wait, candidates);
        if (status == TERN_OK)
            status = connect_cheapest(peer, candidates, count, tried, sizeof tried);
        if (status != TERN_UNREACHABLE)
            return status;
    }
    return status_fail(TERN_UNREACHABLE,
                       "no transport reaches %s (tried: %s%s). A rank needs self to reach itself, "
                       "and sm or tcp to reach others; check parameter btl",
                       bml_name_of(bml, peer->process).text, *tried ? tried : "none",
                       bml->unopened);
}
