#include "bml/components.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct btl_component *const built_in[] = {&btl_self_component, &btl_sm_component,
                                                       &btl_tcp_component, &btl_cuda_component};

const struct btl_component *bml_built_in(size_t index)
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
                           "%s was built for version %u of the transport interface, and this Tern "
                           "has version %d; rebuild the module against this installation",
                           file, (unsigned)(*component)->interface_version, BTL_INTERFACE_VERSION);
    return TERN_OK;
}

/* Names the module's file in the next directory, and steps past that. `*path` ends as null. */
static bool next_file(const char **path, const char *name, char file[PATH_MAX])
{
    if (!*path)
        return false;
    *path += strspn(*path, ":");
    const char *directory = **path ? *path : TERN_MODULE_DIR;
    size_t length = **path ? strcspn(directory, ":") : strlen(directory);
    snprintf(file, PATH_MAX, "%.*s/tern_btl_%s.so", (int)length, directory, name);
    *path = **path ? *path + length : NULL;
    return true;
}

enum tern_status bml_find_component(const char *name, const char *path,
                                    const struct btl_component **component)
{
    char names[64] = "";
    for (size_t i = 0; (*component = bml_built_in(i)); i++) {
        if (strcmp((*component)->name, name) == 0)
            return TERN_OK;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", (*component)->name);
    }
    for (char file[PATH_MAX]; next_file(&path, name, file);)
        if (access(file, F_OK) == 0)
            return load(file, component);
    return status_fail(TERN_NOT_FOUND,
                       "parameter btl names the transport \"%s\", which is neither built in (%s) "
                       "nor a module in btl_base_module_path or %s",
                       name, names, TERN_MODULE_DIR);
}

const struct btl_component *bml_module(size_t index, const char *path)
{
    const struct btl_component *found = NULL, *component;
    for (char pattern[PATH_MAX]; !found && next_file(&path, "*", pattern);) {
        glob_t files = {0};
        glob(pattern, 0, NULL, &files);
        for (size_t i = 0; !found && i < files.gl_pathc; i++)
            if (load(files.gl_pathv[i], &component) == TERN_OK && index-- == 0)
                found = component;
        globfree(&files);
    }
    return found;
}
