#include "ompi/tools/launcher/hosts.h"

#include "ompi/tools/launcher/report.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool is_loopback(const char *name)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, name, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(name, "localhost") == 0;
}

static bool is_own_address(const char *name, int flags)
{
    struct addrinfo *wanted = NULL;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = flags}, &wanted) != 0)
        return false;
    static struct ifaddrs *interfaces; /* kept, as a hostfile may hold thousands of addresses */
    if (!interfaces)
        getifaddrs(&interfaces);
    bool found = false;
    for (const struct ifaddrs *own = interfaces; own && !found; own = own->ifa_next)
        found = own->ifa_addr && own->ifa_addr->sa_family == wanted->ai_family &&
                memcmp(own->ifa_addr, wanted->ai_addr, wanted->ai_addrlen) == 0;
    freeaddrinfo(wanted);
    return found;
}

bool hosts_resolves_here(const char *name)
{
    return is_own_address(name, 0);
}

/* Either name may lack its domain. */
static bool is_same_name(const char *one, const char *other)
{
    size_t shorter = size_min(strlen(one), strlen(other));
    return strncasecmp(one, other, shorter) == 0 &&
           (one[shorter] == other[shorter] || one[shorter] == '.' || other[shorter] == '.');
}

static struct host host_named(const char *name)
{
    struct host host = {0};
    gethostname(host.name, sizeof host.name);
    bool loopback = is_loopback(name);
    host.is_local =
        loopback || is_same_name(name, host.name) || is_own_address(name, AI_NUMERICHOST);
    /* Hydra would have the other hosts call back to a loopback name. */
    if (!loopback)
        snprintf(host.name, sizeof host.name, "%s", name);
    return host;
}

struct host *hosts_find(const struct host_list *list, const struct host *host)
{
    /* Backwards, as a batch system's file repeats each host's line at once. */
    for (uint32_t i = list->count; i-- > 0;)
        if (host->is_local ? list->hosts[i].is_local
                           : strcasecmp(list->hosts[i].name, host->name) == 0)
            return &list->hosts[i];
    return NULL;
}

static struct host *find_or_append(struct host_list *list, const char *name)
{
    struct host host = host_named(name), *known = hosts_find(list, &host);
    if (known)
        return known;
    list->hosts = reallocarray(list->hosts, list->count + 1, sizeof host);
    if (!list->hosts)
        report_fatal(EXIT_FAILURE, "out of memory");
    list->hosts[list->count] = host;
    return &list->hosts[list->count++];
}

void hosts_add(struct host_list *list, const char *name, uint32_t slots, uint32_t max_slots)
{
    struct host *host = find_or_append(list, name);
    host->slots += slots;
    host->max_slots = (uint32_t)size_min(host->max_slots + max_slots, RANKS_MAX);
    list->slots += slots;
    if (list->slots > RANKS_MAX)
        report_fatal(EXIT_USAGE, "the hosts have more than %d slots", RANKS_MAX);
}

/* Goes round the hosts until the ranks are placed or the room is used up. Returns how many are
 * left. */
static uint32_t distribute(struct host_list *list, uint32_t ranks, bool past_slots)
{
    uint32_t most = past_slots || list->round_robin ? 1 : RANKS_MAX;
    for (uint32_t before = 0; ranks && ranks != before;) {
        before = ranks;
        for (struct host *host = list->hosts; host < list->hosts + list->count; host++) {
            uint32_t room = (past_slots ? host->max_slots : host->slots) - host->ranks;
            uint32_t share = (uint32_t)size_min(size_min(room, most), ranks);
            host->ranks += share;
            ranks -= share;
        }
    }
    return ranks;
}

bool hosts_place(struct host_list *list)
{
    uint32_t left = distribute(list, distribute(list, list->ranks, false), true);
    if (left)
        report_fatal(EXIT_USAGE, "%u ranks are more than the %u that %s allows", list->ranks,
                     list->ranks - left, list->limit ? list->limit : "max_slots");
    for (uint32_t i = 0; i < list->count; i++)
        if (list->hosts[i].ranks && !list->hosts[i].is_local)
            return true;
    return false;
}
