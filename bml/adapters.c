/* Each rank chooses alone, from its local rank and its own place, and the same in every run. */
#include "bml/adapters.h"

#include "bml/locality.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool adapters_exist(void)
{
    return hardware_find_fabric("") != FABRIC_NONE;
}

/* A list that only excludes, as sites set for all their users, shows no wish for its library. */
static bool is_chosen_in(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && *value != '^';
}

void adapters_order_libraries(const char *names[2])
{
    bool wants_ofi = is_chosen_in("FI_PROVIDER");
    bool wants_uct = is_chosen_in("UCX_NET_DEVICES") || is_chosen_in("UCX_TLS");
    bool ofi_first =
        wants_ofi != wants_uct ? wants_ofi : hardware_find_fabric("") == FABRIC_LIBFABRIC;
    names[0] = ofi_first ? "ofi" : "uct";
    names[1] = ofi_first ? "uct" : "ofi";
}

/* ---- Ranking ---- */

struct candidate {
    size_t offer;
    struct port port;
    bool is_taken;
    unsigned distance;
};

struct chooser {
    struct locality locality;
    uint32_t local_rank;
    size_t nodes;
    struct candidate *candidates; /* the best ports first; equals in the order of the PCI tree */
    size_t count;
    struct candidate **nearest; /* see find_nearest */

    const struct btl_adapter *offers;
    struct adapter_choice *choices;
    size_t taken;
};

static bool is_usable(const struct port *port)
{
    return port->is_up && !port->is_loopback;
}

static uint64_t merit(const struct port *port)
{
    return (uint64_t)port->is_up << 63 | (uint64_t)!port->is_loopback << 62 |
           (uint64_t)port->megabits << 1 | port->is_infiniband;
}

static int by_merit(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (merit(&a->port) != merit(&b->port))
        return merit(&a->port) > merit(&b->port) ? -1 : 1;
    int order = strcmp(a->port.attachment.path, b->port.attachment.path);
    return order ? order : (a->offer > b->offer) - (a->offer < b->offer);
}

static size_t keep_nearest(struct chooser *chooser, size_t count, bool in_full)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = chooser->nearest[i];
        candidate->distance =
            locality_distance(&chooser->locality, &candidate->port.attachment, in_full);
        if (kept && candidate->distance < chooser->nearest[0]->distance)
            kept = 0;
        if (!kept || candidate->distance == chooser->nearest[0]->distance)
            chooser->nearest[kept++] = candidate;
    }
    return kept;
}

/* Lists in `nearest` the nearest of the free ports that are as good as `like`, and perhaps on its
 * network. hwloc is asked only if several remain and none is on the rank's NUMA node. */
static size_t find_nearest(struct chooser *chooser, const struct port *like, bool on_its_network)
{
    size_t count = 0;
    for (struct candidate *at = chooser->candidates; at < chooser->candidates + chooser->count;
         at++)
        if (!at->is_taken && merit(&at->port) == merit(like) &&
            (!on_its_network || at->port.network == like->network))
            chooser->nearest[count++] = at;
    count = keep_nearest(chooser, count, false);
    return count > 1 ? keep_nearest(chooser, count, true) : count;
}

/* ---- Dealing ---- */

static size_t gcd(size_t a, size_t b)
{
    while (b) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The ranks that share `equals` adapters may be consecutive, or as far apart as any divisor of
 * `period`, when they are placed round-robin. A plain remainder would give all of the latter the
 * same adapter. Adding the higher digits, in base `equals`, spreads both kinds evenly. */
static size_t skew(size_t number, size_t equals, size_t period)
{
    size_t sum = number;
    for (size_t shared; (shared = gcd(period, equals)) > 1; period /= shared)
        sum += number /= equals;
    return sum % equals;
}

/* This rank's index among the `equals` nearest of `all` adapters. With as many ranks as adapters,
 * in order, the nth rank gets the nth adapter, which is usually the one beside the nth GPU. */
static size_t deal(const struct chooser *chooser, size_t equals, size_t all)
{
    size_t groups = (all + equals - 1) / equals;
    size_t period = groups / gcd(groups, chooser->nodes) * chooser->nodes;
    size_t first = (size_t)(chooser->nearest[0] - chooser->candidates);
    return (skew(chooser->local_rank, equals, period) + equals - skew(first, equals, period)) %
           equals;
}

static void describe(const struct btl_adapter offers[], const struct candidate *candidate,
                     struct adapter_choice *choice)
{
    const struct btl_adapter *offer = &offers[candidate->offer];
    *choice = (struct adapter_choice){candidate->offer, .network = candidate->port.network};
    if (offer->port)
        snprintf(choice->name, sizeof choice->name, "%s:%u", offer->device, offer->port);
    else
        snprintf(choice->name, sizeof choice->name, "%s", offer->device);
}

/* Takes up to `wanted` of the `equals` nearest, evenly spaced, so that the next rank takes others.
 */
static void take(struct chooser *chooser, size_t wanted, size_t equals, size_t all, bool is_spare)
{
    if (equals == 0)
        return;
    size_t start = deal(chooser, equals, all);
    wanted = wanted < equals ? wanted : equals;
    for (size_t i = 0; i < wanted; i++) {
        struct candidate *candidate = chooser->nearest[(start + i * equals / wanted) % equals];
        candidate->is_taken = true;
        describe(chooser->offers, candidate, &chooser->choices[chooser->taken]);
        chooser->choices[chooser->taken++].is_spare = is_spare;
    }
}

/* Farther adapters serve too where there are so few ranks that they would lie idle. Not for a GPU,
 * whose memory they reach at a fraction of their speed. */
static void take_rails(struct chooser *chooser, size_t most_rails, size_t ranks)
{
    const struct port *best = &chooser->candidates[0].port;
    size_t all = 1;
    while (all < chooser->count && merit(&chooser->candidates[all].port) == merit(best))
        all++;
    size_t rails = !is_usable(best) ? 1 : most_rails < all ? most_rails : all;
    size_t share = chooser->locality.has_gpu ? 0 : all / ranks;
    take(chooser, rails, find_nearest(chooser, best, false), all, false);
    rails = rails < share ? rails : share;
    while (chooser->taken < rails)
        take(chooser, rails - chooser->taken, find_nearest(chooser, best, false), all, false);
}

/* Beside InfiniBand, an Ethernet port is for storage or management, and no peer would choose it. */
static bool may_be_spare(const struct chooser *chooser, size_t index)
{
    const struct port *port = &chooser->candidates[index].port;
    if (chooser->candidates[0].port.is_infiniband && !port->is_infiniband)
        return false;
    for (size_t i = 0; i < index; i++)
        if (chooser->candidates[i].port.network == port->network)
            return false; /* that one stands for the network */
    return is_usable(port) && port->network;
}

static bool is_covered(const struct chooser *chooser, uint64_t network)
{
    for (size_t i = 0; i < chooser->taken; i++)
        if (chooser->choices[i].network == network)
            return true;
    return false;
}

/* More networks than a rank can open are taken to be routed. */
static void take_spares(struct chooser *chooser)
{
    size_t networks = 0;
    for (size_t i = 0; i < chooser->count; i++)
        networks += may_be_spare(chooser, i);
    for (size_t i = 0; networks <= BML_MAX_ADAPTERS && i < chooser->count; i++) {
        const struct port *port = &chooser->candidates[i].port;
        if (chooser->taken < BML_MAX_ADAPTERS && may_be_spare(chooser, i) &&
            !is_covered(chooser, port->network)) {
            size_t equals = find_nearest(chooser, port, true);
            take(chooser, 1, equals, equals, true);
        }
    }
}

size_t adapters_choose_on(const char *root, const struct processors *allowed,
                          const struct exchange *exchange, size_t most_rails,
                          const struct btl_adapter offers[], size_t count,
                          struct adapter_choice choices[BML_MAX_ADAPTERS])
{
    struct chooser chooser = {.candidates = calloc(count, sizeof *chooser.candidates),
                              .nearest = calloc(count, sizeof(struct candidate *)),
                              .count = count,
                              .offers = offers,
                              .choices = choices};
    if (count > 1 && chooser.candidates && chooser.nearest) {
        for (size_t i = 0; i < count; i++) {
            chooser.candidates[i].offer = i;
            hardware_find_port(root, &offers[i], &chooser.candidates[i].port);
        }
        qsort(chooser.candidates, count, sizeof *chooser.candidates, by_merit);
        exchange_find_local(exchange, exchange->rank, &chooser.local_rank);
        chooser.nodes = hardware_count_nodes(root);
        locality_open(&chooser.locality, root, allowed);
        take_rails(&chooser, most_rails < BML_MAX_ADAPTERS ? most_rails : BML_MAX_ADAPTERS,
                   exchange->local_count);
        take_spares(&chooser);
        locality_close(&chooser.locality);
    } else {
        struct candidate first = {0};
        hardware_find_port(root, offers, &first.port);
        describe(offers, &first, &choices[chooser.taken++]);
    }
    free(chooser.candidates);
    free((void *)chooser.nearest);
    return chooser.taken;
}

size_t adapters_choose(const struct exchange *exchange, size_t most_rails,
                       const struct btl_adapter offers[], size_t count,
                       struct adapter_choice choices[BML_MAX_ADAPTERS])
{
    struct processors allowed = {0}; /* if it stays empty, the rank counts as unbound */
    sched_getaffinity(0, sizeof allowed, allowed.sets);
    return adapters_choose_on("", &allowed, exchange, most_rails, offers, count, choices);
}
