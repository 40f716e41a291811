#include "ompi/tools/launcher/cpu_list.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct range {
    unsigned long first, last;
    bool is_all;
};

struct item {
    struct range packages, cores;
    bool has_packages;
};

static bool take_number(char **at, unsigned long *number)
{
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoul(*at, at, 10);
    return true;
}

static bool take_range(char **at, struct range *range)
{
    *range = (struct range){.is_all = **at == '*'};
    if (range->is_all) {
        ++*at;
        return true;
    }
    if (!take_number(at, &range->first))
        return false;
    range->last = range->first;
    if (**at != '-')
        return true;
    ++*at;
    return take_number(at, &range->last) && range->last >= range->first;
}

/* An item with no packages of its own has those of the item before it, up to a semicolon. */
static bool take_item(char **at, const char *text, struct item *item)
{
    if (*at != text) {
        if (**at != ',' && **at != ';')
            return false;
        item->has_packages &= *(*at)++ == ',';
    }
    if (!take_range(at, &item->cores))
        return false;
    if (**at != ':')
        return true;
    ++*at;
    item->packages = item->cores;
    item->has_packages = true;
    return take_range(at, &item->cores);
}

bool cpu_list_is_valid(const char *text)
{
    struct item item = {0};
    char *at = (char *)text;
    while (take_item(&at, text, &item))
        if (!*at)
            return true;
    return false;
}

static bool holds(struct range range, uint32_t number)
{
    return range.is_all || (number >= range.first && number <= range.last);
}

/* Counts the cores within `package`, or all if that is null. */
static bool add_cores(struct range range, const struct cpusets *cores, const struct cpuset *package,
                      struct cpuset *cpuset)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < cores->count; i++)
        if ((!package || cpuset_overlaps(&cores->at[i], package)) && holds(range, count++))
            cpuset_add(cpuset, &cores->at[i]);
    return range.last < count;
}

bool cpu_list_resolve(const char *text, const struct cpusets *cores, const struct cpusets *packages,
                      struct cpuset *cpuset)
{
    *cpuset = (struct cpuset){0};
    struct item item = {0};
    bool exists = true;
    for (char *at = (char *)text; *at && take_item(&at, text, &item);) {
        exists &= item.has_packages ? item.packages.last < packages->count
                                    : add_cores(item.cores, cores, NULL, cpuset);
        for (uint32_t i = 0; item.has_packages && i < packages->count; i++)
            if (holds(item.packages, i))
                exists &= add_cores(item.cores, cores, &packages->at[i], cpuset);
    }
    return exists;
}

bool cpu_list_confine(const char *text, enum unit core)
{
    struct cpusets cores = topology_cpusets(core);
    struct cpusets packages = topology_cpusets(strchr(text, ':') ? UNIT_PACKAGE : UNIT_NONE);
    struct cpuset cpuset;
    bool exists = cpu_list_resolve(text, &cores, &packages, &cpuset);
    free(cores.at);
    free(packages.at);
    return exists && sched_setaffinity(0, sizeof cpuset, cpuset.sets) == 0;
}

struct string_list cpu_list_order(const char *text)
{
    struct string_list order = {0};
    if (strpbrk(text, ":*"))
        return order;
    bool is_listed[sizeof(struct cpuset) * CHAR_BIT] = {0}; /* no host has a higher core */
    struct item item = {0};
    for (char *at = (char *)text; *at && take_item(&at, text, &item);)
        for (size_t core = item.cores.first; core <= item.cores.last && core < LENGTH_OF(is_listed);
             core++)
            is_listed[core] = true;
    for (char *at = (char *)text; *at && take_item(&at, text, &item);)
        for (size_t core = item.cores.first; core <= item.cores.last && core < LENGTH_OF(is_listed);
             core++) {
            uint32_t lower = 0;
            for (size_t other = 0; other < core; other++)
                lower += is_listed[other];
            string_list_add(&order, "%u", lower);
        }
    return order;
}
