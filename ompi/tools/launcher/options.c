#include "ompi/tools/launcher/options.h"

#include "ompi/tools/launcher/appfile.h"
#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/option_table.h"
#include "ompi/tools/launcher/report.h"
#include "opal/sys/cpus.h"

#include <stdlib.h>
#include <string.h>

static bool is_word(const char *word, const char *text)
{
    return word && strcmp(word, text) == 0;
}

/* Returns the words from the program's name on. These may be an appfile's. */
static char **parse_options(struct options *options, char **words)
{
    for (;;) {
        /* A line of an appfile may have options alone. */
        while (options->appfile_words.count && is_word(*words, ":"))
            words++;
        if (*words && **words == '-' && !is_word(*words, "--")) {
            words = option_parse(options, words);
        } else if (options->appfile && !options->appfile_words.count) {
            if (*words || options->program_count)
                report_fatal(EXIT_USAGE, "give the programs either in %s or on the command line",
                             options->appfile);
            options->appfile_words = appfile_read(options->appfile, options->is_open_mpis_appfile);
            /* Parsing overwrites the colons and moves along the values. */
            words = options->appfile_line = string_list_borrow(&options->appfile_words);
        } else {
            return words + is_word(*words, "--");
        }
    }
}

/* Returns the words after the next ":", or null if there is none. */
static char **parse_program(struct options *options, char **words)
{
    options->programs = reallocate_or_exit(options->programs, options->program_count + 1,
                                           sizeof *options->programs);
    struct program *program = option_program(options);
    *program = (struct program){0};
    struct placement earlier = options->placement;
    words = parse_options(options, words);
    if (!*words || is_word(*words, ":"))
        report_fatal(EXIT_USAGE, "no program to run; --help shows the usage");
    if (options->program_count && !placement_equals(&earlier, &options->placement))
        report_fatal(EXIT_USAGE, "a job has one mapping; give it before the first program");
    if (earlier.bind_to != UNIT_UNKNOWN && earlier.bind_to != options->placement.bind_to)
        report_fatal(EXIT_USAGE, "a job has one binding; give it before the first program");
    option_hosts_end_program(options);
    program->arguments = words;
    program->assignment_count = options->assignments.count;
    options->program_count++;

    while (*words && !is_word(*words, ":"))
        words++;
    if (!*words)
        return NULL;
    *words = NULL;
    return words + 1;
}

static void resolve_directories(struct options *options)
{
    const struct program *defaults = &options->defaults;
    for (uint32_t i = 0; i < options->program_count; i++) {
        struct program *program = &options->programs[i];
        if (!program->directory && defaults->directory)
            program->directory = format_or_exit("%s", defaults->directory);
        if (!program->path && defaults->path)
            program->path = format_or_exit("%s", defaults->path);
    }
}

static void check_rank(const struct options *options, const char *option, uint32_t rank)
{
    if (rank != RANKS_MAX && rank >= options->ranks)
        report_fatal(EXIT_USAGE, "%s needs a rank from 0 to %u, not %u", option, options->ranks - 1,
                     rank);
}

static void resolve_debugging(struct options *options)
{
    bool lacks_gdb = (options->debugged_rank != RANKS_MAX || options->prints_stacks) &&
                     !options->leaves_this_host && !debugger_is_installed();
    check_rank(options, "--gdb", options->debugged_rank);
    if (options->debugged_rank != RANKS_MAX) {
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
    struct options options = {.placement = PLACEMENT_DEFAULT,
                              .debugged_rank = RANKS_MAX,
                              .processors = (uint32_t)cpus_allowed()};
    const char *launcher = getenv("TERN_LAUNCHER");
    options.launcher = launcher && *launcher ? launcher : NULL;
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    /* Hydra's users write -1 for no limit. */
    if (timeout && *timeout && strcmp(timeout, "-1") != 0)
        options.timeout = option_seconds("MPIEXEC_TIMEOUT", timeout);
    for (char **words = argv + (argc > 0); words;)
        words = parse_program(&options, words);
    resolve_directories(&options);
    option_hosts_resolve(&options);
    check_rank(&options, "--stdin", options.input_rank);
    resolve_debugging(&options);
    option_variables_resolve(&options);
    return options;
}

static void free_program(struct program *program)
{
    free(program->directory);
    free(program->path);
    string_list_free(&program->variables);
}

void options_free(struct options *options)
{
    for (uint32_t i = 0; i < options->program_count; i++)
        free_program(&options->programs[i]);
    free_program(&options->defaults);
    free(options->programs);
    for (uint32_t i = 0; i < options->host_list_count; i++)
        hosts_free(&options->host_lists[i]);
    free(options->host_lists);
    hosts_free(&options->named_hosts);
    hosts_free(&options->file_hosts);
    rank_map_free(&options->map);
    string_list_free(&options->assignments);
    string_list_free(&options->exports);
    string_list_free(&options->appfile_words);
    free((void *)options->appfile_line);
    for (int stream = 0; stream < STREAMS; stream++)
        free(options->output.files[stream]);
}
