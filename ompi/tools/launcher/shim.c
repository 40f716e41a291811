/* Each put_ function here has a take_ function that reads the same strings in the same order. */
#include "ompi/tools/launcher/shim.h"

#include "config.h"
#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/cpu_list.h"
#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/env_blob.h"
#include "ompi/tools/launcher/rank_setup.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/search_path.h"
#include "ompi/tools/launcher/settings.h"
#include "ompi/tools/launcher/shim_parent.h"
#include "opal/job/job.h"
#include "opal/job/wire.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Hydra would leave the other ranks in MPI_Init for ever if this one only exited. */
static _Noreturn PRINTF_LIKE(2, 3) void give_up(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
    struct job *job = NULL;
    job_abort(getenv("PMI_FD") && job_join(&job) == TERN_OK ? job : NULL, status);
}

/* Sets at most that many, and frees the list. */
static void set_variables(char **assignments, uint32_t most)
{
    for (uint32_t i = 0; i < most && assignments[i]; i++)
        if (putenv(assignments[i]) != 0)
            report_fatal(EXIT_FAILURE, "out of memory");
    free((void *)assignments);
}

/* Gives each rank the text that `describe` adds for its host. */
static void put_for_each_host(struct env_blob *blob, const struct rank_map *map, bool is_needed,
                              void (*describe)(struct string_list *texts, const struct host *host))
{
    struct string_list texts = {0};
    for (uint32_t i = 0; is_needed && i < map->hosts.count; i++)
        describe(&texts, &map->hosts.hosts[i]);
    const char **strings = is_needed ? rank_map_spread(map, texts.items) : NULL;
    env_blob_put_for_each_rank(blob, strings, map->ranks);
    free((void *)strings);
    string_list_free(&texts);
}

/* ---- Which ranks share a host ---- */

/* Not every launcher gives a rank its local rank. The ranks come in blocks, each on one host. For
 * each run of similar blocks the blob has four numbers: a block's ranks, those that its host has
 * before it, that host's total, and the run's first rank. */
static void put_hosts(struct env_blob *blob, const struct rank_map *map)
{
    uint32_t *before = allocate_or_exit(map->hosts.count, sizeof *before), last[3] = {0};
    for (uint32_t rank = 0; rank < map->ranks; rank += last[0]) {
        uint32_t *earlier = &before[map->host_of[rank]];
        const uint32_t block[] = {rank_map_run(map, rank), *earlier,
                                  rank_map_host(map, rank)->ranks};
        *earlier += block[0];
        if (memcmp(block, last, sizeof block) == 0)
            continue;
        for (size_t i = 0; i < LENGTH_OF(block); i++)
            env_blob_put_number(blob, last[i] = block[i]);
        env_blob_put_number(blob, rank);
    }
    env_blob_put_number(blob, 0);
    free(before);
}

struct locality {
    uint32_t rank, size;
};

static struct locality take_hosts(struct env_blob *blob, uint32_t rank)
{
    struct locality local = {0};
    for (uint32_t each; (each = env_blob_take_number(blob));) {
        uint32_t before = env_blob_take_number(blob);
        uint32_t in_all = env_blob_take_number(blob);
        uint32_t first_rank = env_blob_take_number(blob);
        if (rank >= first_rank)
            local = (struct locality){before + (rank - first_rank) % each, in_all};
    }
    return local;
}

/* ---- Each host's interface ---- */

static void add_address(struct string_list *texts, const struct host *host)
{
    string_list_add(texts, "%s", host->address ? host->address : "");
}

static void put_addresses(struct env_blob *blob, const struct rank_map *map)
{
    bool has_any = false;
    for (uint32_t i = 0; i < map->hosts.count; i++)
        has_any |= map->hosts.hosts[i].address != NULL;
    put_for_each_host(blob, map, has_any, add_address);
}

static void take_address(struct env_blob *blob, uint32_t rank)
{
    const char *address = env_blob_take_for_rank(blob, rank);
    if (!*address)
        return;
    char *network = hosts_own_network(address);
    if (!network)
        give_up(EXIT_USAGE, "ifhn=%s is not an address of the host of rank %u", address, rank);
    settings_set("btl_tcp_if_include", network);
    free(network);
}

/* ---- Binding ---- */

static void put_binding(struct env_blob *blob, const struct options *options)
{
    env_blob_put_optional(blob, options->placement.cpu_list);
    env_blob_put(blob, unit_name(placement_core(&options->placement)));
    env_blob_put(blob, unit_name(options->binding.unit));
    env_blob_put_number(blob, options->binding.width);
    env_blob_put(blob, unit_name(options->binding.spread));
    env_blob_put_number(blob, options->binding.run);
    env_blob_put_number(blob, options->binding.is_listed);
    env_blob_put_number(blob, options->binding.suits_openmp);
    env_blob_put_for_each_rank(blob, (const char *const *)options->map.cpu_lists, options->ranks);
    env_blob_put_number(blob, options->reports_bindings);
}

static void take_binding(struct env_blob *blob, uint32_t rank, struct locality local)
{
    const char *cpu_list = env_blob_take_optional(blob);
    enum unit core = unit_named(env_blob_take(blob));
    if (cpu_list && !cpu_list_confine(cpu_list, core))
        give_up(EXIT_USAGE,
                "--cpu-set %s names a %s that rank %u may not use, or that its host lacks",
                cpu_list, unit_name(core), rank);
    struct binding_policy policy;
    policy.unit = unit_named(env_blob_take(blob));
    policy.width = env_blob_take_number(blob);
    policy.spread = unit_named(env_blob_take(blob));
    policy.run = env_blob_take_number(blob);
    policy.is_listed = env_blob_take_number(blob);
    policy.suits_openmp = env_blob_take_number(blob);
    struct binding binding = binding_plan(policy);
    struct binding_rank own = {local.rank, local.size, env_blob_take_for_rank(blob, rank)};
    enum unit bound_to = binding_apply(&binding, own);
    if (bound_to == UNIT_UNKNOWN && errno == ENODEV)
        give_up(EXIT_USAGE, BINDING_LACKS_CORE, rank, own.cpu_list, binding.units.count,
                unit_name(policy.unit));
    if (bound_to == UNIT_UNKNOWN)
        give_up(EXIT_CANNOT_RUN, "cannot bind to %s: %s", unit_name(policy.unit), strerror(errno));
    if (env_blob_take_number(blob))
        binding_report(rank, bound_to);
}

/* ---- Output ---- */

static void add_index_and_name(struct string_list *texts, const struct host *host)
{
    string_list_add(texts, "%u %s", texts->count, host->name);
}

static void put_output(struct env_blob *blob, const struct output_policy *policy,
                       const struct rank_map *map)
{
    env_blob_put_optional(blob, policy->prefix);
    env_blob_put_optional(blob, policy->spawned_number);
    env_blob_put_number(blob, policy->has_tags);
    env_blob_put_number(blob, policy->has_timestamps);
    env_blob_put_number(blob, policy->merges);
    env_blob_put_number(blob, policy->shows_files);
    bool names_hosts = pattern_has(policy->prefix, "hp");
    for (int stream = 0; stream < STREAMS; stream++) {
        env_blob_put_optional(blob, policy->files[stream]);
        names_hosts |= pattern_has(policy->files[stream], "hp");
    }
    put_for_each_host(blob, map, names_hosts, add_index_and_name);
}

static void take_output(struct env_blob *blob, struct shim_duties *duties)
{
    struct output_policy *policy = &duties->output;
    policy->prefix = env_blob_take_optional(blob);
    policy->spawned_number = env_blob_take_optional(blob);
    policy->has_tags = env_blob_take_number(blob);
    policy->has_timestamps = env_blob_take_number(blob);
    policy->merges = env_blob_take_number(blob);
    policy->shows_files = env_blob_take_number(blob);
    for (int stream = 0; stream < STREAMS; stream++)
        policy->files[stream] = env_blob_take_optional(blob);
    char *name = NULL;
    duties->rank.host_index =
        (uint32_t)strtoul(env_blob_take_for_rank(blob, duties->rank.rank), &name, 10);
    duties->rank.host = name + (*name == ' ');
}

/* ---- Programs ---- */

static void put_programs(struct env_blob *blob, const struct options *options,
                         const struct shim_settings *settings)
{
    env_blob_put_number(blob, options->program_count);
    for (uint32_t i = 0; i < options->program_count; i++) {
        const struct program *program = &options->programs[i];
        env_blob_put_number(blob, program->ranks);
        env_blob_put_number(blob, program->forwarding ? program->forwarding == FORWARD_ALL
                                                      : settings->forwards_by_default);
        env_blob_put_number(blob, program->assignment_count);
        env_blob_put_strings(blob, program->variables.items, program->variables.count);
        char *directory = absolute_or_exit(program->directory ? program->directory : "");
        env_blob_put(blob, directory);
        free(directory);
        env_blob_put_optional(blob, program->path);
        uint32_t count = 0;
        while (program->arguments[count])
            count++;
        env_blob_put_strings(blob, program->arguments, count);
    }
    env_blob_put_strings(blob, settings->environment.items, settings->environment.count);
    env_blob_put_strings(blob, settings->variables.items, settings->variables.count);
    env_blob_put_strings(blob, options->assignments.items, options->assignments.count);
}

/* Sets the rank's variables, changes to its directory and returns its command. */
static char **take_program(struct env_blob *blob, uint32_t rank)
{
    struct program own = {0};
    for (uint32_t count = env_blob_take_number(blob), i = 0, first = 0; i < count; i++) {
        struct program program = {.ranks = env_blob_take_number(blob)};
        program.forwarding = env_blob_take_number(blob) ? FORWARD_ALL : FORWARD_NAMED;
        program.assignment_count = env_blob_take_number(blob);
        program.variables.items = env_blob_take_strings(blob);
        program.directory = env_blob_take(blob);
        program.path = env_blob_take_optional(blob);
        program.arguments = env_blob_take_strings(blob);
        if (rank >= first && rank - first < program.ranks) {
            own = program;
            rank_set_number(WIRE_PROGRAM_VARIABLE, i);
        }
        first += program.ranks;
    }
    if (!own.directory)
        give_up(EXIT_FAILURE, "the launcher started rank %u, which the job does not have", rank);
    set_variables(env_blob_take_strings(blob), own.forwarding == FORWARD_ALL ? UINT32_MAX : 0);
    set_variables(env_blob_take_strings(blob), UINT32_MAX);
    set_variables(env_blob_take_strings(blob), own.assignment_count);
    set_variables(own.variables.items, UINT32_MAX);
    if (chdir(own.directory) != 0 || setenv("PWD", own.directory, 1) != 0)
        give_up(EXIT_CANNOT_RUN, "cannot enter '%s' as rank %u: %s", own.directory, rank,
                strerror(errno));
    search_path_resolve(own.path, own.arguments);
    return own.arguments;
}

/* ---- The whole job ---- */

void shim_describe_job(const struct options *options, struct shim_settings settings)
{
    struct env_blob blob;
    env_blob_begin(&blob);
    env_blob_put(&blob, PACKAGE_VERSION);
    env_blob_put(&blob, settings.rank_variable);
    env_blob_put_number(&blob, settings.holds_output);
    env_blob_put_number(&blob, options->ranks);
    env_blob_put_number(&blob, options->input_rank);
    env_blob_put_number(&blob, options->debugged_rank);
    env_blob_put_number(&blob, options->prints_stacks ? options->timeout : 0);
    put_output(&blob, settings.filters_output ? &options->output : &(struct output_policy){0},
               &options->map);
    put_hosts(&blob, &options->map);
    put_programs(&blob, options, &settings);
    put_addresses(&blob, &options->map);
    put_binding(&blob, options);
    env_blob_export(&blob);
}

/* Uses a grandchild, so that the program does not find a child that it did not create. */
static void hold_output_for_a_second(void)
{
    pid_t child = fork();
    if (child == 0) {
        close(STDIN_FILENO);
        if (fork() == 0)
            sleep(1);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

/* Hydra leaves the other ranks an input that never ends. */
static void empty_input(void)
{
    int nothing = open("/dev/null", O_RDONLY);
    if (nothing > STDIN_FILENO) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
}

_Noreturn void shim_become_rank(void)
{
    struct env_blob blob = env_blob_import();
    if (strcmp(env_blob_take(&blob), PACKAGE_VERSION) != 0)
        give_up(EXIT_USAGE, "every host needs the same version of Tern");
    const char *rank_variable = env_blob_take(&blob);
    int32_t given = wire_number(getenv(rank_variable)), socket = wire_number(getenv("PMI_FD"));
    if (given < 0)
        report_fatal(EXIT_FAILURE, "the launcher did not set %s", rank_variable);
    if (env_blob_take_number(&blob))
        hold_output_for_a_second();
    uint32_t rank = (uint32_t)given, size = env_blob_take_number(&blob);
    struct shim_duties duties = {.rank = {rank, size, .started_at = clock_nanoseconds()},
                                 .has_input = env_blob_take_number(&blob) == rank};
    if (!duties.has_input)
        empty_input();
    bool is_debugged = env_blob_take_number(&blob) == rank;
    duties.stacks_after = env_blob_take_number(&blob);
    take_output(&blob, &duties);
    if (is_debugged)
        duties.output = (struct output_policy){0};
    struct locality local = take_hosts(&blob, rank);
    char **arguments = take_program(&blob, rank);
    take_address(&blob, rank);
    take_binding(&blob, rank, local);
    rank_set_identity(rank, size, local.rank, local.size);
    if (socket >= 0 && (socket = rank_move_descriptor(socket)) >= 0)
        rank_set_number("PMI_FD", socket);
    const char *failed = shim_parent_fork(&duties);
    if (failed)
        give_up(EXIT_FAILURE, "cannot start rank %u, for lack of %s: %s", rank, failed,
                strerror(errno));
    if (is_debugged)
        arguments = debugger_command(arguments);
    rank_exec(arguments);
    give_up(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s' as rank %u: %s",
            *arguments, rank, strerror(errno));
}
