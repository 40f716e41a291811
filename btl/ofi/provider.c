#include "btl/ofi/provider.h"
#include "opal/util/names.h"

#include <string.h>

/* libfabric ignores case in FI_PROVIDER. */
static bool is_listed(const char *list, const char *name, size_t length)
{
    for (size_t span = 0; (span = names_next(&list, span));)
        if (span == length && strncasecmp(list, name, length) == 0)
            return true;
    return false;
}

bool ofi_is_named(const char *list, const char *name)
{
    size_t core = strcspn(name, ";");
    return is_listed(list, name, strlen(name)) || is_listed(list, name, core) ||
           (name[core] && ofi_is_named(list, name + core + 1));
}

enum ofi_medium ofi_medium_of(const struct fi_info *info)
{
    const struct fi_fabric_attr *fabric = info->fabric_attr;
    if (ofi_is_one_of("shm,sm2", info))
        return OFI_SHARED_MEMORY;
    /* psm3 also runs on sockets, and says so in the fabric's name. */
    bool sockets = ofi_is_one_of("tcp,net,udp,sockets", info) ||
                   strncmp(fabric->name, "TCP-", 4) == 0 || strncmp(fabric->name, "UDP-", 4) == 0;
    return sockets ? OFI_SOCKETS : OFI_HARDWARE;
}

bool ofi_can_disconnect(const struct fi_info *info)
{
    return ofi_is_one_of("ofi_rxm", info);
}

/* An adapter checks the key for each packet. A protocol in software may check only at the start. */
bool ofi_may_write(const struct fi_info *info)
{
    return ofi_can_disconnect(info) ||
           (ofi_medium_of(info) == OFI_HARDWARE && !ofi_is_one_of("psm2,psm3,opx", info));
}

bool ofi_may_read(const struct fi_info *info)
{
    /* Before libfabric 1.18, tcp crashes if a connection ends in the middle of a read. A provider's
     * version is 100 * major + minor, then the revision. */
    if (ofi_is_one_of("tcp", info) && FI_MAJOR(info->fabric_attr->prov_version) < 118)
        return false;
    /* Only under FI_MR_LOCAL does a read need the registration of the buffer that it fills. */
    return ofi_can_disconnect(info) ||
           (ofi_may_write(info) && info->domain_attr->mr_mode & FI_MR_LOCAL);
}

/* rxm passes the flag on. tcp obeys it, and verbs does not. */
bool ofi_completes_writes_early(const struct fi_info *info)
{
    return ofi_is_one_of("verbs", info);
}

/* cxi never uses the descriptor. Older versions ignore the flag, and register an empty range. */
bool ofi_takes_dmabufs(const struct fi_info *info)
{
    return ofi_is_one_of("verbs,efa", info);
}

size_t ofi_own_locked_bytes(const struct fi_info *info, size_t rxm_receives)
{
    /* With their headers. rxm's pools for sending and for receiving grow by whole chunks. */
    enum { RXM_BUFFER = 17 << 10, RXM_CHUNK = 1024, EFA_BUFFER = 9 << 10 };
    if (ofi_is_one_of("verbs", info))
        return (RXM_CHUNK + size_round_up(rxm_receives, RXM_CHUNK)) * RXM_BUFFER;
    bool has_pools =
        ofi_is_one_of("efa", info) && strcmp(info->fabric_attr->name, "efa-direct") != 0;
    return has_pools ? (info->tx_attr->size + info->rx_attr->size) * EFA_BUFFER : 0;
}
