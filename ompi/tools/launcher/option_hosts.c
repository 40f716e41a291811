/* The options that say where the ranks run. */
#include "ompi/tools/launcher/option_table.h"

#include "ompi/tools/launcher/allocation.h"
#include "ompi/tools/launcher/cpu_list.h"
#include "ompi/tools/launcher/hostfile.h"
#include "ompi/tools/launcher/rankfile.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/job/wire.h"

#include <stdlib.h>
#include <string.h>

static void take_hosts(struct options *options, char **values)
{
    hostfile_parse_option(&options->named_hosts, values[0]);
}

static void take_hostfile(struct options *options, char **values)
{
    if (!options->has_hostfile)
        hosts_free(&options->file_hosts);
    options->has_hostfile = true;
    hostfile_read(&options->file_hosts, "hostfile", values[0]);
}

static void take_hydras_hosts(struct options *options, char **values)
{
    take_hosts(options, values);
    options->named_hosts.wraps = true;
}

static void take_hydras_hostfile(struct options *options, char **values)
{
    take_hostfile(options, values);
    options->file_hosts.wraps = true;
}

static void take_rankfile(struct options *options, char **values)
{
    options->placement.rankfile = values[0];
}

static void take_launcher(struct options *options, char **values)
{
    options->launcher = values[0];
}

static void take_ssh(struct options *options, char **values)
{
    options->ssh = values[0];
}

static void take_interface(struct options *options, char **values)
{
    if (!*values[0])
        report_fatal(EXIT_USAGE, "-iface names no interface");
    options->interface = values[0];
    settings_set("btl_tcp_if_include", values[0]);
}

static void take_ranks_in_a_row(struct options *options, char **values)
{
    options->placement.per_host = option_number("-ppn", values[0], 1, RANKS_MAX);
    options->placement.wraps = true;
}

static void take_round_robin(struct options *options)
{
    take_ranks_in_a_row(options, (char *[]){"1"});
}

static void take_mapping(struct options *options, char **values)
{
    placement_map_by(&options->placement, values[0]);
}

static void take_numbering(struct options *options, char **values)
{
    placement_rank_by(&options->placement, values[0]);
}

static void take_binding(struct options *options, char **values)
{
    placement_bind_to(&options->placement, values[0]);
}

static void take_cpu_list(struct options *options, char **values)
{
    options->placement.cpu_list = values[0];
}

static void take_binding_report(struct options *options)
{
    options->reports_bindings = true;
}

const struct option option_hosts[] = {
    {"-H --host", "HOST[:SLOTS],...", "run on these hosts (default: the batch job's, or this one)",
     .take = take_hosts},
    {"--hostfile --machinefile --default-hostfile", "FILE", "run on the hosts listed",
     .take = take_hostfile},
    {"--hosts -hostlist", "HOST[:SLOTS],...",
     "as --host, but further ranks go round the list again", .take = take_hydras_hosts,
     .is_hydras = true},
    {"-f -machine", "FILE", "the same for --hostfile", .take = take_hydras_hostfile,
     .is_hydras = true},
    {"-rf --rankfile", "FILE", "take each rank's host and cores from there", .take = take_rankfile},
    {"--launcher -bootstrap", "PROGRAM", "what reaches other hosts (default: TERN_LAUNCHER)",
     .take = take_launcher},
    {"-launcher-exec -bootstrap-exec", "PROGRAM", "what the launcher runs in place of ssh",
     .take = take_ssh, .is_hydras = true},
    {"-iface", "NAME", "the interface for TCP and for the launcher", .take = take_interface,
     .is_hydras = true},
    {"-ppn -perhost -grr", "N", "give each host N ranks in a row, and go round again",
     .take = take_ranks_in_a_row, .is_hydras = true},
    {"-rr", "", "as -ppn 1", .take_flag = take_round_robin, .is_hydras = true},
    {"--map-by", "POLICY", "slot, node, UNIT or ppr:N:UNIT, and perhaps :PE=N",
     .take = take_mapping},
    {"--rank-by", "POLICY", "number the ranks by slot, node, fill, span or UNIT",
     .take = take_numbering},
    {"--bind-to", "UNIT", "none (default), " UNIT_NAMES, .take = take_binding},
    {"--cpu-set --cpu-list", "CORES", "use only these cores of each host, such as 0-3,8",
     .take = take_cpu_list},
    {"--report-bindings --display-map -print-rank-map", "",
     "print the CPUs that each rank may run on", .take_flag = take_binding_report},
    {"-N --npernode", "N", .maps_by = "ppr:N:node"},
    {"--pernode", "", .maps_by = "ppr:1:node"},
    {"--npersocket", "N", .maps_by = "ppr:N:package"},
    {"--bynode", "", .maps_by = "node"},
    {"--byslot --bycore", "", .maps_by = "slot"},
    {"--cpus-per-proc --cpus-per-rank", "N", .maps_by = ":PE=N"},
    {"--use-hwthread-cpus", "", .maps_by = ":hwtcpus"},
    {"--nooversubscribe", "", .maps_by = ":nooversubscribe"},
    {"--nolocal -skip-launch-node", "", .maps_by = ":nolocal"},
    {"--bind-to-core", "", .binds_to = UNIT_CORE},
    {"--bind-to-socket", "", .binds_to = UNIT_PACKAGE},
    {0},
};

/* A program that names hosts starts a list; one that doesn't shares the list before it. */
void option_hosts_end_program(struct options *options)
{
    struct host_list *named = &options->named_hosts;
    bool starts_list = named->count || options->has_hostfile || !options->program_count;
    if (starts_list) {
        options->host_lists = reallocate_or_exit(options->host_lists, ++options->host_list_count,
                                                 sizeof *options->host_lists);
        struct host_list *list = &options->host_lists[options->host_list_count - 1];
        *list = options->has_hostfile ? hosts_select(&options->file_hosts, named)
                                      : hosts_complete(named, &options->file_hosts);
    }
    hosts_free(named);
    options->has_hostfile = false;
    option_program(options)->host_list = options->host_list_count - 1;
}

static void find_default_hosts(struct options *options, struct host_list *list)
{
    static const char *const variables[] = {"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE"};
    if (allocation_is_taken())
        return;
    for (size_t i = 0; i < LENGTH_OF(variables) && !list->count; i++) {
        const char *path = getenv(variables[i]);
        if (path && *path) {
            hostfile_read(list, variables[i], path);
            list->wraps = options->expects_environment = true;
        }
    }
    if (!list->count)
        allocation_read(list);
}

static void add_ranks(struct options *options, const struct program *program)
{
    options->ranks += program->ranks;
    if (options->ranks > RANKS_MAX)
        report_fatal(EXIT_USAGE, "a job can have at most %d ranks", RANKS_MAX);
}

static void place_by_rankfile(struct options *options)
{
    if (options->host_list_count > 1)
        report_fatal(EXIT_USAGE, "with a rankfile, name any hosts before the first program");
    struct rankfile file = rankfile_read(options->placement.rankfile, options->host_lists);
    for (uint32_t i = 0; i < options->program_count; i++) {
        struct program *program = &options->programs[i];
        if (!program->ranks) /* at least one, so that a missing line is reported */
            program->ranks = file.count > options->ranks ? file.count - options->ranks : 1;
        add_ranks(options, program);
    }
    options->map = rankfile_map(&file, options->host_lists, options->ranks);
}

static void place_by_policy(struct options *options)
{
    for (uint32_t i = 0; i < options->program_count; i++) {
        struct program *program = &options->programs[i];
        struct host_list *list = &options->host_lists[program->host_list];
        if (!list->ranks)
            placement_fit(&options->placement, list, options->processors);
        if (!program->ranks)
            program->ranks = list->slots;
        add_ranks(options, program);
        list->ranks += program->ranks;
    }
    for (uint32_t i = 0; i < options->host_list_count; i++)
        hosts_place(&options->host_lists[i]);
    options->map = rank_map_of(options->host_lists, options->host_list_count, options->ranks);
}

/* Gives each rank the next cores of --cpu-set, as a rankfile would. */
static void list_cores_in_order(struct rank_map *map, const struct placement *placement)
{
    struct string_list order = cpu_list_order(placement->cpu_list);
    if (!order.count)
        report_fatal(EXIT_USAGE, "an ordered list needs cores such as 4-7,0, not '%s'",
                     placement->cpu_list);
    uint32_t width = (uint32_t)size_min(size_max(placement->width, 1), order.count);
    uint64_t *taken = allocate_or_exit(map->hosts.count, sizeof *taken);
    map->cpu_lists = (char **)allocate_or_exit(map->ranks, sizeof *map->cpu_lists);
    for (uint32_t rank = 0; rank < map->ranks; rank++) {
        struct string_list cores = {0};
        while (cores.count < width)
            string_list_add(&cores, "%s", order.items[taken[map->host_of[rank]]++ % order.count]);
        map->cpu_lists[rank] = string_list_join(&cores);
        string_list_free(&cores);
    }
    free(taken);
    string_list_free(&order);
}

/* The ranks inherit mpirun's affinity mask. On other hosts the shim does this. */
static void confine_to_cpu_list(struct options *options)
{
    enum unit core = placement_core(&options->placement);
    if (!cpu_list_confine(options->placement.cpu_list, core))
        report_fatal(EXIT_USAGE,
                     "--cpu-set %s names a %s that mpirun may not use, or that this host lacks",
                     options->placement.cpu_list, unit_name(core));
    options->processors = topology_count(core);
}

void option_hosts_resolve(struct options *options)
{
    const struct placement *placement = &options->placement;
    if (placement->cpu_list && !cpu_list_is_valid(placement->cpu_list))
        report_fatal(EXIT_USAGE, "--cpu-set needs cores such as 0-3,8, not '%s'",
                     placement->cpu_list);
    if (!options->host_lists->count)
        find_default_hosts(options, options->host_lists);
    bool names_no_host =
        options->host_list_count == 1 && !options->host_lists->count && !placement->rankfile;
    if (placement->cpu_list && names_no_host) /* first, as it gives the number of ranks */
        confine_to_cpu_list(options);
    if (placement->rankfile)
        place_by_rankfile(options);
    else
        place_by_policy(options);
    if (placement->is_ordered && placement->cpu_list && !placement->rankfile)
        list_cores_in_order(&options->map, placement);
    options->leaves_this_host = rank_map_leaves_this_host(&options->map);
    options->expects_environment |= options->leaves_this_host && allocation_exists();
    if (placement->cpu_list && !names_no_host && !options->leaves_this_host)
        confine_to_cpu_list(options);
    options->binding = placement_binding(placement);
}
