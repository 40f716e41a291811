#include "btl/ofi/library.h"

#include "config.h"

#include <dlfcn.h>
#include <stdlib.h>

static const struct {
    const char *name, *value;
} variables[] = {
    /* libfabric's own registration cache would patch the allocator. */
    {"FI_MR_CACHE_MONITOR", "disabled"},
    {"FI_MR_CACHE_MAX_COUNT", "0"},
    /* The PSM libraries would take over signals, and pin the process to a core. */
    {"IPATH_NO_BACKTRACE", "1"},
    {"IPATH_NO_CPUAFFINITY", "1"},
    {"HFI_NO_CPUAFFINITY", "1"},
    /* rxm would keep the connection to a lost peer, and its transfers could resume. */
    {"FI_AV_REMOVE_CLEANUP", "1"},
    /* Over tcp, rxm would touch 64 MiB of buffers in every process. */
    {"FI_OFI_RXM_MSG_RX_SIZE", "128"},
};

unsigned ofi_set_environment(void)
{
    unsigned changed = 0;
    for (size_t i = 0; i < LENGTH_OF(variables); i++)
        if (!getenv(variables[i].name) && setenv(variables[i].name, variables[i].value, 0) == 0)
            changed |= 1U << i;
    return changed;
}

void ofi_restore_environment(unsigned changed)
{
    for (size_t i = 0; i < LENGTH_OF(variables); i++)
        if (changed & 1U << i)
            unsetenv(variables[i].name);
}

enum tern_status ofi_load(const struct btl_host *host, struct ofi_library *library)
{
    void *handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        handle = dlopen(OFI_LIBDIR "/libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (handle && (library->getinfo = dlsym(handle, "fi_getinfo")) &&
        (library->dupinfo = dlsym(handle, "fi_dupinfo")) &&
        (library->freeinfo = dlsym(handle, "fi_freeinfo")) &&
        (library->fabric = dlsym(handle, "fi_fabric")) &&
        (library->strerror = dlsym(handle, "fi_strerror")))
        return TERN_OK;
    host->describe("cannot load libfabric: %s", dlerror());
    return TERN_UNAVAILABLE;
}
