#include "btl/uct/library.h"

#include "btl/base/environment.h"
#include "config.h"
#include "opal/sys/clock.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct ucx ucx;

/* ---- Loading ---- */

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
    return TERN_OK;
}

/* ---- Settings ---- */

enum { YEAR = 365 * 24 * 3600 };

static struct variable number(const char *name, size_t value, const char *unit)
{
    struct variable variable = {.name = name};
    snprintf(variable.value, sizeof variable.value, "%zu%s", size_max(value, 1), unit);
    return variable;
}

/* How many repeats of a SYN, at doubling intervals, are over within this time. */
static size_t syn_repeats(size_t seconds)
{
    size_t repeats = 1;
    while (((size_t)4 << repeats) - 1 <= seconds)
        repeats++;
    return repeats;
}

/* On RoCE, UCX drops datagrams that are for another address. Older releases find that address by a
 * field that only Mellanox's drivers fill in, and so drop every datagram on other adapters. */
static bool misreads_datagrams(void)
{
    glob_t found;
    bool has_mellanox = glob("/sys/class/infiniband/mlx*", 0, NULL, &found) == 0;
    globfree(&found);
    return !has_mellanox && UCT_API < UCT_VERSION(1, 19);
}

enum tern_status library_run(struct btl *btl, enum tern_status (*set_up)(struct btl *btl))
{
    /* After a failed keepalive UCX may try to connect again, so each gets half of the time that
     * is left beside three calls of `watch`. */
    size_t seconds = btl->host->timeout / SECOND, half = (size_max(seconds, 3) - 3) / 2;
    struct variable variables[] = {
        {"UCX_UD_VERBS_ETH_DGID_CHECK", "n", .overrides = false}, /* first, to be skipped */
        {"UCX_MEM_EVENTS", "no", .overrides = true},
        {"UCX_ERROR_SIGNALS", "", .overrides = true},
        {"UCX_DEBUG_SIGNO", "0", .overrides = true},
        {"UCX_IB_REG_METHODS", "direct", .overrides = true}, /* UCX's cache needs its hooks */
        {"UCX_TCP_CONN_NB", "y", .overrides = true},
        {"UCX_LOG_FILE", "stderr", .overrides = false},
        {"UCX_TCP_TX_MAX_BUFS", "-1", .overrides = false}, /* 1.13 zeroes it on reading SYN_CNT */
        number("UCX_TCP_KEEPIDLE", half / 2, "s"),
        number("UCX_TCP_KEEPINTVL", 1, "s"),
        number("UCX_TCP_KEEPCNT", half - half / 2, ""),
        number("UCX_TCP_SYN_CNT", syn_repeats(half), ""),
        number("UCX_UD_TIMEOUT", YEAR, "s"), /* it would take a stopped peer for dead */
        number("UCX_RC_RETRY_COUNT", 6, ""), /* Soft-RoCE takes UCX's 7 for no limit */
        number("UCX_RC_TIMEOUT", seconds * 1000 / 28, "ms"), /* 7 tries, each up to 4 times this */
    };
    size_t skipped = !misreads_datagrams();
    return environment_run(variables + skipped, LENGTH_OF(variables) - skipped, set_up, btl);
}
