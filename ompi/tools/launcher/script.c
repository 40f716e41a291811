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

/* Not every launcher numbers a host's ranks. So for each run of ranks on one host, the script has
 * the first of them and the count of earlier ranks on other hosts. */
static void write_binding(FILE *script, const struct options *options)
{
    fputs("for tern_run in", script);
    for (uint32_t i = 0, first_rank = 0; i < options->host_list_count; i++)
        for (uint32_t j = 0; j < options->host_lists[i].count; j++) {
            const struct host *host = &options->host_lists[i].hosts[j];
            fprintf(script, " %u:%u", first_rank,
                    first_rank - ranks_on(host, options->host_lists, i));
            first_rank += host->ranks;
        }
    fputs("; do [ $PMI_RANK -lt ${tern_run%:*} ] || tern_away=${tern_run#*:}; done; set --",
          script);
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        report_fatal(EXIT_FAILURE, "cannot find mpirun's own file: %s", strerror(errno));
    write_word(script, self);
    free(self);
    fprintf(script, " " SCRIPT_BIND_OPTION " %s $((PMI_RANK - tern_away)) %d \"$@\"; ",
            options->bind_to ? options->bind_to : "none", options->reports_bindings);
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
    fputs("[ $PMI_RANK = 0 ] || exec </dev/null; ", script);
    write_programs(script, options);
    if (options->bind_to || options->reports_bindings)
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
    const char *unit = strcmp(words[0], "none") ? words[0] : NULL;
    if (unit && !binding_apply(binding_plan(unit), (uint32_t)wire_number(words[1])))
        report_fatal(EXIT_CANNOT_RUN, "cannot bind to %s: %s", unit, strerror(errno));
    if (wire_number(words[2]))
        binding_report((uint32_t)wire_number(getenv("PMI_RANK")), unit);
    execvp(words[3], words + 3);
    report_fatal(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %s",
                 words[3], strerror(errno));
}
