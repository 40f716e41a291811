/* libfabric, loaded at run time so that its environment can be set first. */
#ifndef TERN_BTL_OFI_LIBRARY_H
#define TERN_BTL_OFI_LIBRARY_H

#include "btl/btl.h"
#include "btl/ofi/abi.h"

/* The rest of its interface is inline. */
struct ofi_library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    __typeof__(fi_version) *version;
};

/* The version of the interface that Tern asks it for. */
static inline uint32_t ofi_api_of(const struct ofi_library *library)
{
    return (uint32_t)size_min(library->version(), OFI_NEWEST_API);
}

/* It stays loaded, as its providers leave threads and exit handlers behind. */
enum tern_status ofi_load(const struct btl_host *host, struct ofi_library *library);

#endif
