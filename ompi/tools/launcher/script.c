#include "ompi/tools/launcher/script.h"

#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job_wire.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_word(FILE *script, const char *word)
{
    fputs(" '", script);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", script);
        else
            fputc(*word, script);
    fputc('\'', script);
}

/* Enters the rank's folder and leaves its command in "$@". The last program that starts at or
 * before the rank wins. */
static void write_programs(FILE *script, const struct options *options)
{
    for (uint32_t i = 0, first_rank = 0, assigned = 0; i < options->program_count; i++) {
        const struct program *program = &options->programs[i];
        fprintf(script, "if [ $PMI_RANK -ge %u ]; then export " WIRE_PROGRAM_VARIABLE "=%u",
                first_rank, i);
        while (assigned < program->assignment_count)
            write_word(script, options->assignments[assigned++]);
        char *folder = absolute_or_exit(program->folder ? program->folder : "");
        fputs("; set --", script);
        write_word(script, folder);
        free(folder);
        for (char *const *word = program->arguments; *word; word++)
            write_word(script, *word);
        fputs("; fi; ", script);
        first_rank += program->ranks;
    }
    fputs("cd \"$1\" || exit; shift; ", script);
    /* As on one host, a program that is not on PATH may be in the working folder. */
    fputs("command -v \"$1\" >/dev/null || [ ! -f \"./$1\" ] || "
          "{ tern_file=./$1; shift; set -- \"$tern_file\" \"$@\"; }; ",
          script);
}

static uint32_t ranks_on(const struct host *host, const struct host_list *lists, uint32_t count)
{
    uint32_t ranks = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct host *same = hosts_find(&lists[i], host);
        ranks += same ? same->ranks : 0;
    }
    return ranks;
}

/* Not every launcher numbers a host's ranks. So the script lists each run of hosts that are alike:
 * its first rank, the ranks that it gives each host, and those that each has before and in all. */
static void write_local_rank(FILE *script, const struct options *options)
{
    const struct host_list *lists = options->host_lists;
    uint32_t count = options->host_list_count, first_rank = 0;
    char last[48] = "", run[sizeof last];
    fputs("for tern_run in", script);
    for (uint32_t i = 0; i < count; i++)
        for (const struct host *host = lists[i].hosts; host < lists[i].hosts + lists[i].count;
             first_rank += host++->ranks) {
            uint32_t before = ranks_on(host, lists, i);
            snprintf(run, sizeof run, "%u %u %u", host->ranks, before,
                     before + host->ranks + ranks_on(host, lists + i + 1, count - i - 1));
            if (!host->ranks || strcmp(run, last) == 0)
                continue;
            fprintf(script, " '%u %s'", first_rank, run);
            memcpy(last, run, sizeof last);
        }
    fputs("; do [ $PMI_RANK -lt ${tern_run%% *} ] || set -- $tern_run; done; "
          "tern_local=$(((PMI_RANK - $1) % $2 + $3)); "
          "export OMPI_COMM_WORLD_RANK=$PMI_RANK OMPI_COMM_WORLD_SIZE=$PMI_SIZE "
          "OMPI_COMM_WORLD_LOCAL_RANK=$tern_local OMPI_COMM_WORLD_NODE_RANK=$tern_local "
          "OMPI_COMM_WORLD_LOCAL_SIZE=$4; ",
          script);
}

static void write_binding(FILE *script, const struct options *options)
{
    const struct binding_policy *policy = &options->binding;
    fputs("set --", script);
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        report_fatal(EXIT_FAILURE, "cannot find mpirun's own file: %s", strerror(errno));
    write_word(script, self);
    free(self);
    fprintf(script, " " SCRIPT_BIND_OPTION " %s %u %s %u $tern_local %d \"$@\"; ",
            unit_name(policy->unit), policy->width, unit_name(policy->spread), policy->run,
            options->reports_bindings);
}

char *script_for_ranks(const struct options *options, struct script_duties duties)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *script = open_memstream(&text, &bytes);
    if (!script)
        report_fatal(EXIT_FAILURE, "out of memory");
    if (duties.lingers)
        fputs("(sleep 1 </dev/null &); ", script);
    fprintf(script, "export PMI_RANK=$%s PMI_SIZE=%u; ", duties.rank_variable, options->ranks);
    /* Hydra leaves the other ranks an input that never ends. */
    fprintf(script, "[ $PMI_RANK = %u ] || exec </dev/null; ", options->input_rank);
    write_local_rank(script, options);
    write_programs(script, options);
    if (options->binding.unit != UNIT_NONE || options->reports_bindings)
        write_binding(script, options);
    fputs("exec ", script);
    if (duties.keeps_time && options->timeout)
        fprintf(script, "timeout --foreground -k 1 %u ", options->timeout);
    fputs("\"$@\"", script);
    if (fclose(script) != 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    return text;
}

_Noreturn void script_bind_and_run(char **words)
{
    int32_t width = wire_number(words[1]), run = wire_number(words[3]);
    struct binding_policy policy = {unit_named(words[0]), (uint32_t)width, unit_named(words[2]),
                                    (uint32_t)run};
    if (policy.unit == UNIT_UNKNOWN || policy.spread == UNIT_UNKNOWN || width < 1 || run < 1)
        report_fatal(EXIT_USAGE, "every host needs the same version of Tern");
    struct binding binding = binding_plan(policy);
    if (!binding_apply(&binding, (uint32_t)wire_number(words[4])))
        report_fatal(EXIT_CANNOT_RUN, "cannot bind to %s: %s", words[0], strerror(errno));
    if (wire_number(words[5]))
        binding_report((uint32_t)wire_number(getenv("PMI_RANK")), policy.unit);
    char **command = words + SCRIPT_BIND_WORDS;
    execvp(*command, command);
    report_fatal(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %s",
                 *command, strerror(errno));
}
