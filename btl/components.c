#include "btl/components.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct btl_component *const built_in[] = {&btl_self_component, &btl_sm_component};

const struct btl_component *btl_built_in(size_t index)
{
    return index < LENGTH_OF(built_in) ? built_in[index] : NULL;
}

static enum tern_status load(const char *file, const struct btl_component **component)
{
    void *module = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    *component = module ? dlsym(module, "tern_btl_component") : NULL;
    if (!*component)
        return status_fail(TERN_FAILED, "cannot load a transport: %s", dlerror());
    if ((*component)->interface_version != BTL_INTERFACE_VERSION)
        return status_fail(TERN_FAILED,
                           "%s was built for version %u of the transport interface, not %d", file,
                           (unsigned)(*component)->interface_version, BTL_INTERFACE_VERSION);
    return TERN_OK;
}

enum tern_status btl_find_component(const char *name, const char *path,
                                    const struct btl_component **component)
{
    char names[64] = "";
    for (size_t i = 0; (*component = btl_built_in(i)); i++) {
        if (strcmp((*component)->name, name) == 0)
            return TERN_OK;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", (*component)->name);
    }
    while (*path) {
        size_t length = strcspn(path, ":");
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%.*s/tern_btl_%s.so", (int)length, path, name);
        if (length && access(file, F_OK) == 0)
            return load(file, component);
        path += length + (path[length] == ':');
    }
    return status_fail(TERN_BAD_VALUE,
                       "parameter btl names the transport \"%s\", which is neither built in (%s) "
                       "nor a module in btl_base_module_path",
                       name, names);
}
