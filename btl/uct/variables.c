/* The variables that UCX is set up under. */
#include "btl/base/environment.h"
#include "btl/uct/library.h"
#include "btl/uct/memlock.h"
#include "opal/sys/clock.h"

#include <glob.h>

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

enum tern_status library_run(struct btl *btl, size_t queue_length,
                             enum tern_status (*set_up)(struct btl *btl))
{
    /* After a failed keepalive UCX may try to connect again, so each gets half of the time that
     * is left beside three calls of `watch`. */
    size_t seconds = btl->host->timeout / SECOND, half = (size_max(seconds, 3) - 3) / 2;
    const struct variable always[] = {
        {"UCX_MEM_EVENTS", "no", .overrides = true},
        {"UCX_ERROR_SIGNALS", "", .overrides = true},
        {"UCX_DEBUG_SIGNO", "0", .overrides = true},
        {"UCX_IB_REG_METHODS", "direct", .overrides = true}, /* UCX's cache needs its hooks */
        {"UCX_TCP_CONN_NB", "y", .overrides = true},
        /* The engine pairs adapters, and finds out which pairs work. UCX's reading of the routes
         * rules out good ones: 1.22 takes all devices that are not on PCI for the first of them. */
        {"UCX_IB_ROCE_REACHABILITY_MODE", "all", .overrides = false},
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
    const struct variable to_fit[] = {
        {"UCX_IB_ALLOC", "mmap", .overrides = false}, /* huge pages would round each pool up */
        number("UCX_IB_RX_QUEUE_LEN", queue_length, ""),
        number("UCX_IB_RX_BUFS_GROW", queue_length + queue_length / 8, ""),
        number("UCX_IB_TX_BUFS_GROW", queue_length / 4, ""),
        number("UCX_UD_MAX_WINDOW", queue_length / 4, ""),
    };
    struct variable variables[LENGTH_OF(always) + 1 + LENGTH_OF(to_fit)];
    struct variable *end = mempcpy(variables, always, sizeof always);
    if (misreads_datagrams())
        *end++ = (struct variable){"UCX_UD_VERBS_ETH_DGID_CHECK", "n", .overrides = false};
    if (queue_length < FULL_QUEUE)
        end = mempcpy(end, to_fit, sizeof to_fit);
    return environment_run(variables, (size_t)(end - variables), set_up, btl);
}
