#include "ompi/tools/launcher/options.h"

#include "config.h"
#include "ompi/diagnosis/pending.h"
#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/hostfile.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/cpus.h"
#include "opal/job_wire.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 24 };

static uint32_t number_for(const char *what, const char *text, int32_t min, int32_t max)
{
    int32_t number = wire_number(text);
    if (number < min || number > max)
        report_fatal(EXIT_USAGE, "%s needs a whole number from %d to %d, not '%s'", what, min, max,
                     text);
    return (uint32_t)number;
}

static void take_ranks(struct options *options, char **values)
{
    options->programs[options->program_count].ranks = number_for("-n", values[0], 1, RANKS_MAX);
}

static void take_folder(struct options *options, char **values)
{
    struct program *program = &options->programs[options->program_count];
    free(program->folder);
    program->folder = absolute_or_exit(values[0]);
}

static void take_parameter(struct options *options, char **values)
{
    (void)options;
    settings_set(values[0], values[1]);
}

static void take_tune_files(struct options *options, char **values)
{
    (void)options;
    settings_add_files(values[0]);
}

static void take_trace(struct options *options, char **values)
{
    (void)options;
    if (!*values[0])
        report_fatal(EXIT_USAGE, "--trace names no file");
    settings_set_path("pml_trace_file", values[0]);
}

static void take_tagging(struct options *options, char **values)
{
    (void)values;
    options->tags_output = true;
}

static void take_binding_report(struct options *options, char **values)
{
    (void)values;
    options->reports_bindings = true;
}

static void print_pending(struct options *options, char **values)
{
    options_free(options);
    exit(pending_command((pid_t)number_for("--pending", values[0], 1, INT32_MAX)));
}

static void take_variable(struct options *options, char **values)
{
    if (*values[0] == '=')
        report_fatal(EXIT_USAGE, "-x needs a name before '%s'", values[0]);
    if (strchr(values[0], '='))
        options->assignments[options->assignment_count++] = values[0];
    else if (getenv(values[0]))
        options->exports[options->export_count++] = values[0];
    else
        report("-x %s passes nothing, as that variable is not set", values[0]);
}

/* A program that names hosts starts a list; one that doesn't shares the list before it. */
static struct host_list *list_for(struct options *options, const char *option)
{
    /* Open MPI lets one filter the other, so adding them up would surprise. */
    if (options->host_option && strcmp(options->host_option, option) != 0)
        report_fatal(EXIT_USAGE, "give either --host or --hostfile, not both");
    if (!options->host_option && options->program_count)
        options->host_list_count++;
    options->host_option = option;
    return &options->host_lists[options->host_list_count - 1];
}

static void take_hosts(struct options *options, char **values)
{
    hostfile_parse_option(list_for(options, "--host"), values[0]);
}

static void take_hostfile(struct options *options, char **values)
{
    hostfile_read(list_for(options, "--hostfile"), values[0]);
}

static void take_launcher(struct options *options, char **values)
{
    options->launcher = values[0];
}

static void take_binding(struct options *options, char **values)
{
    /* Open MPI's qualifiers, as in core:overload-allowed, permit what is always permitted here. */
    values[0][strcspn(values[0], ":")] = '\0';
    options->bind_to = strcmp(values[0], "none") == 0 ? NULL : values[0];
    if (options->bind_to)
        binding_check_unit(options->bind_to);
}

static void take_timeout(struct options *options, char **values)
{
    options->timeout = number_for("--timeout", values[0], 0, INT32_MAX);
}

static void print_version(struct options *options, char **values)
{
    (void)options;
    (void)values;
    puts("mpirun (Tern) " PACKAGE_VERSION);
    exit(EXIT_SUCCESS);
}

static void print_help(struct options *options, char **values);

/* Any name may be written with one dash or two. */
static const struct option {
    const char *names[3];
    int value_count;
    const char *values, *help;
    void (*take)(struct options *options, char **values);
    const char *switches_on; /* a parameter */
} known_options[] = {
    {{"-n", "-np"},
     1,
     "N",
     "start N ranks (default: one for each slot or processor)",
     .take = take_ranks},
    {{"-wdir", "-wd"}, 1, "FOLDER", "start the program there", .take = take_folder},
    {{"-x"}, 1, "NAME[=VALUE]", "set a variable, or pass it to other hosts", .take = take_variable},
    {{"-H", "--host", "--hosts"}, 1, "HOST[:SLOTS],...", "run on these hosts", .take = take_hosts},
    {{"-f", "--hostfile", "--machinefile"},
     1,
     "FILE",
     "run on the hosts listed",
     .take = take_hostfile},
    {{"--launcher"},
     1,
     "PROGRAM",
     "what reaches other hosts (default: TERN_LAUNCHER)",
     .take = take_launcher},
    {{"--mca", "--gmca"},
     2,
     "NAME VALUE",
     "set a parameter; tern_info lists them",
     .take = take_parameter},
    {{"--tune"}, 1, "FILE,...", "set parameters from files", .take = take_tune_files},
    {{"--bind-to"}, 1, "UNIT", "none (default), " BINDING_UNITS, .take = take_binding},
    {{"--report-bindings"}, 0, "", "say where each rank may run", .take = take_binding_report},
    {{"--tag-output"}, 0, "", "begin each line with its rank and stream", .take = take_tagging},
    {{"--timeout"},
     1,
     "SECONDS",
     "say what the ranks wait for then, and end the job",
     .take = take_timeout},
    {{"--pending"},
     1,
     "PID",
     "say what the ranks of that launcher wait for",
     .take = print_pending},
    {{"--no-buffering"},
     0,
     "",
     "make every standard send wait for its receive",
     .switches_on = "pml_no_buffering"},
    {{"--summary"},
     0,
     "",
     "print a summary of the messages at the end",
     .switches_on = "pml_summary"},
    {{"--trace"}, 1, "FILE", "write a trace for Perfetto", .take = take_trace},
    {{"--oversubscribe"}, 0, "", "accepted; always allowed", .take = NULL},
    {{"--allow-run-as-root"}, 0, "", "accepted; always allowed", .take = NULL},
    {{"-V", "--version"}, 0, "", "print the version", .take = print_version},
    {{"-h", "--help"}, 0, "", "print this", .take = print_help},
};

static void print_help(struct options *options, char **values)
{
    (void)options;
    (void)values;
    printf("Usage: %s [OPTION]... PROGRAM [ARGUMENT]... [: -n N PROGRAM [ARGUMENT]...]...\n"
           "Runs an MPI job. Standard input goes to rank 0. A job with ranks on other hosts is\n"
           "handed to srun, prterun, mpirun.openmpi, orterun or mpiexec.hydra.\n\n",
           program_invocation_short_name);
    for (size_t i = 0; i < LENGTH_OF(known_options); i++) {
        const struct option *option = &known_options[i];
        int width = 0;
        for (size_t alias = 0; alias < LENGTH_OF(option->names) && option->names[alias]; alias++)
            width += printf("%s %s", alias ? "," : " ", option->names[alias]);
        width += printf(" %s", option->values);
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
    puts("\nThe exit status is that of the first failure: a rank's own, the code given to\n"
         "MPI_Abort, 128 plus the signal that killed a rank, or 124 after a timeout.");
    exit(EXIT_SUCCESS);
}

static const char *without_dashes(const char *name)
{
    return name + (name[1] == '-' ? 2 : 1);
}

static const struct option *find_option(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(known_options); i++)
        for (size_t alias = 0; alias < LENGTH_OF(known_options[i].names); alias++) {
            const char *known = known_options[i].names[alias];
            if (known && strcmp(without_dashes(known), without_dashes(name)) == 0)
                return &known_options[i];
        }
    report_fatal(EXIT_USAGE, "unknown option '%s'; --help lists the options", name);
}

/* Returns the words after the option and its values. */
static char **parse_option(struct options *options, char **words)
{
    char *equals = strchr(words[0], '=');
    if (equals)
        *equals = '\0';
    const struct option *option = find_option(words[0]);
    if (equals && option->value_count != 1)
        report_fatal(EXIT_USAGE, "%s takes no value after '='", words[0]);
    if (equals) {
        option->take(options, (char *[]){equals + 1});
        return words + 1;
    }
    for (int i = 1; i <= option->value_count; i++)
        if (!words[i])
            report_fatal(EXIT_USAGE, "%s needs %s", words[0], option->values);
    if (option->take)
        option->take(options, words + 1);
    if (option->switches_on)
        settings_set(option->switches_on, "true");
    return words + 1 + option->value_count;
}

/* Returns the words after the next ":", or null if there is none. */
static char **parse_program(struct options *options, char **words)
{
    struct program *program = &options->programs[options->program_count];
    options->host_option = NULL;
    while (*words && **words == '-' && strcmp(*words, "--") != 0)
        words = parse_option(options, words);
    if (*words && strcmp(*words, "--") == 0)
        words++;
    if (!*words || strcmp(*words, ":") == 0)
        report_fatal(EXIT_USAGE, "no program to run; --help shows the usage");
    struct host_list *hosts = &options->host_lists[options->host_list_count - 1];
    if (!program->ranks)
        program->ranks = hosts->count ? hosts->slots : options->processors;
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

/* -x is a way to set the environment, which --mca outranks. */
static void settle_parameters(struct options *options)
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

struct options options_parse(int argc, char **argv)
{
    struct options options = {
        .programs = allocate_or_exit((size_t)argc + 1, sizeof *options.programs),
        .assignments = allocate_or_exit((size_t)argc, sizeof *options.assignments),
        .exports = allocate_or_exit((size_t)argc, sizeof *options.exports),
        .host_lists = allocate_or_exit((size_t)argc, sizeof *options.host_lists),
        .host_list_count = 1,
        .processors = (uint32_t)cpus_allowed()};
    const char *launcher = getenv("TERN_LAUNCHER");
    options.launcher = launcher && *launcher ? launcher : NULL;
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    /* Hydra's users write -1 for no limit. */
    if (timeout && *timeout && strcmp(timeout, "-1") != 0)
        options.timeout = number_for("MPIEXEC_TIMEOUT", timeout, 0, INT32_MAX);
    for (char **words = argv + 1; words;)
        words = parse_program(&options, words);
    for (uint32_t i = 0; i < options.host_list_count; i++)
        options.leaves_this_host |= hosts_place(&options.host_lists[i]);
    settle_parameters(&options);
    return options;
}

void options_free(struct options *options)
{
    for (uint32_t i = 0; i < options->host_list_count; i++)
        free(options->host_lists[i].hosts);
    for (uint32_t i = 0; i <= options->program_count; i++)
        free(options->programs[i].folder);
    free(options->host_lists);
    free(options->programs);
    free((void *)options->assignments);
    free((void *)options->exports);
}
