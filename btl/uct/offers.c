/* The devices that the engine may choose among. Listing them opens every adapter, so the list is
 * made once, and kept for the process's further instances of the transport. */
#include "btl/uct/transport.h"

#include <stdlib.h>

enum { MOST_OFFERS = 128 };

struct offer {
    char device[UCT_DEVICE_NAME_MAX], adapter[UCT_DEVICE_NAME_MAX]; /* mlx5_0:1, and mlx5_0 */
};

/* The engine opens and closes transports on one thread. */
static struct {
    struct offer list[MOST_OFFERS];
    size_t count, users;
    bool are_hardware;
} offers;

static size_t rank_for_messages(const struct transport *transport, const struct lane *lane)
{
    return lane_is_worth_opening(transport, lane, MESSAGES)
               ? filter_rank(&transport->settings.filter, lane->resource.tl_name, false)
               : SIZE_MAX;
}

/* Its domain is null if there is none. */
static struct lane most_preferred(const struct transport *transport)
{
    struct lane best = {0};
    size_t best_rank = SIZE_MAX;
    LIST_EACH (const struct domain, domain, &transport->domains, link)
        for (unsigned i = 0; i < domain->resource_count; i++) {
            struct lane lane = {.domain = domain, .resource = domain->resources[i]};
            size_t rank = rank_for_messages(transport, &lane);
            if (rank < best_rank)
                best = lane, best_rank = rank;
        }
    return best;
}

static void add_offer(const char *device)
{
    for (size_t i = 0; i < offers.count; i++)
        if (strcmp(offers.list[i].device, device) == 0)
            return;
    if (offers.count == MOST_OFFERS)
        return;
    struct offer *offer = &offers.list[offers.count++];
    snprintf(offer->device, sizeof offer->device, "%s", device);
    snprintf(offer->adapter, sizeof offer->adapter, "%.*s", (int)strcspn(device, ":"), device);
}

static int by_name(const void *one, const void *other)
{
    return strverscmp(((const struct offer *)one)->device, ((const struct offer *)other)->device);
}

/* An adapter with rc is as good as one with dc, so that the engine can go by speed. One that has
 * only ud is not. Which tcp device is best shows only once they are open, so those are offered only
 * if the user has named them. */
static void list_offers(const struct transport *transport)
{
    struct lane best = most_preferred(transport);
    offers.count = 0;
    if (!best.domain || lane_shares_memory(&best) ||
        (lane_is_tcp(&best) && !transport->settings.names_devices))
        return;
    offers.are_hardware = lane_is_hardware(&best);
    LIST_EACH (const struct domain, domain, &transport->domains, link)
        for (unsigned i = 0; i < domain->resource_count; i++) {
            struct lane lane = {.domain = domain, .resource = domain->resources[i]};
            if (rank_for_messages(transport, &lane) != SIZE_MAX && !lane_shares_memory(&lane) &&
                lane_is_tcp(&lane) == lane_is_tcp(&best) && lane_is_ud(&lane) == lane_is_ud(&best))
                add_offer(lane.resource.dev_name);
        }
    qsort(offers.list, offers.count, sizeof *offers.list, by_name);
}

static const struct offer *ask_engine(struct btl_host *host)
{
    struct btl_adapter adapters[MOST_OFFERS];
    for (size_t i = 0; i < offers.count; i++) {
        const char *port = strchr(offers.list[i].device, ':');
        adapters[i] = (struct btl_adapter){offers.list[i].adapter,
                                           port ? (unsigned)strtoul(port + 1, NULL, 10) : 0};
    }
    return &offers.list[host->choose_adapter(host, adapters, offers.count)];
}

bool offers_choose(struct transport *transport)
{
    bool is_listed = offers.users++ > 0 && offers.count > 0;
    transport->uses_offers = true;
    if (!is_listed) {
        domains_open(transport, NULL);
        list_offers(transport);
    }
    if (!offers.count)
        return false;
    const struct offer *offer = ask_engine(transport->btl.host);
    memcpy(transport->device, offer->device, sizeof transport->device);
    if (is_listed)
        domains_open(transport, offer->adapter);
    return offers.are_hardware;
}

void offers_release(struct transport *transport)
{
    offers.users -= transport->uses_offers;
}
