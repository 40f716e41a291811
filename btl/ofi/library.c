#include "btl/ofi/library.h"

#include "config.h"

#include <dlfcn.h>

enum tern_status ofi_load(const struct btl_host *host, struct ofi_library *library)
{
    void *handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        handle = dlopen(OFI_LIBDIR "/libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (handle && (library->getinfo = dlsym(handle, "fi_getinfo")) &&
        (library->dupinfo = dlsym(handle, "fi_dupinfo")) &&
        (library->freeinfo = dlsym(handle, "fi_freeinfo")) &&
        (library->fabric = dlsym(handle, "fi_fabric")) &&
        (library->strerror = dlsym(handle, "fi_strerror")) &&
        (library->version = dlsym(handle, "fi_version")))
        return TERN_OK;
    return btl_fail(host, TERN_UNAVAILABLE, "cannot load libfabric: %s", dlerror());
}
