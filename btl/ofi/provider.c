#include "btl/ofi/provider.h"
#include "opal/util/names.h"

#include <netinet/in.h>
#include <string.h>

/* FI_MR_BASIC, whose name libfabric 2 deprecates. Unlike the bits that it stands for, a provider
 * may not decline it. */
enum { BASIC_REGISTRATION = 1 };

/* The parts of an offer's score, which add up. */
enum { USELESS = 0, USABLE = 1, OVER_IPV4 = 2, CAN_DISCONNECT = 4, HARDWARE = 8 };

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (size_t span = 0; (span = names_next(&list, span));)
        if (span == length && strncmp(list, name, length) == 0)
            return true;
    return false;
}

/* A layered provider, "verbs;ofi_rxm", goes by its whole name and by each part. */
static bool is_named(const char *list, const char *name)
{
    size_t core = strcspn(name, ";");
    return is_listed(list, name, strlen(name)) || is_listed(list, name, core) ||
           (name[core] && is_named(list, name + core + 1));
}

static bool passes(struct ofi_filter filter, const char *name)
{
    return *filter.include ? is_named(filter.include, name) : !is_named(filter.exclude, name);
}

enum ofi_medium ofi_medium_of(const struct fi_info *info)
{
    const struct fi_fabric_attr *fabric = info->fabric_attr;
    if (is_named("shm,sm2", fabric->prov_name))
        return OFI_SHARED_MEMORY;
    /* psm3 also runs on sockets, and says so in the fabric's name. */
    bool sockets = is_named("tcp,net,udp,sockets", fabric->prov_name) ||
                   strncmp(fabric->name, "TCP-", 4) == 0 || strncmp(fabric->name, "UDP-", 4) == 0;
    return sockets ? OFI_SOCKETS : OFI_HARDWARE;
}

bool ofi_can_disconnect(const struct fi_info *info)
{
    return is_named("ofi_rxm", info->fabric_attr->prov_name);
}

/* An adapter checks the key for each packet. A protocol in software may check only at the start. */
bool ofi_may_write(const struct fi_info *info)
{
    return ofi_can_disconnect(info) || (ofi_medium_of(info) == OFI_HARDWARE &&
                                        !is_named("psm2,psm3,opx", info->fabric_attr->prov_name));
}

bool ofi_may_read(const struct fi_info *info)
{
    /* Before libfabric 1.18, tcp crashes if a connection ends in the middle of a read. A provider's
     * version is 100 * major + minor, then the revision. */
    if (is_named("tcp", info->fabric_attr->prov_name) &&
        FI_MAJOR(info->fabric_attr->prov_version) < 118)
        return false;
    /* Only under FI_MR_LOCAL does a read need the registration of the buffer that it fills. */
    return ofi_can_disconnect(info) ||
           (ofi_may_write(info) && info->domain_attr->mr_mode & FI_MR_LOCAL);
}

/* A job on one host stays on loopback, and any other must leave it. */
static unsigned score_of_socket(const struct fi_info *info, bool one_host)
{
    if (info->src_addr && info->addr_format == FI_SOCKADDR_IN) {
        const struct sockaddr_in *address = info->src_addr;
        bool loopback = ntohl(address->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        return loopback == one_host ? USABLE + OVER_IPV4 : USELESS;
    }
    if (info->src_addr && info->addr_format == FI_SOCKADDR_IN6) {
        const struct in6_addr *address = &((const struct sockaddr_in6 *)info->src_addr)->sin6_addr;
        bool loopback = IN6_IS_ADDR_LOOPBACK(address);
        return loopback == one_host && !IN6_IS_ADDR_LINKLOCAL(address) ? USABLE : USELESS;
    }
    return USELESS;
}

static unsigned score_of(const struct fi_info *info, const struct btl_host *host,
                         const struct ofi_preferences *preferences)
{
    if (!passes(preferences->providers, info->fabric_attr->prov_name) ||
        !passes(preferences->domains, info->domain_attr->name) ||
        info->domain_attr->mr_key_size > sizeof(uint64_t))
        return USELESS;
    enum ofi_medium medium = ofi_medium_of(info);
    if (medium == OFI_HARDWARE)
        return HARDWARE;
    if (host->hardware_only)
        return USELESS;
    bool one_host = host->exchange->local_count == host->exchange->size;
    if (medium == OFI_SHARED_MEMORY)
        return one_host ? USABLE : USELESS;
    unsigned score = score_of_socket(info, one_host);
    return score && ofi_can_disconnect(info) ? score + CAN_DISCONNECT : score;
}

/* The modes are all those that this transport can obey. */
static void fill_hints(struct fi_info *hints, const struct ofi_preferences *preferences)
{
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        preferences->forces_registration
            ? BASIC_REGISTRATION
            : FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
}

static enum tern_status choose(const struct btl_host *host, const struct ofi_library *library,
                               const struct ofi_preferences *preferences, bool for_devices,
                               struct fi_info **chosen)
{
    struct fi_info *hints = library->dupinfo(NULL), *offers = NULL;
    int error = -FI_ENOMEM;
    if (hints) {
        fill_hints(hints, preferences);
        hints->caps |= for_devices ? FI_HMEM : 0;
        hints->domain_attr->mr_mode |= for_devices ? FI_MR_HMEM : 0;
        error =
            library->getinfo(FI_VERSION(1, for_devices ? 10 : 9), NULL, NULL, 0, hints, &offers);
        library->freeinfo(hints);
    }
    if (error && error != -FI_ENODATA)
        return btl_fail(host, TERN_UNAVAILABLE, "fi_getinfo failed: %s", library->strerror(-error));

    /* libfabric lists its own favourites first. */
    const struct fi_info *best = NULL;
    unsigned highest = USELESS;
    for (const struct fi_info *offer = offers; offer; offer = offer->next) {
        unsigned score = score_of(offer, host, preferences);
        if (score > highest) {
            highest = score;
            best = offer;
        }
    }
    *chosen = best ? library->dupinfo(best) : NULL;
    library->freeinfo(offers);
    if (*chosen)
        return TERN_OK;
    if (best)
        host->describe("out of memory");
    else
        host->describe("no %s provider suits this job; compare `fi_info -t FI_EP_RDM` with "
                       "btl_ofi_provider_include and btl_ofi_domain_include",
                       host->hardware_only ? "hardware" : "libfabric");
    return TERN_UNAVAILABLE;
}

/* Device memory is no reason to take another provider or domain than the other ranks. */
enum tern_status ofi_choose(const struct btl_host *host, const struct ofi_library *library,
                            const struct ofi_preferences *preferences, struct fi_info **chosen)
{
    enum tern_status status = choose(host, library, preferences, false, chosen);
    if (status != TERN_OK)
        return status;
    struct fi_info *plain = *chosen, *capable;
    plain->caps &= ~FI_HMEM;
    if (preferences->devices != OFI_DEVICES_ALWAYS || ofi_medium_of(plain) != OFI_HARDWARE ||
        choose(host, library, preferences, true, &capable) != TERN_OK)
        return TERN_OK;
    bool is_same = capable->caps & FI_HMEM &&
                   strcmp(capable->fabric_attr->prov_name, plain->fabric_attr->prov_name) == 0 &&
                   strcmp(capable->domain_attr->name, plain->domain_attr->name) == 0;
    *chosen = is_same ? capable : plain;
    library->freeinfo(is_same ? plain : capable);
    return TERN_OK;
}
