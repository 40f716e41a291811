#include "btl/uct/library.h"

#include "config.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct ucx ucx;

/* Each library is named in full, as LD_LIBRARY_PATH could otherwise mix two installations. Only
 * libucp can tell the version. None is ever unloaded: UCX does not survive that. */
static void *open_libraries(const char *directory)
{
    static const char *const names[] = {"libucs.so.0", "libuct.so.0", "libucp.so.0"};
    bool loaded_already = dlopen("libucs.so.0", RTLD_NOW | RTLD_NOLOAD);
    if (loaded_already || (!*directory && access(UCX_LIBDIR "/libuct.so.0", F_OK) != 0))
        return dlopen("libucp.so.0", RTLD_NOW);
    void *library = NULL;
    for (size_t i = 0; i < LENGTH_OF(names) && (i == 0 || library); i++) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s/%s", *directory ? directory : UCX_LIBDIR, names[i]);
        library = dlopen(file, RTLD_NOW);
    }
    return library;
}

enum tern_status library_load(const struct btl_host *host, const char *directory)
{
#define UCX_SYMBOL(name) {#name, &ucx.name},
    static const struct {
        const char *name;
        void *pointer;
    } symbols[] = {UCX_FUNCTIONS(UCX_SYMBOL)};

    void *library = open_libraries(directory);
    void (*get_version)(unsigned *, unsigned *, unsigned *) =
        library ? dlsym(library, "ucp_get_version") : NULL;
    if (!get_version)
        return btl_fail(host, TERN_UNAVAILABLE, "cannot load UCX: %s", dlerror());
    /* UCT's inline functions and structures change between releases that share a soname. */
    unsigned major, minor, release;
    get_version(&major, &minor, &release);
    if (major != UCT_VERNO_MAJOR || minor != UCT_VERNO_MINOR)
        return btl_fail(host, TERN_UNAVAILABLE,
                        "it was built for UCX %d.%d, and cannot run on UCX %u.%u; rebuild Tern or "
                        "set btl_uct_library_dir",
                        UCT_VERNO_MAJOR, UCT_VERNO_MINOR, major, minor);
    for (size_t i = 0; i < LENGTH_OF(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return btl_fail(host, TERN_UNAVAILABLE, "UCX lacks %s", symbols[i].name);
        memcpy(symbols[i].pointer, &function, sizeof function);
    }
    ucx.uct_md_mem_reg_v2 = dlsym(library, "uct_md_mem_reg_v2");
    return TERN_OK;
}
