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
    else if (placement->cpu_list && is_one_of(word, "ordered"))
        placement->is_ordered = true;
    else if (is_one_of(word, "hwtcpus"))
        placement->counts_hwthreads = true;
    else if (is_one_of(word, "nooversubscribe"))
        placement->within_slots = true;
    else if (is_one_of(word, "span"))
        placement->spans = true;
    else if (is_one_of(word, "nolocal"))
        placement->avoids_this_host = true;
    else if (*word && !is_one_of(word, "oversubscribe corecpus"))
        report_fatal(EXIT_USAGE,
                     "--map-by: '%s' is not offered; these are: PE=N, SPAN, OVERSUBSCRIBE, "
                     "NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS and CORECPUS",
                     word);
}

void placement_map_by(struct placement *placement, char *text)
{
    /* Open MPI 5's forms of --rankfile and --cpu-set. */
    static const char rankfile[] = "rankfile:file=", cpu_list[] = "pe-list=";
    const char *word = NULL;
    if (strncasecmp(text, rankfile, strlen(rankfile)) == 0) {
        text += strlen(rankfile);
        placement->rankfile = strsep(&text, ":");
        word = "";
    } else if (strncasecmp(text, cpu_list, strlen(cpu_list)) == 0) {
        text += strlen(cpu_list);
        placement->cpu_list = strsep(&text, ":");
        word = "";
    } else {
        word = strsep(&text, ":");
    }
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

void placement_rank_by(struct placement *placement, char *text)
{
    const char *word = strsep(&text, ":");
    if (text && *text && !is_one_of(text, "span fill"))
        report_fatal(EXIT_USAGE, "--rank-by: '%s' is not offered; these are: SPAN and FILL", text);
    placement->numbered_unit = unit_named(word);
    if (is_one_of(word, "node"))
        placement->numbering = NUMBER_BY_NODE;
    else if (is_one_of(word, "slot"))
        placement->numbering = NUMBER_BY_SLOT;
    else if (placement->numbered_unit == UNIT_UNKNOWN && !is_one_of(word, "fill span"))
        report_fatal(EXIT_USAGE, "--rank-by needs slot, node, fill, span or a unit, not '%s'",
                     word);
    else if (is_one_of(text ? text : word, "span"))
        placement->numbering = NUMBER_BY_SPAN;
    else
        placement->numbering =
            is_one_of(text ? text : word, "fill") ? NUMBER_BY_FILL : NUMBER_BY_UNIT;
}

void placement_bind_to(struct placement *placement, char *text)
{
    const char *word = strsep(&text, ":");
    enum unit unit = unit_named(word);
    if (is_one_of(word, "cpu-list")) { /* which --cpu-set binds to anyway */
        placement->is_ordered = text && is_one_of(text, "ordered");
        unit = placement->is_ordered ? UNIT_CORE : UNIT_NONE;
    }
    if (unit == UNIT_UNKNOWN)
        report_fatal(EXIT_USAGE, "--bind-to needs none, " UNIT_NAMES ", not '%s'", word);
    placement->bind_to = unit;
    placement->bound_units = 0;
    while (text) {
        word = strsep(&text, ":,");
        /* Open MPI's qualifiers change no rank's binding. */
        if (wire_number(word) > 0)
            placement->bound_units = (uint32_t)wire_number(word);
        else if (*word &&
                 !is_one_of(word,
                            "ordered overload overload-allowed no-overload if-supported report"))
            report_fatal(EXIT_USAGE,
                         "--bind-to: '%s' is not offered; these are: a count, ORDERED, "
                         "OVERLOAD-ALLOWED, NO-OVERLOAD, IF-SUPPORTED and REPORT",
                         word);
    }
}

bool placement_equals(const struct placement *one, const struct placement *other)
{
    return one->spread == other->spread && one->per_unit == other->per_unit &&
           one->per_host == other->per_host && one->wraps == other->wraps &&
           one->width == other->width && one->by_node == other->by_node &&
           one->spans == other->spans && one->within_slots == other->within_slots &&
           one->avoids_this_host == other->avoids_this_host &&
           one->counts_hwthreads == other->counts_hwthreads && one->rankfile == other->rankfile &&
           strcmp(one->cpu_list ? one->cpu_list : "", other->cpu_list ? other->cpu_list : "") == 0;
}

enum unit placement_core(const struct placement *placement)
{
    return placement->counts_hwthreads || placement->spread == UNIT_HWTHREAD ? UNIT_HWTHREAD
                                                                             : UNIT_CORE;
}

static uint32_t run_of(const struct placement *placement, const struct host_list *list)
{
    enum unit unit =
        placement->numbered_unit == UNIT_UNKNOWN ? placement->spread : placement->numbered_unit;
    switch (placement->numbering) {
    case NUMBER_AS_MAPPED:
        return placement->by_node ? 1 : list->wraps ? 0 : RANKS_MAX;
    case NUMBER_BY_NODE:
        return 1;
    case NUMBER_BY_SPAN:
        return topology_count(unit);
    default:
        return RANKS_MAX;
    }
}

void placement_fit(const struct placement *placement, struct host_list *list, uint32_t processors)
{
    if (!list->count)
        hosts_add(list, "localhost",
                  placement->width ? topology_count(placement_core(placement)) : processors,
                  RANKS_MAX);
    if (placement->avoids_this_host)
        hosts_remove_local(list);
    if (!list->count)
        report_fatal(EXIT_USAGE, "--nolocal leaves no host to run on");
    uint64_t per_host = placement->per_host, total = 0;
    if (!per_host && placement->per_unit)
        per_host = (uint64_t)placement->per_unit * topology_count(placement->spread);
    for (struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        if (placement->width)
            host->slots = (uint32_t)size_min(
                size_max(host->slots * size_max(list->cpus_per_slot, 1) / placement->width, 1),
                host->max_slots);
        if (placement->within_slots)
            host->max_slots = host->slots;
        if (per_host > host->max_slots)
            report_fatal(EXIT_USAGE, "%s may have at most %u ranks, not %" PRIu64, host->name,
                         host->max_slots, per_host);
        if (per_host)
            host->slots = (uint32_t)per_host;
        if (per_host && !placement->wraps)
            host->max_slots = host->slots;
        total += host->slots;
    }
    if (total > RANKS_MAX)
        report_fatal(EXIT_USAGE, "a job can have at most %d ranks", RANKS_MAX);
    list->slots = (uint32_t)total;
    list->round_robin = placement->by_node || placement->spans;
    list->wraps |= placement->wraps;
    list->run = run_of(placement, list);
    bool is_counted = per_host && !placement->wraps;
    if (is_counted || placement->within_slots)
        list->limit = is_counted ? "the count for each host" : "--nooversubscribe";
}

/* How many ranks in a row each unit of the mapping gets; 0 for all of its ranks. */
static uint32_t unit_run_of(const struct placement *placement)
{
    bool by_unit = placement->numbering == NUMBER_BY_UNIT;
    if (placement->numbering == NUMBER_BY_SPAN ||
        (by_unit && placement->numbered_unit >= placement->spread))
        return 1;
    if (placement->per_unit)
        return placement->per_unit;
    return by_unit || placement->numbering == NUMBER_BY_FILL ? 0 : 1;
}

struct binding_policy placement_binding(const struct placement *placement)
{
    enum unit bind_to = placement->bind_to;
    if (placement->rankfile || (placement->is_ordered && placement->cpu_list))
        return (struct binding_policy){.unit = bind_to == UNIT_NONE ? UNIT_NONE
                                                                    : placement_core(placement),
                                       .is_listed = true};
    struct binding_policy policy = {.unit = bind_to,
                                    .width = placement->width ? placement->width : 1,
                                    .spread = placement->spread,
                                    .run = unit_run_of(placement),
                                    .suits_openmp = bind_to == UNIT_UNKNOWN && !placement->width};
    /* A rank that may have threads is confined to one core only if the user says so. */
    if (bind_to == UNIT_UNKNOWN && placement->width)
        policy.unit = placement_core(placement);
    else if (bind_to == UNIT_UNKNOWN)
        policy.unit = placement->spread > UNIT_L2CACHE ? placement->spread : UNIT_NONE;
    if (policy.width > 1 && policy.unit > UNIT_CORE)
        report_fatal(EXIT_USAGE, "PE=%u gives a rank that many cores, so it cannot be bound to %s",
                     policy.width, unit_name(policy.unit));
    if (!placement->width && placement->bound_units)
        policy.width = placement->bound_units;
    /* A rank with several cores does not fit in one such unit, so it takes consecutive cores. */
    if (policy.width > 1 && policy.spread <= policy.unit)
        policy.spread = UNIT_NONE;
    return policy;
}
