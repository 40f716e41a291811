#include "bml/route.h"

#include "bml/junction.h"
#include "bml/modex.h"
#include "bml/networks.h"
#include "bml/process.h"

#include <stdio.h>
#include <string.h>

/* A peer, and its place in the mesh that leads to it. */
struct route {
    struct bml_peer *peer;
    struct bml_mesh *mesh;
    uint32_t rank;
};

struct candidate {
    struct btl *btl;
    struct modex_entry entry;
};

/* A transport that is open for several adapters is a candidate once. */
static bool is_further_adapter(const struct btl *btl)
{
    const struct bond_member *member = networks_member_of(btl);
    return member && member->slot > 0 && member->slot < BOND_ADAPTERS;
}

/* For transports of one scope. A fetch that fails is left to the look-ups, which try again. */
static enum tern_status list_candidates(struct route route, struct btl *const transports[],
                                        size_t count, bool may_wait, struct candidate candidates[],
                                        size_t *listed)
{
    struct bml_peer *peer = route.peer;
    struct exchange *exchange = route.mesh->host->exchange;
    bool looks_up = !bml_is_self(peer->bml, peer->process) &&
                    (count > 1 || !(transports[0]->capabilities & BTL_NO_ADDRESS));
    if (looks_up && !may_wait && exchange->fetch &&
        exchange->fetch(exchange, route.rank) == TERN_PENDING)
        return TERN_PENDING;
    enum tern_status status = TERN_OK;
    for (size_t i = 0; status == TERN_OK && i < count; i++) {
        if (is_further_adapter(transports[i]))
            continue;
        struct candidate *candidate = &candidates[(*listed)++];
        candidate->btl = transports[i];
        if (looks_up)
            status = modex_look_up(candidate->btl, route.rank, &candidate->entry);
        else
            modex_assume(candidate->btl, route.rank, &candidate->entry);
    }
    if (looks_up && status == TERN_OK && exchange->node_of && !bml_shares_host(peer))
        peer->node = exchange->node_of(exchange, route.rank);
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
static enum tern_status connect_to(struct route route, const struct candidate *chosen,
                                   struct bond_member *tcp)
{
    struct bml_peer *peer = route.peer;
    struct btl *btl = chosen->btl;
    const struct modex_entry *entry = &chosen->entry;
    struct bond_plan plan = {.tcp = tcp, .node = peer->node};
    if (entry->adapters.count)
        modex_pair(btl, route.rank, entry, &plan);
    if (plan.pair_count && (tcp || entry->adapters.count + networks_end_of(btl).count > 2))
        return bond_connect(route.mesh->bonds, route.rank, &plan, &peer->endpoint);

    enum tern_status status =
        btl->ops->connect(btl, route.rank, entry->address, entry->address_bytes, &peer->endpoint);
    if (status != TERN_OK || !tcp || btl != tcp->btl || !peer->endpoint->may_gain_rails)
        return status;
    plan.tcp_endpoint = peer->endpoint;
    return bond_connect(route.mesh->bonds, route.rank, &plan, &peer->endpoint);
}

/* Adds each transport that does not reach the peer to the text `tried`. */
static enum tern_status connect_cheapest(struct route route, struct candidate candidates[],
                                         size_t count, char *tried, size_t room)
{
    while (count > 0) {
        struct candidate *best = candidates;
        for (size_t i = 1; i < count; i++)
            best = is_cheaper(&candidates[i], best) ? &candidates[i] : best;
        const struct btl_component *component = best->btl->component;
        enum tern_status status = connect_to(route, best, fall_back_of(candidates, count));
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
    struct route route = {peer, &bml->mesh, peer->process};
    if (bml_is_foreign(bml, peer->process)) {
        enum tern_status status = junction_find_mesh(peer, &route.mesh, &route.rank);
        if (status != TERN_OK)
            return status;
    }
    struct btl *const *first = route.mesh->transports;
    struct btl *const *last = first + route.mesh->carrier_count;
    char tried[STATUS_TEXT_MAX / 2] = "";
    for (size_t count = 0; first < last; first += count, count = 0) {
        while (first + count < last && first[count]->component->scope == first[0]->component->scope)
            count++;
        struct candidate candidates[BML_MAX_TRANSPORTS];
        size_t listed = 0;
        enum tern_status status =
            list_candidates(route, first, count, may_wait, candidates, &listed);
        if (status == TERN_OK)
            status = connect_cheapest(route, candidates, listed, tried, sizeof tried);
        if (status != TERN_UNREACHABLE)
            return status;
    }
    return status_fail(TERN_UNREACHABLE,
                       "no transport reaches %s (tried: %s%s). A rank needs self to reach itself, "
                       "and sm or tcp to reach others; check parameter btl",
                       bml_name_of(bml, peer->process).text, *tried ? tried : "none",
                       route.mesh->unopened);
}
