#include "ompi/tools/launcher/placement.h"

#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_one_of(const char *word, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(word) && strncasecmp(word, list, length) == 0)
            return true;
    }
    return false;
}

static uint32_t count_for(const char *what, const char *text)
{
    int32_t count = wire_number(text);
    if (count < 1 || count > RANKS_MAX)
        report_fatal(EXIT_USAGE, "--map-by: %s needs a whole number from 1 to %d, not '%s'", what,
                     RANKS_MAX, text ? text : "");
    return (uint32_t)count;
}

static void take_qualifier(struct placement *placement, const char *word)
{
    if (strncasecmp(word, "pe=", 3) == 0)
        placement->width = count_for("PE", word + 3);
    else if (is_one_of(word, "hwtcpus"))
        placement->counts_hwthreads = true;
    else if (is_one_of(word, "nooversubscribe"))
        placement->within_slots = true;
    else if (is_one_of(word, "span"))
        placement->by_node = true;
    else if (*word && !is_one_of(word, "oversubscribe corecpus"))
        report_fatal(EXIT_USAGE,
                     "--map-by: '%s' is not offered; these are: PE=N, SPAN, OVERSUBSCRIBE, "
                     "NOOVERSUBSCRIBE, HWTCPUS and CORECPUS",
                     word);
}

void placement_map_by(struct placement *placement, char *text)
{
    const char *word = strsep(&text, ":");
    uint32_t count = 0;
    if (is_one_of(word, "ppr")) {
        count = count_for("ppr", strsep(&text, ":"));
        word = text ? strsep(&text, ":") : "";
    }
    enum unit unit = unit_named(word);
    if (unit != UNIT_UNKNOWN && unit != UNIT_NONE) {
        if (count || unit != placement->spread)
            placement->per_unit = count;
        placement->spread = unit;
    } else if (is_one_of(word, "node") && count) {
        placement->per_host = count;
    } else if (is_one_of(word, "node")) {
        placement->by_node = true;
    } else if (count || (*word && !is_one_of(word, "slot"))) {
        report_fatal(EXIT_USAGE, "--map-by needs %snode, " UNIT_NAMES ", not '%s'",
                     count ? "ppr:N: and then " : "ppr:N:UNIT, slot, ", word);
    }
    while (text)
        take_qualifier(placement, strsep(&text, ":,"));
}

bool placement_rank_by(const char *text)
{
    char *word = format_or_exit("%.*s", (int)strcspn(text, ":"), text);
    if (unit_named(word) == UNIT_UNKNOWN && !is_one_of(word, "slot node fill span"))
        report_fatal(EXIT_USAGE, "--rank-by needs slot, node, fill, span or a unit, not '%s'",
                     word);
    bool alternates = is_one_of(word, "node span");
    free(word);
    return alternates;
}

bool placement_equals(const struct placement *one, const struct placement *other)
{
    return one->spread == other->spread && one->per_unit == other->per_unit &&
           one->per_host == other->per_host && one->width == other->width &&
           one->by_node == other->by_node && one->within_slots == other->within_slots &&
           one->counts_hwthreads == other->counts_hwthreads;
}

static uint32_t count_of(enum unit unit)
{
    struct cpusets cpusets = topology_cpusets(unit);
    free(cpusets.at);
    return cpusets.count;
}

static enum unit core_of(const struct placement *placement)
{
    return placement->counts_hwthreads || placement->spread == UNIT_HWTHREAD ? UNIT_HWTHREAD
                                                                             : UNIT_CORE;
}

void placement_fit(const struct placement *placement, struct host_list *list, uint32_t processors)
{
    if (!list->count)
        hosts_add(list, "localhost", placement->width ? count_of(core_of(placement)) : processors,
                  RANKS_MAX);
    uint64_t per_host = placement->per_host, total = 0;
    if (!per_host && placement->per_unit)
        per_host = (uint64_t)placement->per_unit * count_of(placement->spread);
    for (struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        if (placement->width)
            host->slots = (uint32_t)size_max(host->slots / placement->width, 1);
        if (placement->within_slots)
            host->max_slots = host->slots;
        if (per_host > host->max_slots)
            report_fatal(EXIT_USAGE, "%s may have at most %u ranks, not %" PRIu64, host->name,
                         host->max_slots, per_host);
        if (per_host)
            host->slots = host->max_slots = (uint32_t)per_host;
        total += host->slots;
    }
    if (total > RANKS_MAX)
        report_fatal(EXIT_USAGE, "a job can have at most %d ranks", RANKS_MAX);
    list->slots = (uint32_t)total;
    list->round_robin = placement->by_node;
    if (per_host || placement->within_slots)
        list->limit = per_host ? "the count for each host" : "--nooversubscribe";
}

struct binding_policy placement_binding(const struct placement *placement, enum unit bind_to)
{
    struct binding_policy policy = {.unit = bind_to,
                                    .width = placement->width ? placement->width : 1,
                                    .spread = placement->spread,
                                    .run = placement->per_unit ? placement->per_unit : 1};
    /* A rank that may have threads is confined to one core only if the user says so. */
    if (bind_to == UNIT_UNKNOWN && placement->width)
        policy.unit = core_of(placement);
    else if (bind_to == UNIT_UNKNOWN)
        policy.unit = placement->spread > UNIT_L2CACHE ? placement->spread : UNIT_NONE;
    if (policy.width > 1 && policy.unit > UNIT_CORE)
        report_fatal(EXIT_USAGE, "PE=%u gives a rank that many cores, so it cannot be bound to %s",
                     policy.width, unit_name(policy.unit));
    /* A rank with several cores does not fit in one such unit, so it takes consecutive cores. */
    if (policy.width > 1 && policy.spread <= policy.unit)
        policy.spread = UNIT_NONE;
    return policy;
}
