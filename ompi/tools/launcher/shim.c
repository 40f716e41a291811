/* Each put_ function here has a take_ function that reads the same strings in the same order. */
#include "ompi/tools/launcher/shim.h"

#include "config.h"
#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/env_blob.h"
#include "ompi/tools/launcher/rank_setup.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/job.h"
#include "opal/job/wire.h"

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

static void put_strings(struct env_blob *blob, char *const *words, uint32_t count)
{
    env_blob_put_number(blob, count);
    for (uint32_t i = 0; i < count; i++)
        env_blob_put(blob, words[i]);
}

/* From malloc; it ends with a null. */
static char **take_strings(struct env_blob *blob)
{
    uint32_t count = env_blob_take_number(blob);
    char **words = (char **)allocate_or_exit((size_t)count + 1, sizeof *words);
    for (uint32_t i = 0; i < count; i++)
        words[i] = env_blob_take(blob);
    return words;
}

static void take_variables(struct env_blob *blob)
{
    for (uint32_t count = env_blob_take_number(blob); count; count--)
        if (putenv(env_blob_take(blob)) != 0)
            report_fatal(EXIT_FAILURE, "out of memory");
}

/* ---- Which ranks share a host ---- */

static uint32_t ranks_on(const struct host *host, const struct host_list *lists, uint32_t count)
{
    uint32_t ranks = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct host *same = hosts_find(&lists[i], host);
        ranks += same ? same->ranks : 0;
    }
    return ranks;
}

/* Not every launcher gives a rank its local rank. So for each run of similar hosts the blob has
 * four numbers: the ranks that this host list gives each host, the ranks that earlier lists gave
 * it, its total, and the run's first rank. */
static void put_hosts(struct env_blob *blob, const struct options *options)
{
    const struct host_list *lists = options->host_lists;
    uint32_t count = options->host_list_count, first_rank = 0, last[3] = {0};
    for (uint32_t i = 0; i < count; i++)
        for (const struct host *host = lists[i].hosts; host < lists[i].hosts + lists[i].count;
             first_rank += host++->ranks) {
            uint32_t before = ranks_on(host, lists, i);
            uint32_t after = ranks_on(host, lists + i + 1, count - i - 1);
            const uint32_t run[] = {host->ranks, before, before + host->ranks + after};
            if (!host->ranks || memcmp(run, last, sizeof run) == 0)
                continue;
            for (size_t j = 0; j < LENGTH_OF(run); j++)
                env_blob_put_number(blob, last[j] = run[j]);
            env_blob_put_number(blob, first_rank);
        }
    env_blob_put_number(blob, 0);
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

/* ---- Binding ---- */

static void put_binding(struct env_blob *blob, const struct options *options)
{
    env_blob_put(blob, unit_name(options->binding.unit));
    env_blob_put_number(blob, options->binding.width);
    env_blob_put(blob, unit_name(options->binding.spread));
    env_blob_put_number(blob, options->binding.run);
    env_blob_put_number(blob, options->reports_bindings);
}

static void take_binding(struct env_blob *blob, uint32_t rank, uint32_t local_rank)
{
    struct binding_policy policy;
    policy.unit = unit_named(env_blob_take(blob));
    policy.width = env_blob_take_number(blob);
    policy.spread = unit_named(env_blob_take(blob));
    policy.run = env_blob_take_number(blob);
    struct binding binding = binding_plan(policy);
    if (!binding_apply(&binding, local_rank))
        give_up(EXIT_CANNOT_RUN, "cannot bind to %s: %s", unit_name(policy.unit), strerror(errno));
    if (env_blob_take_number(blob))
        binding_report(rank, policy.unit);
}

/* ---- Programs ---- */

static void put_programs(struct env_blob *blob, const struct options *options)
{
    for (uint32_t i = 0, assigned = 0; i < options->program_count; i++) {
        const struct program *program = &options->programs[i];
        put_strings(blob, options->assignments + assigned, program->assignment_count - assigned);
        assigned = program->assignment_count;
        char *directory = absolute_or_exit(program->directory ? program->directory : "");
        env_blob_put(blob, directory);
        free(directory);
        uint32_t count = 0;
        while (program->arguments[count])
            count++;
        put_strings(blob, program->arguments, count);
        env_blob_put_number(blob, program->ranks);
    }
}

/* Changes to the rank's directory and returns its command. The -x variables of earlier programs
 * apply to it too. */
static char **take_program(struct env_blob *blob, uint32_t rank)
{
    for (uint32_t number = 0, end = 0;; number++) {
        take_variables(blob);
        const char *directory = env_blob_take(blob);
        char **arguments = take_strings(blob);
        end += env_blob_take_number(blob);
        if (rank < end) {
            if (chdir(directory) != 0 || setenv("PWD", directory, 1) != 0)
                give_up(EXIT_CANNOT_RUN, "cannot enter '%s' as rank %u: %s", directory, rank,
                        strerror(errno));
            rank_set_number(WIRE_PROGRAM_VARIABLE, number);
            return arguments;
        }
        free((void *)arguments);
    }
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
    put_hosts(&blob, options);
    put_binding(&blob, options);
    put_strings(&blob, settings.variables, settings.variable_count);
    put_programs(&blob, options);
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
    if (env_blob_take_number(&blob) != rank)
        empty_input();
    bool is_debugged = env_blob_take_number(&blob) == rank;
    uint32_t stacks_after = env_blob_take_number(&blob);
    struct locality local = take_hosts(&blob, rank);
    take_binding(&blob, rank, local.rank);
    take_variables(&blob);
    char **arguments = take_program(&blob, rank);
    rank_set_identity(rank, size, local.rank, local.size);
    if (socket >= 0 && (socket = rank_move_descriptor(socket)) >= 0)
        rank_set_number("PMI_FD", socket);
    if (stacks_after)
        debugger_print_stacks_after(stacks_after, rank);
    if (is_debugged)
        arguments = debugger_command(arguments);
    rank_exec(arguments);
    give_up(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s' as rank %u: %s",
            *arguments, rank, strerror(errno));
}
