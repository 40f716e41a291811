#include "opal/param/names.h"

#include "opal/param/sources.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { TYPO_EDITS = 2 }; /* the edits by which a mistyped name may differ from the real one */

static const char former_prefix[] = "btl_vader_", current_prefix[] = "btl_sm_";

/* Open MPI's frameworks, components and parameters that job scripts, sites and launchers set, and
 * that Tern has no use for. Each also stands for the names that go on after an underscore. */
static const char open_mpi_prefixes[] =
    " accelerator allocator backtrace bml coll common compress cpu_type crcp crs dl errmgr ess "
    "event fbtl fcoll filem fs gds grpcomm hook hwloc if initial io iof mca memchecker memcpy "
    "memory "
    "mpool mtl num_procs odls ompi oob op opal orte osc part patcher plm pmix prte psec "
    "pstat ptl ras rcache reachable regx rmaps rml routed rtc rte schizo scoll sharedfp shmem smsc "
    "snapc spml "
    "sshmem sstore state threads timer topo vprotocol btl_openib btl_portals4 btl_smcuda btl_ugni "
    "btl_usnic btl_vader btl_sm_backing_directory btl_base_warn_component_unused pml_base pml_cm "
    "pml_monitoring pml_ob1_priority pml_tern pml_ucx pml_v pml_yalla mpi_add_procs_cutoff "
    "mpi_cuda_support mpi_initial_errhandler mpi_leave_pinned mpi_memory_alloc_kinds "
    "mpi_oversubscribe mpi_param_check mpi_preconnect mpi_warn_on_fork PREFIXES ";

static struct param_name with_prefix(const char *name, const char *old, const char *new)
{
    struct param_name renamed = {""};
    if (strncmp(name, old, strlen(old)) == 0)
        snprintf(renamed.text, sizeof renamed.text, "%s%s", new, name + strlen(old));
    return renamed;
}

struct param_name param_name_current(const char *name)
{
    struct param_name current = with_prefix(name, former_prefix, current_prefix);
    return *current.text ? current : with_prefix(name, "", "");
}

struct param_name param_name_former(const char *name)
{
    return with_prefix(name, current_prefix, former_prefix);
}

const char *param_value_current(const char *name, const char *text)
{
    /* To Open MPI 5 this is a list of components, to use or to leave out. */
    if (strcmp(name, "accelerator") == 0 && (strpbrk(text, "^,") || !strcmp(text, "rocm")))
        return (strstr(text, "cuda") != NULL) != (*text == '^') ? "cuda" : "null";
    if (strcmp(name, "btl_vader_single_copy_mechanism") != 0)
        return text;
    if (strcasecmp(text, "xpmem") == 0 || strcasecmp(text, "knem") == 0)
        return "cma";
    return strcasecmp(text, "emulated") == 0 ? "none" : text;
}

static bool belongs_to_open_mpi(const char *name)
{
    for (size_t length = 0; name[length];) {
        char word[PARAM_NAME_MAX + 2];
        length += 1 + strcspn(name + length + 1, "_");
        snprintf(word, sizeof word, " %.*s ", (int)length, name);
        if (strstr(open_mpi_prefixes, word))
            return true;
    }
    return strcmp(name, "pml") == 0; /* Tern has one PML, whichever is asked for */
}

/* The Levenshtein distance. `given` is shorter than PARAM_NAME_MAX. */
static size_t distance(const char *given, const char *real)
{
    size_t row[PARAM_NAME_MAX] = {0}, length = strlen(given);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *real; real++)
        for (size_t i = 1, diagonal = row[0]++; i <= length; i++) {
            size_t changed = diagonal + (tolower((unsigned char)given[i - 1]) != *real);
            diagonal = row[i];
            row[i] = size_min(changed, size_min(row[i], row[i - 1]) + 1);
        }
    return row[length];
}

struct nearest {
    const char *name;
    size_t distance;
};

/* Returns whether the tables have exactly this name. If not, updates `nearest`. */
static bool search(param_tables *tables, const char *name, struct nearest *nearest)
{
    const struct param_table *table;
    for (size_t index = 0; (table = tables(index)); index++)
        for (size_t i = 0; i < table->count; i++) {
            const char *real = table->params[i].name;
            if (strcmp(name, real) == 0)
                return true;
            /* A name that only lacks its prefix, such as eager_limit, also counts as near. */
            size_t edits = distance(name, real);
            if (strlen(name) > 4 && strstr(real, name))
                edits = size_min(edits, TYPO_EDITS + 1);
            if (edits < nearest->distance)
                *nearest = (struct nearest){real, edits};
        }
    return false;
}

struct check {
    param_tables *built_in, *modules;
    void (*warn)(const char *line);
    void *reported; /* a tree of names */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void check_name(const char *given, const char *source, void *context)
{
    struct check *check = context;
    struct param_name name = param_name_current(given);
    struct nearest nearest = {"", SIZE_MAX};
    char line[STATUS_TEXT_MAX];
    /* Formatted now, because the search may read parameters, which overwrites `source`. */
    snprintf(line, sizeof line, "parameter %s (from %s) is unknown and has no effect", given,
             source);
    if (search(check->built_in, name.text, &nearest))
        return;
    if (belongs_to_open_mpi(given)) {
        /* A near miss for one of Tern's names in the same framework is a typo, and is reported. */
        if (nearest.distance > TYPO_EDITS ||
            strncmp(name.text, nearest.name, strcspn(name.text, "_") + 1) != 0)
            return;
    } else if (search(check->modules, name.text, &nearest)) {
        return;
    }
    if (tfind(name.text, &check->reported, compare_names))
        return;
    char *copy = strdup(name.text);
    if (!copy || !tsearch(copy, &check->reported, compare_names))
        free(copy);
    size_t used = strlen(line);
    snprintf(line + used, sizeof line - used, "; the nearest name is %s", nearest.name);
    check->warn(line);
}

void param_report_unknown(param_tables *built_in, param_tables *modules,
                          void (*warn)(const char *line))
{
    struct check check = {built_in, modules, warn, NULL};
    param_sources_visit(check_name, &check);
    tdestroy(check.reported, free);
}
