#include "ompi/tools/launcher/options.h"

#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/option_table.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/job/wire.h"
#include "opal/param/sources.h"
#include "opal/sys/cpus.h"

#include <stdlib.h>
#include <string.h>

/* Returns the words after the next ":", or null if there is none. */
static char **parse_program(struct options *options, char **words)
{
    struct program *program = &options->programs[options->program_count];
    struct placement earlier = options->placement;
    options->host_option = NULL;
    while (*words && **words == '-' && strcmp(*words, "--") != 0)
        words = option_parse(options, words);
    if (*words && strcmp(*words, "--") == 0)
        words++;
    if (!*words || strcmp(*words, ":") == 0)
        report_fatal(EXIT_USAGE, "no program to run; --help shows the usage");
    if (options->program_count && !placement_equals(&earlier, &options->placement))
        report_fatal(EXIT_USAGE, "a job has one mapping; give it before the first program");
    struct host_list *hosts = &options->host_lists[options->host_list_count - 1];
    if (!hosts->ranks)
        placement_fit(&options->placement, hosts, options->processors);
    if (!program->ranks)
        program->ranks = hosts->slots;
    hosts->ranks += program->ranks;
    program->arguments = words;
    program->assignment_count = options->assignment_count;
    options->program_count++;
    options->ranks += program->ranks;
    if (options->ranks > RANKS_MAX)
        report_fatal(EXIT_USAGE, "a job can have at most %d ranks", RANKS_MAX);

    while (*words && strcmp(*words, ":") != 0)
        words++;
    if (!*words)
        return NULL;
    *words = NULL;
    return words + 1;
}

static bool is_named(const char *variable, char *const *list, uint32_t count)
{
    size_t length = strcspn(variable, "=");
    for (uint32_t i = 0; i < count; i++)
        if (strcspn(list[i], "=") == length && strncmp(list[i], variable, length) == 0)
            return true;
    return false;
}

static void insert_first(char ***list, uint32_t *count, const char *word)
{
    char **longer = (char **)allocate_or_exit(*count + 1, sizeof *longer);
    memcpy((void *)(longer + 1), (void *)*list, (*count)++ * sizeof *longer);
    *longer = (char *)word;
    free((void *)*list);
    *list = longer;
}

/* The variables of mca_base_env_list and of parameter files act as -x options that come before all
 * others. */
static void add_listed_variables(struct options *options)
{
    const struct param_entry *variable = NULL;
    if (param_variables(&variable) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    uint32_t added = 0;
    for (; variable; variable = variable->next) {
        if (is_named(variable->name, options->assignments, added) ||
            is_named(variable->name, options->exports, options->export_count))
            continue;
        if (strchr(variable->name, '=')) {
            insert_first(&options->assignments, &options->assignment_count, variable->name);
            added++;
        } else if (getenv(variable->name)) {
            insert_first(&options->exports, &options->export_count, variable->name);
        } else {
            report("%s (from %s) passes nothing, as that variable is not set", variable->name,
                   variable->source);
        }
    }
    for (uint32_t i = 0; i < options->program_count; i++)
        options->programs[i].assignment_count += added;
}

/* Drops each -x that would replace a parameter set by --mca, and then checks the parameters. */
static void resolve_parameters(struct options *options)
{
    bool per_program = false;
    uint32_t kept = 0, next = 0;
    for (uint32_t i = 0; i < options->program_count; i++) {
        for (; next < options->programs[i].assignment_count; next++) {
            char *assignment = options->assignments[next];
            if (settings_outrank(assignment))
                continue;
            options->assignments[kept++] = assignment;
            per_program |= strstr(assignment, "_MCA_") != NULL;
        }
        options->programs[i].assignment_count = kept;
    }
    options->assignment_count = kept;
    settings_check(!per_program);
}

static bool would_alternate(const struct host_list *list)
{
    return list->count > 1 && list->hosts[0].ranks > 1 && list->hosts[1].ranks;
}

/* Warns where Open MPI would place the ranks differently. */
static void resolve_placement(struct options *options)
{
    const struct placement *placement = &options->placement;
    bool alternates = options->has_numbering ? options->alternates_hosts : placement->by_node;
    bool differs = false;
    for (uint32_t i = 0; i < options->host_list_count; i++) {
        options->leaves_this_host |= hosts_place(&options->host_lists[i]);
        differs |= alternates && would_alternate(&options->host_lists[i]);
    }
    options->binding = placement_binding(placement, options->bind_to);
    if (differs)
        report("each host's ranks are consecutive, and do not alternate between the hosts; "
               "--rank-by slot says that this will do");
    int32_t allocated = wire_number(getenv("SLURM_JOB_NUM_NODES"));
    if (allocated > 1 && !options->names_hosts &&
        (placement->per_host || placement->per_unit || placement->by_node ||
         options->ranks > options->processors))
        report("all ranks run on this host, as none is named; for the allocation's %d, use "
               "--hostfile or srun --mpi=pmix",
               allocated);
}

static void resolve_debugging(struct options *options)
{
    bool lacks_gdb = (options->debugged_rank != RANKS_MAX || options->prints_stacks) &&
                     !options->leaves_this_host && !debugger_is_installed();
    if (options->debugged_rank != RANKS_MAX) {
        if (options->debugged_rank >= options->ranks)
            report_fatal(EXIT_USAGE, "--gdb needs a rank from 0 to %u, not %u", options->ranks - 1,
                         options->debugged_rank);
        if (lacks_gdb)
            report_fatal(EXIT_NOT_FOUND, "--gdb needs gdb, which is not on PATH");
        options->input_rank = options->debugged_rank;
    }
    if (options->prints_stacks && (lacks_gdb || !options->timeout)) {
        report("--get-stack-traces has no effect without %s",
               lacks_gdb ? "gdb on PATH" : "--timeout");
        options->prints_stacks = false;
    }
}

struct options options_parse(int argc, char **argv)
{
    struct options options = {
        .programs = allocate_or_exit((size_t)argc + 1, sizeof *options.programs),
        .assignments = allocate_or_exit((size_t)argc, sizeof *options.assignments),
        .exports = allocate_or_exit((size_t)argc, sizeof *options.exports),
        .host_lists = allocate_or_exit((size_t)argc, sizeof *options.host_lists),
        .host_list_count = 1,
        .bind_to = UNIT_UNKNOWN,
        .debugged_rank = RANKS_MAX,
        .processors = (uint32_t)cpus_allowed()};
    const char *launcher = getenv("TERN_LAUNCHER");
    options.launcher = launcher && *launcher ? launcher : NULL;
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    /* Hydra's users write -1 for no limit. */
    if (timeout && *timeout && strcmp(timeout, "-1") != 0)
        options.timeout = option_seconds("MPIEXEC_TIMEOUT", timeout);
    for (char **words = argv + 1; words;)
        words = parse_program(&options, words);
    resolve_placement(&options);
    resolve_debugging(&options);
    add_listed_variables(&options);
    resolve_parameters(&options);
    return options;
}

void options_free(struct options *options)
{
    for (uint32_t i = 0; i < options->host_list_count; i++)
        free(options->host_lists[i].hosts);
    for (uint32_t i = 0; i <= options->program_count; i++)
        free(options->programs[i].directory);
    free(options->host_lists);
    free(options->programs);
    free((void *)options->assignments);
    free((void *)options->exports);
}
