#include "bml/route.h"

#include "bml/devices.h"
#include "bml/modex.h"
#include "bml/networks.h"
#include "bml/process.h"
#include "bml/selection.h"
#include "bml/witness.h"
#include "opal/sys/launcher.h"

#include <stdio.h>
#include <string.h>

struct candidate {
    struct btl *btl;
    struct modex_entry entry;
};

/* ---- Opening and closing ---- */

enum tern_status bml_open_transports(struct bml *bml)
{
    enum tern_status status = bml_open_selected(bml);
    if (status == TERN_OK)
        status = modex_publish(bml);
    for (size_t i = 0; status == TERN_OK && i < bml->count; i++)
        if (bml->transports[i]->ops->start)
            status = bml->transports[i]->ops->start(bml->transports[i], modex_address_of);
    bml->carrier_count = bml->count;
    witness_start(bml);
    if (bml->bonds)
        bml->transports[bml->count++] = bonds_transport(bml->bonds);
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
            networks_close_one(btl);
    }
    witness_close(bml);
    networks_free(bml);
    launcher_dismiss();
}

/* ---- Routes ---- */

/* A transport that is open for several adapters is a candidate once. */
static bool is_further_adapter(const struct btl *btl)
{
    const struct bond_member *member = networks_member_of(btl);
    return member && member->slot > 0 && member->slot < BOND_ADAPTERS;
}

/* For transports of one scope. A fetch that fails is left to the look-ups, which try again. */
static enum tern_status list_candidates(struct bml_peer *peer, struct btl *const transports[],
                                        size_t count, bool may_wait, struct candidate candidates[],
                                        size_t *listed)
{
    struct bml_process it = bml_process_at(peer->bml, peer->process);
    bool looks_up = !bml_is_self(peer->bml, peer->process) &&
                    (count > 1 || !(transports[0]->capabilities & BTL_NO_ADDRESS));
    if (looks_up && !may_wait && it.job->fetch && it.job->fetch(it.job, it.rank) == TERN_PENDING)
        return TERN_PENDING;
    enum tern_status status = TERN_OK;
    for (size_t i = 0; status == TERN_OK && i < count; i++) {
        if (is_further_adapter(transports[i]))
            continue;
        struct candidate *candidate = &candidates[(*listed)++];
        candidate->btl = transports[i];
        if (looks_up)
            status = modex_look_up(candidate->btl, peer->process, &candidate->entry);
        else
            modex_assume(candidate->btl, peer->process, &candidate->entry);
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

/* tcp, if it is among the candidates and the peer has it too. */
static struct bond_member *fall_back_of(const struct candidate candidates[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (candidates[i].btl->capabilities & BTL_FALL_BACK && candidates[i].entry.address_bytes)
            return networks_member_of(candidates[i].btl);
    return NULL;
}

/* Both ends make a bond, or neither does: it depends only on what both have published. */
static enum tern_status connect_to(struct bml_peer *peer, const struct candidate *chosen,
                                   struct bond_member *tcp)
{
    struct btl *btl = chosen->btl;
    const struct modex_entry *entry = &chosen->entry;
    struct bond_plan plan = {.tcp = tcp, .node = peer->node};
    if (entry->adapters.count)
        modex_pair(btl, peer->process, entry, &plan);
    if (plan.pair_count && (tcp || entry->adapters.count + networks_end_of(btl).count > 2))
        return bond_connect(peer->bml->bonds, peer->process, &plan, &peer->endpoint);

    enum tern_status status = btl->ops->connect(btl, peer->process, entry->address,
                                                entry->address_bytes, &peer->endpoint);
    if (status != TERN_OK || !tcp || btl != tcp->btl || !peer->endpoint->may_gain_rails)
        return status;
    plan.tcp_endpoint = peer->endpoint;
    return bond_connect(peer->bml->bonds, peer->process, &plan, &peer->endpoint);
}

/* Adds each transport that does not reach the peer to the text `tried`. */
static enum tern_status connect_cheapest(struct bml_peer *peer, struct candidate candidates[],
                                         size_t count, char *tried, size_t room)
{
    while (count > 0) {
        struct candidate *best = candidates;
        for (size_t i = 1; i < count; i++)
            best = is_cheaper(&candidates[i], best) ? &candidates[i] : best;
        const struct btl_component *component = best->btl->component;
        enum tern_status status = connect_to(peer, best, fall_back_of(candidates, count));
        if (status != TERN_UNREACHABLE)
            return status;
        bool unpublished = component->scope == BTL_NETWORK && !best->entry.address_bytes;
        size_t used = strlen(tried);
        snprintf(tried + used, room - used, "%s%s%s", used ? ", " : "", component->name,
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
        size_t listed = 0;
        enum tern_status status =
            list_candidates(peer, first, count, may_wait, candidates, &listed);
        if (status == TERN_OK)
            status = connect_cheapest(peer, candidates, listed, tried, sizeof tried);
        if (status != TERN_UNREACHABLE)
            return status;
    }
    return status_fail(TERN_UNREACHABLE,
                       "no transport reaches %s (tried: %s%s). A rank needs self to reach itself, "
                       "and sm or tcp to reach others; check parameter btl",
                       bml_name_of(bml, peer->process).text, *tried ? tried : "none",
                       bml->unopened);
}
