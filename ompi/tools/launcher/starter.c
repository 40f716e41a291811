/* Each put_ function here has a take_ function that reads the same words in the same order. */
#include "ompi/tools/launcher/starter.h"

#include "config.h"
#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/parcel.h"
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

static void put_words(struct parcel *parcel, char *const *words, uint32_t count)
{
    parcel_put_number(parcel, count);
    for (uint32_t i = 0; i < count; i++)
        parcel_put(parcel, words[i]);
}

/* From malloc; it ends with a null. */
static char **take_words(struct parcel *parcel)
{
    uint32_t count = parcel_take_number(parcel);
    char **words = (char **)allocate_or_exit((size_t)count + 1, sizeof *words);
    for (uint32_t i = 0; i < count; i++)
        words[i] = parcel_take(parcel);
    return words;
}

static void take_variables(struct parcel *parcel)
{
    for (uint32_t count = parcel_take_number(parcel); count; count--)
        if (putenv(parcel_take(parcel)) != 0)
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

/* Not every launcher numbers a host's ranks. So the parcel lists each run of hosts that are alike:
 * the ranks that it gives each host, those that each has before and in all, and its first rank. */
static void put_hosts(struct parcel *parcel, const struct options *options)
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
                parcel_put_number(parcel, last[j] = run[j]);
            parcel_put_number(parcel, first_rank);
        }
    parcel_put_number(parcel, 0);
}

struct locality {
    uint32_t rank, size;
};

static struct locality take_hosts(struct parcel *parcel, uint32_t rank)
{
    struct locality local = {0};
    for (uint32_t each; (each = parcel_take_number(parcel));) {
        uint32_t before = parcel_take_number(parcel);
        uint32_t in_all = parcel_take_number(parcel);
        uint32_t first_rank = parcel_take_number(parcel);
        if (rank >= first_rank)
            local = (struct locality){before + (rank - first_rank) % each, in_all};
    }
    return local;
}

/* ---- Binding ---- */

static void put_binding(struct parcel *parcel, const struct options *options)
{
    parcel_put(parcel, unit_name(options->binding.unit));
    parcel_put_number(parcel, options->binding.width);
    parcel_put(parcel, unit_name(options->binding.spread));
    parcel_put_number(parcel, options->binding.run);
    parcel_put_number(parcel, options->reports_bindings);
}

static void take_binding(struct parcel *parcel, uint32_t rank, uint32_t local_rank)
{
    struct binding_policy policy;
    policy.unit = unit_named(parcel_take(parcel));
    policy.width = parcel_take_number(parcel);
    policy.spread = unit_named(parcel_take(parcel));
    policy.run = parcel_take_number(parcel);
    struct binding binding = binding_plan(policy);
    if (!binding_apply(&binding, local_rank))
        give_up(EXIT_CANNOT_RUN, "cannot bind to %s: %s", unit_name(policy.unit), strerror(errno));
    if (parcel_take_number(parcel))
        binding_report(rank, policy.unit);
}

/* ---- Programs ---- */

static void put_programs(struct parcel *parcel, const struct options *options)
{
    for (uint32_t i = 0, assigned = 0; i < options->program_count; i++) {
        const struct program *program = &options->programs[i];
        put_words(parcel, options->assignments + assigned, program->assignment_count - assigned);
        assigned = program->assignment_count;
        char *folder = absolute_or_exit(program->folder ? program->folder : "");
        parcel_put(parcel, folder);
        free(folder);
        uint32_t count = 0;
        while (program->arguments[count])
            count++;
        put_words(parcel, program->arguments, count);
        parcel_put_number(parcel, program->ranks);
    }
}

/* Enters the rank's folder and returns its command. Earlier programs' variables hold for it too. */
static char **take_program(struct parcel *parcel, uint32_t rank)
{
    for (uint32_t number = 0, end = 0;; number++) {
        take_variables(parcel);
        const char *folder = parcel_take(parcel);
        char **arguments = take_words(parcel);
        end += parcel_take_number(parcel);
        if (rank < end) {
            if (chdir(folder) != 0 || setenv("PWD", folder, 1) != 0)
                give_up(EXIT_CANNOT_RUN, "cannot enter '%s' as rank %u: %s", folder, rank,
                        strerror(errno));
            rank_set_number(WIRE_PROGRAM_VARIABLE, number);
            return arguments;
        }
        free((void *)arguments);
    }
}

/* ---- The whole ---- */

void starter_describe_job(const struct options *options, struct starter_duties duties)
{
    struct parcel parcel;
    parcel_begin(&parcel);
    parcel_put(&parcel, PACKAGE_VERSION);
    parcel_put(&parcel, duties.rank_variable);
    parcel_put_number(&parcel, duties.lingers);
    parcel_put_number(&parcel, options->ranks);
    parcel_put_number(&parcel, options->input_rank);
    put_hosts(&parcel, options);
    put_binding(&parcel, options);
    put_words(&parcel, duties.variables, duties.variable_count);
    put_programs(&parcel, options);
    parcel_export(&parcel);
}

/* In a grandchild, so that the program has no child that it did not make. */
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

_Noreturn void starter_become_rank(void)
{
    struct parcel parcel = parcel_import();
    if (strcmp(parcel_take(&parcel), PACKAGE_VERSION) != 0)
        give_up(EXIT_USAGE, "every host needs the same version of Tern");
    const char *rank_variable = parcel_take(&parcel);
    int32_t given = wire_number(getenv(rank_variable)), socket = wire_number(getenv("PMI_FD"));
    if (given < 0)
        report_fatal(EXIT_FAILURE, "the launcher did not set %s", rank_variable);
    if (parcel_take_number(&parcel))
        hold_output_for_a_second();
    uint32_t rank = (uint32_t)given, size = parcel_take_number(&parcel);
    if (parcel_take_number(&parcel) != rank)
        empty_input();
    struct locality local = take_hosts(&parcel, rank);
    take_binding(&parcel, rank, local.rank);
    take_variables(&parcel);
    char **arguments = take_program(&parcel, rank);
    rank_set_identity(rank, size, local.rank, local.size);
    if (socket >= 0 && (socket = rank_move_descriptor(socket)) >= 0)
        rank_set_number("PMI_FD", socket);
    rank_exec(arguments);
    give_up(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s' as rank %u: %s",
            *arguments, rank, strerror(errno));
}
