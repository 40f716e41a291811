#include "btl/ofi/choice.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

/* FI_MR_BASIC, whose name libfabric 2 deprecates. Unlike the bits that it stands for, a provider
 * may not decline it. */
enum { BASIC_REGISTRATION = 1 };

enum { MOST_ADAPTERS = 64 };

/* ---- Filters ---- */

bool ofi_allows_provider(const struct ofi_preferences *preferences, const char *name)
{
    const struct ofi_filter *filter = &preferences->providers;
    const char *variable = getenv("FI_PROVIDER");
    bool selects = variable && *variable && *variable != '^';
    if (variable && *variable == '^' && ofi_is_named(variable + 1, name))
        return false;
    if (selects && !ofi_is_named(variable, name))
        return false;
    return *filter->include ? ofi_is_named(filter->include, name)
                            : selects || !ofi_is_named(filter->exclude, name);
}

/* One adapter may have several domains, as efa_0 has efa_0-rdm. */
static const char *adapter_of(const struct fi_info *info)
{
    bool has_name = ofi_medium_of(info) == OFI_HARDWARE && info->nic && info->nic->device_attr &&
                    info->nic->device_attr->name;
    return has_name ? info->nic->device_attr->name : info->domain_attr->name;
}

static bool allows_domain(const struct ofi_filter *filter, const struct fi_info *info)
{
    const char *list = *filter->include ? filter->include : filter->exclude;
    bool is_listed =
        ofi_is_named(list, info->domain_attr->name) || ofi_is_named(list, adapter_of(info));
    return is_listed == (*filter->include != '\0');
}

/* ---- Scores ---- */

/* From worst to best. */
enum fitness {
    USELESS,
    SOFTWARE,
    SOFTWARE_THAT_DISCONNECTS,
    MAKESHIFT, /* such as rxd over verbs, or efa-direct, whose packets end at one MTU */
    PSM3_ELSEWHERE,
    VERBS,
    PSM3_ON_INTEL,
    PSM2,
    NATIVE,
};
enum address_class { NO_USE, LINK_LOCAL, IPV6, ROUTINE, ADDRESS_CLASSES };

static enum fitness fitness_of_hardware(const struct fi_info *info)
{
    enum { INTEL = 0x8086 };
    const struct fi_device_attr *device = info->nic ? info->nic->device_attr : NULL;
    if (strchr(info->fabric_attr->prov_name, ';'))
        return ofi_is_one_of("verbs", info) && ofi_can_disconnect(info) ? VERBS : MAKESHIFT;
    if (ofi_is_one_of("efa,cxi,opx", info))
        return strcmp(info->fabric_attr->name, "efa-direct") == 0 ? MAKESHIFT : NATIVE;
    if (ofi_is_one_of("psm3", info))
        return device && device->vendor_id && strtoul(device->vendor_id, NULL, 16) == INTEL
                   ? PSM3_ON_INTEL
                   : PSM3_ELSEWHERE;
    return ofi_is_one_of("psm2", info) ? PSM2 : MAKESHIFT;
}

/* Over sockets, a job on one host stays on loopback, and any other must leave it. */
static enum address_class class_of_address(const struct fi_info *info, bool one_host)
{
    const struct sockaddr *address = info->src_addr;
    bool is_socket = ofi_medium_of(info) == OFI_SOCKETS;
    bool is_ip = info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
                 info->addr_format == FI_SOCKADDR_IN6;
    if (address && is_ip && address->sa_family == AF_INET) {
        in_addr_t four = ntohl(((const struct sockaddr_in *)info->src_addr)->sin_addr.s_addr);
        return !is_socket || (four >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) == one_host ? ROUTINE
                                                                                      : NO_USE;
    }
    if (address && is_ip && address->sa_family == AF_INET6) {
        const struct in6_addr *six = &((const struct sockaddr_in6 *)info->src_addr)->sin6_addr;
        if (IN6_IS_ADDR_LINKLOCAL(six))
            return is_socket ? NO_USE : LINK_LOCAL;
        return !is_socket || IN6_IS_ADDR_LOOPBACK(six) == one_host ? IPV6 : NO_USE;
    }
    return is_socket ? NO_USE : ROUTINE;
}

/* 0 for an offer of no use. */
static unsigned score_of(const struct fi_info *info, const struct btl_host *host,
                         const struct ofi_preferences *preferences)
{
    bool one_host = host->exchange->local_count == host->exchange->size;
    enum ofi_medium medium = ofi_medium_of(info);
    enum address_class address = class_of_address(info, one_host);
    if (!ofi_allows_provider(preferences, info->fabric_attr->prov_name) ||
        !allows_domain(&preferences->domains, info) ||
        info->domain_attr->mr_key_size > sizeof(uint64_t) || address == NO_USE ||
        (medium != OFI_HARDWARE && host->hardware_only) ||
        (medium == OFI_SHARED_MEMORY && !one_host))
        return 0;
    enum fitness fitness = medium == OFI_HARDWARE     ? fitness_of_hardware(info)
                           : ofi_can_disconnect(info) ? SOFTWARE_THAT_DISCONNECTS
                                                      : SOFTWARE;
    return (unsigned)fitness * ADDRESS_CLASSES + address;
}

/* ---- Asking libfabric ---- */

/* The modes are all those that this transport can obey. Below API 1.18, efa makes no RDMA reads on
 * its older adapters. */
static int list_offers(const struct ofi_library *library, const struct ofi_preferences *preferences,
                       uint64_t capabilities, struct fi_info **offers)
{
    struct fi_info *hints = library->dupinfo(NULL);
    *offers = NULL;
    if (!hints)
        return -FI_ENOMEM;
    hints->caps = FI_MSG | FI_RMA | capabilities;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        preferences->forces_registration
            ? BASIC_REGISTRATION
            : FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->mr_mode |= capabilities & FI_HMEM ? FI_MR_HMEM : 0;
    int error = library->getinfo(ofi_api_of(library), NULL, NULL, 0, hints, offers);
    library->freeinfo(hints);
    return error;
}

static bool is_same_provider(const struct fi_info *one, const struct fi_info *other)
{
    return strcmp(one->fabric_attr->prov_name, other->fabric_attr->prov_name) == 0;
}

/* The PSM family picks the nearest adapter by itself. The other interfaces of a host are seldom
 * meant for MPI, so a software provider gets only those that the user names. */
static bool may_have_several(const struct fi_info *best, const struct ofi_preferences *preferences)
{
    if (ofi_medium_of(best) == OFI_HARDWARE)
        return !ofi_is_one_of("psm2,psm3,opx", best);
    return *preferences->domains.include;
}

/* Among equals, libfabric lists its own favourites first. Null if none is of use. */
static const struct fi_info *pick(struct btl_host *host, const struct ofi_preferences *preferences,
                                  const struct fi_info *offers)
{
    const struct fi_info *equals[MOST_ADAPTERS];
    struct btl_adapter adapters[MOST_ADAPTERS];
    size_t count = 0;
    unsigned highest = 0;
    for (const struct fi_info *offer = offers; offer; offer = offer->next) {
        unsigned score = score_of(offer, host, preferences);
        if (score > highest) {
            highest = score;
            count = 0;
        }
        bool is_new = score && score == highest && count < MOST_ADAPTERS &&
                      (!count || (is_same_provider(offer, equals[0]) &&
                                  may_have_several(offer, preferences)));
        for (size_t i = 0; is_new && i < count; i++)
            is_new = strcmp(adapters[i].device, adapter_of(offer)) != 0;
        if (is_new) {
            equals[count] = offer;
            adapters[count++] = (struct btl_adapter){adapter_of(offer), 0};
        }
    }
    if (!count)
        return NULL;
    return equals[host->choose_adapter ? host->choose_adapter(host, adapters, count) : 0];
}

/* The same offer with access to device memory, or null. That access is no reason to take another
 * provider or domain than the other ranks. */
static struct fi_info *with_devices(const struct btl_host *host, const struct ofi_library *library,
                                    const struct ofi_preferences *preferences,
                                    const struct fi_info *plain)
{
    struct fi_info *offers, *capable = NULL;
    list_offers(library, preferences, FI_HMEM, &offers);
    for (const struct fi_info *offer = offers; offer && !capable; offer = offer->next)
        if (offer->caps & FI_HMEM && is_same_provider(offer, plain) &&
            strcmp(offer->domain_attr->name, plain->domain_attr->name) == 0 &&
            score_of(offer, host, preferences) == score_of(plain, host, preferences))
            capable = library->dupinfo(offer);
    library->freeinfo(offers);
    return capable;
}

enum tern_status ofi_choose(struct btl_host *host, const struct ofi_library *library,
                            const struct ofi_preferences *preferences, struct fi_info **chosen)
{
    struct fi_info *offers;
    int error = list_offers(library, preferences, 0, &offers);
    if (error && error != -FI_ENODATA)
        return btl_fail(host, TERN_UNAVAILABLE, "fi_getinfo failed: %s", library->strerror(-error));
    const struct fi_info *best = pick(host, preferences, offers);
    *chosen = NULL;
    if (best && preferences->devices == OFI_DEVICES_ALWAYS && ofi_medium_of(best) == OFI_HARDWARE)
        *chosen = with_devices(host, library, preferences, best);
    if (best && !*chosen && (*chosen = library->dupinfo(best)))
        (*chosen)->caps &= ~FI_HMEM;
    library->freeinfo(offers);
    if (*chosen)
        return TERN_OK;
    if (best)
        return btl_fail(host, TERN_UNAVAILABLE, "out of memory");
    return btl_fail(host, TERN_UNAVAILABLE,
                    "no %s provider suits this job; compare `fi_info -t FI_EP_RDM` with "
                    "FI_PROVIDER, btl_ofi_provider_include and btl_ofi_domain_include",
                    host->hardware_only ? "hardware" : "libfabric");
}
