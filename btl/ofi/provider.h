/* What each of libfabric's providers can be trusted with, beyond what its fi_info says. */
#ifndef TERN_BTL_OFI_PROVIDER_H
#define TERN_BTL_OFI_PROVIDER_H

#include "btl/ofi/library.h"

/* Whether a list, separated by commas, has the name. A layered provider, "verbs;ofi_rxm", goes by
 * its whole name and by each part. */
bool ofi_is_named(const char *list, const char *name);

static inline bool ofi_is_one_of(const char *providers, const struct fi_info *info)
{
    return ofi_is_named(providers, info->fabric_attr->prov_name);
}

enum ofi_medium { OFI_HARDWARE, OFI_SOCKETS, OFI_SHARED_MEMORY };

enum ofi_medium ofi_medium_of(const struct fi_info *info);

/* Whether removing a peer's address closes the connection to it. */
bool ofi_can_disconnect(const struct fi_info *info);

/* libfabric cannot cancel a read or a write. So they are used only where closing the connection, or
 * the registration, stops one that is under way. */
bool ofi_may_read(const struct fi_info *info);
bool ofi_may_write(const struct fi_info *info);

/* Whether a write completes when the peer's adapter has it, in spite of FI_DELIVERY_COMPLETE. */
bool ofi_completes_writes_early(const struct fi_info *info);

/* Whether it can register a dma-buf, given an interface that has them. */
bool ofi_takes_dmabufs(const struct fi_info *info);

/* The memory that the provider will lock for its own buffers, in bytes; 0 if that is not known.
 * `rxm_receives` is as in struct ofi_tuning. */
size_t ofi_own_locked_bytes(const struct fi_info *info, size_t rxm_receives);

#endif
