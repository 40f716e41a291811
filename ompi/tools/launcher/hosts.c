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

/* The interface whose address `name` leads to; or null. */
static const struct ifaddrs *own_interface(const char *name, int flags)
{
    struct addrinfo *addresses = NULL;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = flags}, &addresses) != 0)
        return NULL;
    static struct ifaddrs *interfaces; /* kept, as a hostfile may hold thousands of addresses */
    if (!interfaces)
        getifaddrs(&interfaces);
    const struct ifaddrs *own = interfaces;
    while (own && !(own->ifa_addr && own->ifa_addr->sa_family == addresses->ai_family &&
                    memcmp(own->ifa_addr, addresses->ai_addr, addresses->ai_addrlen) == 0))
        own = own->ifa_next;
    freeaddrinfo(addresses);
    return own;
}

bool hosts_resolves_here(const char *name)
{
    return own_interface(name, 0) != NULL;
}

char *hosts_own_network(const char *name)
{
    const struct ifaddrs *own = own_interface(name, 0);
    char address[NI_MAXHOST];
    if (!own || getnameinfo(own->ifa_addr, sizeof(struct sockaddr_in6), address, sizeof address,
                            NULL, 0, NI_NUMERICHOST) != 0)
        return NULL;
    return format_or_exit("%.*s/%d", (int)strcspn(address, "%"), address,
                          own->ifa_addr->sa_family == AF_INET ? 32 : 128);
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
        loopback || is_same_name(name, host.name) || own_interface(name, AI_NUMERICHOST);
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

static void copy_if_lacking(char **own, const char *other)
{
    if (!*own && other)
        *own = format_or_exit("%s", other);
}

struct host *hosts_merge(struct host_list *list, const struct host *host)
{
    struct host *entry = hosts_find(list, host);
    if (!entry) {
        list->hosts = reallocate_or_exit(list->hosts, list->count + 1, sizeof *host);
        entry = &list->hosts[list->count++];
        *entry = (struct host){.is_local = host->is_local};
        memcpy(entry->name, host->name, sizeof entry->name);
    }
    copy_if_lacking(&entry->user, host->user);
    copy_if_lacking(&entry->address, host->address);
    entry->port = entry->port ? entry->port : host->port;
    return entry;
}

static struct host *add_slots(struct host_list *list, const struct host *model, uint32_t slots,
                              uint32_t max_slots)
{
    struct host *host = hosts_merge(list, model);
    host->slots += slots;
    host->max_slots = (uint32_t)size_min(host->max_slots + max_slots, RANKS_MAX);
    list->slots += slots;
    if (list->slots > RANKS_MAX)
        report_fatal(EXIT_USAGE, "the hosts have more than %d slots", RANKS_MAX);
    return host;
}

struct host *hosts_add(struct host_list *list, const char *name, uint32_t slots, uint32_t max_slots)
{
    struct host host = host_named(name);
    return add_slots(list, &host, slots, max_slots);
}

struct host_list hosts_select(const struct host_list *file, const struct host_list *named)
{
    for (uint32_t i = 0; i < named->count; i++)
        if (!hosts_find(file, &named->hosts[i]))
            report_fatal(EXIT_USAGE, "--host chooses among the hostfile's hosts, and %s is not one",
                         named->hosts[i].name);
    struct host_list list = {.wraps = file->wraps || named->wraps};
    for (uint32_t i = 0; i < file->count; i++) {
        const struct host *host = &file->hosts[i];
        const struct host *chosen = named->count ? hosts_find(named, host) : host;
        if (!chosen)
            continue;
        uint32_t most = (uint32_t)size_min(host->max_slots, chosen->max_slots);
        add_slots(&list, chosen, (uint32_t)size_min(chosen->slots, most), most);
        hosts_merge(&list, host);
    }
    return list;
}

struct host_list hosts_complete(const struct host_list *named, const struct host_list *file)
{
    struct host_list list = {.wraps = named->wraps};
    for (uint32_t i = 0; i < named->count; i++) {
        const struct host *host = &named->hosts[i], *listed = hosts_find(file, host);
        add_slots(&list, host, host->slots, host->max_slots);
        if (listed)
            hosts_merge(&list, listed);
    }
    return list;
}

static void free_host(const struct host *host)
{
    free(host->user);
    free(host->address);
}

void hosts_remove_local(struct host_list *list)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list->count; i++)
        if (list->hosts[i].is_local)
            free_host(&list->hosts[i]);
        else
            list->hosts[kept++] = list->hosts[i];
    list->count = kept;
}

void hosts_free(struct host_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        free_host(&list->hosts[i]);
    free(list->hosts);
    *list = (struct host_list){0};
}

/* How many ranks a host takes each time that its turn comes. */
static uint32_t turn_of(const struct host_list *list, const struct host *host, bool past_slots)
{
    if (list->round_robin || (past_slots && !list->wraps))
        return 1;
    return host->slots;
}

/* Goes round the hosts until the ranks are placed or the room is used up. Returns how many are
 * left. */
static uint32_t distribute(struct host_list *list, uint32_t ranks, bool past_slots)
{
    for (uint32_t before = 0; ranks && ranks != before;) {
        before = ranks;
        for (struct host *host = list->hosts; host < list->hosts + list->count; host++) {
            uint32_t room = (past_slots ? host->max_slots : host->slots) - host->ranks;
            uint32_t share =
                (uint32_t)size_min(size_min(room, turn_of(list, host, past_slots)), ranks);
            host->ranks += share;
            ranks -= share;
        }
    }
    return ranks;
}

void hosts_place(struct host_list *list)
{
    uint32_t left = distribute(list, distribute(list, list->ranks, false), true);
    if (left)
        report_fatal(EXIT_USAGE, "%u ranks are more than the %u that %s allows", list->ranks,
                     list->ranks - left, list->limit ? list->limit : "max_slots");
}
