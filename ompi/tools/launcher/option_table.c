#include "ompi/tools/launcher/option_table.h"

#include "config.h"
#include "ompi/diagnosis/pending.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/job/wire.h"
#include "opal/param/param.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 24 };

uint32_t option_number(const char *what, const char *text, int32_t min, int32_t max)
{
    int32_t number = wire_number(text);
    if (number < min || number > max)
        report_fatal(EXIT_USAGE, "%s needs a whole number from %d to %d, not '%s'", what, min, max,
                     text);
    return (uint32_t)number;
}

uint32_t option_seconds(const char *what, const char *text)
{
    size_t seconds = 0;
    if (param_parse(&(struct param){what, PARAM_SECONDS, .max = INT32_MAX}, text, &seconds))
        report_fatal(EXIT_USAGE,
                     "%s needs a whole number of seconds, or a time such as 5m or 2h, not '%s'",
                     what, text);
    return (uint32_t)seconds;
}

static void take_ranks(struct options *options, char **values)
{
    option_program(options)->ranks = option_number("-n", values[0], 1, RANKS_MAX);
}

static void set_directory(struct program *program, const char *directory)
{
    free(program->directory);
    program->directory = absolute_or_exit(directory);
}

static void take_directory(struct options *options, char **values)
{
    set_directory(option_program(options), values[0]);
}

static void take_global_directory(struct options *options, char **values)
{
    set_directory(&options->defaults, values[0]);
}

static void add_to_path(struct program *program, char *directories)
{
    while (directories) {
        char *directory = absolute_or_exit(strsep(&directories, ":")), *earlier = program->path;
        program->path = format_or_exit("%s%s:", earlier ? earlier : "", directory);
        free(earlier);
        free(directory);
    }
}

static void take_path(struct options *options, char **values)
{
    add_to_path(option_program(options), values[0]);
}

static void take_global_path(struct options *options, char **values)
{
    add_to_path(&options->defaults, values[0]);
}

static void take_configfile(struct options *options, char **values)
{
    if (options->appfile)
        report_fatal(EXIT_USAGE, "only one file can list the programs, not both %s and %s",
                     options->appfile, values[0]);
    options->appfile = values[0];
}

static void take_appfile(struct options *options, char **values)
{
    take_configfile(options, values);
    options->is_open_mpis_appfile = true;
}

static void take_trace(struct options *options, char **values)
{
    (void)options;
    if (!*values[0])
        report_fatal(EXIT_USAGE, "--trace names no file");
    settings_set_path("pml_trace_file", values[0]);
}

static void print_pending(struct options *options, char **values)
{
    int status = pending_command((pid_t)option_number("--pending", values[0], 1, INT32_MAX));
    options_free(options);
    exit(status);
}

static void take_timeout(struct options *options, char **values)
{
    options->timeout = option_seconds("--timeout", values[0]);
}

static void take_stacks(struct options *options)
{
    options->prints_stacks = true;
}

static void take_debugged_rank(struct options *options, char **values)
{
    options->debugged_rank = option_number("--gdb", values[0], 0, RANKS_MAX - 1);
}

static void print_version(struct options *options)
{
    (void)options;
    puts("mpirun (Tern) " PACKAGE_VERSION);
    exit(EXIT_SUCCESS);
}

static void print_help(struct options *options);

static const struct option programs[] = {
    {"-n -np -c", "N", "start N ranks (default: one for each slot or processor)",
     .take = take_ranks},
    {"-wdir -wd", "DIR", "start the program there", .take = take_directory},
    {"-path", "DIR:...", "look for the program there before PATH", .take = take_path},
    {"-gwdir", "DIR", "as -wdir, for all programs", .take = take_global_directory,
     .is_hydras = true},
    {"-gpath", "DIR:...", "as -path, for all programs", .take = take_global_path,
     .is_hydras = true},
    {"--app", "FILE", "take the programs from there, one on each line", .take = take_appfile},
    {"-configfile", "FILE", "the same, from MPICH's form", .take = take_configfile,
     .is_hydras = true},
    {0},
};

static const struct option others[] = {
    {"--timeout", "TIME", "after TIME, print pending operations and end the job",
     .take = take_timeout},
    {"--get-stack-traces", "", "at the timeout, also print each rank's stack",
     .take_flag = take_stacks},
    {"--gdb", "RANK", "run that rank under gdb, which gets the standard input",
     .take = take_debugged_rank},
    {"--pending", "PID", "print the pending operations of that launcher's ranks",
     .take = print_pending},
    {"--shared-heap", "", "serve large allocations from memory that ranks can map",
     .switches_on = "mpi_shared_heap"},
    {"--no-buffering", "", "make every standard send wait for its receive",
     .switches_on = "pml_no_buffering"},
    {"--summary", "", "print a summary of the messages at the end", .switches_on = "pml_summary"},
    {"--trace", "FILE", "write a trace for Perfetto", .take = take_trace},
    {"--oversubscribe --allow-run-as-root", "", .help = "accepted; always allowed"},
    {"--report-state-on-timeout --noprefix -q --quiet", "", .help = "accepted; always so"},
    {"--prefix", "DIR", .help = "accepted; Tern has no daemon to find"},
    {"-v --verbose --display-allocation -print-all-exitcodes -enable-x", "",
     "ignored, with a warning", .is_ignored = true},
    {"-disable-x -disable-hostname-propagation", "", .help = "accepted; always so"},
    {"-rmk -demux -topolib -localhost -membind", "VALUE", "ignored, with a warning",
     .is_ignored = true},
    {"-V --version -info", "", "print the version", .take_flag = print_version},
    {"-h --help", "", "print this", .take_flag = print_help},
    {0},
};

static const struct {
    const char *title;
    const struct option *options;
} tables[] = {
    {"Programs", programs},
    {"Variables and parameters", option_variables},
    {"Hosts and placement", option_hosts},
    {"Input and output", option_output},
    {"Other options", others},
};

/* Open MPI's and MPICH's options that cannot safely be ignored, and what to use instead. */
static const struct {
    const char *names, *remedy;
} not_offered[] = {
    {"-disable-auto-cleanup --enable-recovery", "a job ends when one of its ranks fails"},
    {"-genvexcl -envexcl", "start the program through env -u NAME"},
    {"-rankmap", "use --rankfile"},
    {"--preload-binary --preload-files", "put the files at the same path on every host"},
    {"--xterm", "use --gdb RANK, or --output-filename"},
};

static void print_option(const struct option *option)
{
    int width = printf(" ");
    for (const char *at = option->names; *at; at++)
        width += printf(*at == ' ' ? ",%c" : "%c", *at);
    if (*option->values)
        width += printf(" %s", option->values);
    if (width >= HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s", HELP_COLUMN - width, "");
    if (option->maps_by)
        printf("as --map-by %s\n", option->maps_by);
    else if (option->binds_to)
        printf("as --bind-to %s\n", unit_name(option->binds_to));
    else
        puts(option->help);
}

static void print_help(struct options *options)
{
    (void)options;
    printf("Usage: %s [OPTION]... PROGRAM [ARGUMENT]... [: -n N PROGRAM [ARGUMENT]...]...\n"
           "Runs an MPI job. Standard input goes to rank 0. A job with ranks on other hosts is\n"
           "handed to srun, prterun, mpirun.openmpi, orterun or mpiexec.hydra.\n",
           program_invocation_short_name);
    for (size_t i = 0; i < LENGTH_OF(tables); i++) {
        printf("\n%s:\n", tables[i].title);
        for (const struct option *option = tables[i].options; option->names; option++)
            print_option(option);
    }
    puts("\nThe exit status is that of the first failure: a rank's own, the code given to\n"
         "MPI_Abort, 128 plus the signal that killed a rank, or 124 after a timeout.");
    exit(EXIT_SUCCESS);
}

static const char *without_dashes(const char *name)
{
    return name + (name[1] == '-' ? 2 : 1);
}

static bool is_among(const char *name, const char *names)
{
    name = without_dashes(name);
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        names = without_dashes(names);
        length = strcspn(names, " ");
        if (length == strlen(name) && strncmp(name, names, length) == 0)
            return true;
    }
    return false;
}

static const struct option *find(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(tables); i++)
        for (const struct option *option = tables[i].options; option->names; option++)
            if (is_among(name, option->names))
                return option;
    for (size_t i = 0; i < LENGTH_OF(not_offered); i++)
        if (is_among(name, not_offered[i].names))
            report_fatal(EXIT_USAGE, "%s is not offered; %s", name, not_offered[i].remedy);
    report_fatal(EXIT_USAGE, "unknown option '%s'; --help lists the options", name);
}

static void take_shorthand(const struct option *option, const char *name, struct options *options,
                           char **values)
{
    const char *policy = option->maps_by, *gap = strchr(policy, 'N');
    char *text = gap ? format_or_exit("%.*s%u%s", (int)(gap - policy), policy,
                                      option_number(name, values[0], 1, RANKS_MAX), gap + 1)
                     : format_or_exit("%s", policy);
    placement_map_by(&options->placement, text);
    free(text);
}

static void take(const struct option *option, const char *name, struct options *options,
                 char **values)
{
    if (option->take)
        option->take(options, values);
    else if (option->take_flag)
        option->take_flag(options);
    else if (option->switches_on)
        settings_set(option->switches_on, "true");
    else if (option->maps_by)
        take_shorthand(option, name, options, values);
    else if (option->binds_to)
        options->placement.bind_to = option->binds_to;
    else if (option->is_ignored)
        report("%s has no effect in Tern", name);
}

/* NAME=VALUE, or NAME and VALUE. */
static char **take_variable(const struct option *option, struct options *options, char **words)
{
    bool is_one_word = words[1] && strchr(words[1], '=');
    if (!words[1] || !strcspn(words[1], "=") || (!is_one_word && !words[2]))
        report_fatal(EXIT_USAGE, "%s needs NAME VALUE or NAME=VALUE", words[0]);
    char *assignment =
        is_one_word ? format_or_exit("%s", words[1]) : format_or_exit("%s=%s", words[1], words[2]);
    option->take_variable(options, assignment);
    free(assignment);
    return words + (is_one_word ? 2 : 3);
}

char **option_parse(struct options *options, char **words)
{
    char *name = words[0], *equals = strchr(name, '=');
    if (equals)
        *equals = '\0';
    const struct option *option = find(name);
    options->expects_environment |= option->is_hydras;
    int count = (*option->values != '\0') + (strchr(option->values, ' ') != NULL);
    if (equals && count != 1)
        report_fatal(EXIT_USAGE, "%s takes no value after '='", name);
    if (option->take_variable)
        return take_variable(option, options, words);
    if (equals) {
        take(option, name, options, (char *[]){equals + 1});
        return words + 1;
    }
    for (int i = 1; i <= count; i++)
        if (!words[i])
            report_fatal(EXIT_USAGE, "%s needs %s", name, option->values);
    take(option, name, options, words + 1);
    return words + 1 + count;
}
