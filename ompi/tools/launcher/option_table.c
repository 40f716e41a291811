#include "ompi/tools/launcher/option_table.h"

#include "config.h"
#include "ompi/diagnosis/pending.h"
#include "ompi/tools/launcher/hostfile.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/job/wire.h"
#include "opal/param/param.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { HELP_COLUMN = 24 };

struct option {
    const char *names, *values; /* each between spaces */
    const char *help;
    /* At most one of these says what it does. */
    void (*take)(struct options *options, char **values);
    const char *switches_on; /* a parameter */
    const char *maps_by;     /* a value of --map-by, in which N stands for its own */
    enum unit binds_to;
    bool is_ignored;
};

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
    options->programs[options->program_count].ranks = option_number("-n", values[0], 1, RANKS_MAX);
}

static void take_directory(struct options *options, char **values)
{
    struct program *program = &options->programs[options->program_count];
    free(program->directory);
    program->directory = absolute_or_exit(values[0]);
}

static void take_parameter(struct options *options, char **values)
{
    (void)options;
    if (strcmp(values[0], "mca_base_envar_file_prefix") == 0) /* Open MPI's name for --tune */
        settings_add_files(values[1]);
    else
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
    int status = pending_command((pid_t)option_number("--pending", values[0], 1, INT32_MAX));
    options_free(options);
    exit(status);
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
    options->names_hosts = true;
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
    options->bind_to = unit_named(values[0]);
    if (options->bind_to == UNIT_UNKNOWN)
        report_fatal(EXIT_USAGE, "--bind-to needs none, " UNIT_NAMES ", not '%s'", values[0]);
}

static void take_mapping(struct options *options, char **values)
{
    placement_map_by(&options->placement, values[0]);
}

static void take_numbering(struct options *options, char **values)
{
    options->has_numbering = true;
    options->alternates_hosts = placement_rank_by(values[0]);
}

static void take_input(struct options *options, char **values)
{
    if (strcmp(values[0], "0") != 0 && strcmp(values[0], "none") != 0)
        report_fatal(EXIT_USAGE, "--stdin needs 0 or none, not '%s'", values[0]);
    options->input_rank = *values[0] == '0' ? 0 : RANKS_MAX;
}

static void take_merging(struct options *options, char **values)
{
    (void)options;
    (void)values;
    dup2(STDOUT_FILENO, STDERR_FILENO);
}

static void take_output(struct options *options, char **values)
{
    for (const char *word; (word = strsep(values, ","));)
        if (strcasecmp(word, "tag") == 0)
            take_tagging(options, NULL);
        else if (strcasecmp(word, "merge") == 0 || strcasecmp(word, "merge-stderr-to-stdout") == 0)
            take_merging(options, NULL);
        else
            report_fatal(EXIT_USAGE, "--output needs tag or merge, not '%s'", word);
}

static void take_timeout(struct options *options, char **values)
{
    options->timeout = option_seconds("--timeout", values[0]);
}

static void take_stacks(struct options *options, char **values)
{
    (void)values;
    options->prints_stacks = true;
}

static void take_debugged_rank(struct options *options, char **values)
{
    options->debugged_rank = option_number("--gdb", values[0], 0, RANKS_MAX - 1);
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
static const struct option table[] = {
    {"-n -np -c", "N", "start N ranks (default: one for each slot or processor)",
     .take = take_ranks},
    {"-wdir -wd", "DIR", "start the program there", .take = take_directory},
    {"-x", "NAME[=VALUE]", "set a variable, or pass it to other hosts", .take = take_variable},
    {"-H --host --hosts", "HOST[:SLOTS],...", "run on these hosts", .take = take_hosts},
    {"-f --hostfile --machinefile", "FILE", "run on the hosts listed", .take = take_hostfile},
    {"--launcher", "PROGRAM", "what reaches other hosts (default: TERN_LAUNCHER)",
     .take = take_launcher},
    {"--mca --gmca --omca --prtemca --pmixmca", "NAME VALUE",
     "set a parameter; tern_info lists them", .take = take_parameter},
    {"--tune -am", "FILE,...", "set parameters from files", .take = take_tune_files},
    {"--map-by", "POLICY", "slot, node, UNIT or ppr:N:UNIT, and perhaps :PE=N",
     .take = take_mapping},
    {"--rank-by", "POLICY", "accepted; each host's ranks are consecutive", .take = take_numbering},
    {"--bind-to", "UNIT", "none (default), " UNIT_NAMES, .take = take_binding},
    {"--report-bindings --display-map", "", "print the CPUs that each rank may run on",
     .take = take_binding_report},
    {"--stdin", "0|none", "which rank gets the standard input", .take = take_input},
    {"--tag-output", "", "begin each line with its rank and stream", .take = take_tagging},
    {"--merge-stderr-to-stdout", "", "write errors to the standard output", .take = take_merging},
    {"--output", "tag|merge,...", "either of those two", .take = take_output},
    {"--timeout", "TIME", "after TIME, print pending operations and end the job",
     .take = take_timeout},
    {"--get-stack-traces", "", "at the timeout, also print each rank's stack", .take = take_stacks},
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
    {"-N --npernode", "N", .maps_by = "ppr:N:node"},
    {"--pernode", "", .maps_by = "ppr:1:node"},
    {"--npersocket", "N", .maps_by = "ppr:N:package"},
    {"--bynode", "", .maps_by = "node"},
    {"--byslot --bycore", "", .maps_by = "slot"},
    {"--cpus-per-proc --cpus-per-rank", "N", .maps_by = ":PE=N"},
    {"--use-hwthread-cpus", "", .maps_by = ":hwtcpus"},
    {"--nooversubscribe", "", .maps_by = ":nooversubscribe"},
    {"--bind-to-core", "", .binds_to = UNIT_CORE},
    {"--bind-to-socket", "", .binds_to = UNIT_PACKAGE},
    {"--oversubscribe --allow-run-as-root", "", .help = "accepted; always allowed"},
    {"--report-state-on-timeout --noprefix -q --quiet", "", .help = "accepted; always so"},
    {"--prefix", "DIR", .help = "accepted; Tern has no daemon to find"},
    {"-v --verbose --display-allocation --timestamp-output", "", "ignored, with a warning",
     .is_ignored = true},
    {"-V --version", "", "print the version", .take = print_version},
    {"-h --help", "", "print this", .take = print_help},
};

/* Open MPI's and MPICH's options that cannot safely be ignored, and what to use instead. */
static const struct {
    const char *names, *remedy;
} not_offered[] = {
    {"--cpu-set --cpu-list", "run mpirun under taskset"},
    {"-rf --rankfile", "use --host with ':', and --map-by"},
    {"--app -configfile", "separate the programs with ':'"},
    {"--output-filename", "have a script redirect each rank, by $PMI_RANK"},
    {"--nolocal", "leave this host out of the list"},
    {"-ppn", "use -N N"},
    {"-genv", "use -x NAME=VALUE, before the first program"},
    {"-env", "use -x NAME=VALUE, which also applies to the programs after this one"},
    {"-genvlist", "use -x NAME for each variable"},
    {"-l -prepend-rank", "use --tag-output"},
    {"-path", "set PATH, or give the program's path"},
    {"-iface", "use --mca btl_tcp_if_include NAME"},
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

static void print_help(struct options *options, char **values)
{
    (void)options;
    (void)values;
    printf("Usage: %s [OPTION]... PROGRAM [ARGUMENT]... [: -n N PROGRAM [ARGUMENT]...]...\n"
           "Runs an MPI job. Standard input goes to rank 0. A job with ranks on other hosts is\n"
           "handed to srun, prterun, mpirun.openmpi, orterun or mpiexec.hydra.\n\n",
           program_invocation_short_name);
    for (size_t i = 0; i < LENGTH_OF(table); i++)
        print_option(&table[i]);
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
    for (size_t i = 0; i < LENGTH_OF(table); i++)
        if (is_among(name, table[i].names))
            return &table[i];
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
    else if (option->switches_on)
        settings_set(option->switches_on, "true");
    else if (option->maps_by)
        take_shorthand(option, name, options, values);
    else if (option->binds_to)
        options->bind_to = option->binds_to;
    else if (option->is_ignored)
        report("%s has no effect in Tern", name);
}

char **option_parse(struct options *options, char **words)
{
    char *name = words[0], *equals = strchr(name, '=');
    if (equals)
        *equals = '\0';
    const struct option *option = find(name);
    int count = (*option->values != '\0') + (strchr(option->values, ' ') != NULL);
    if (equals && count != 1)
        report_fatal(EXIT_USAGE, "%s takes no value after '='", name);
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
