/* tern_tune: times two ranks of this host under each likely value of the protocols' thresholds, and
 * writes the best as a file for --tune. Parameters are read at start-up, so each measurement is a
 * job of its own. For --collectives, see collectives.h. */
#include "ompi/coll/catalogue.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/tuner/collectives.h"
#include "ompi/tools/tuner/exercise.h"
#include "ompi/tools/tuner/output.h"
#include "ompi/tools/tuner/verdict.h"
#include "opal/job/wire.h"
#include "opal/param/param.h"
#include "opal/sys/clock.h"
#include "opal/sys/cpus.h"
#include "opal/util/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 45, COLLECTIVES_SECONDS = 120, VALUE_BYTES = 32 };

static const char usage[] =
    "Usage: tern_tune [--seconds N] [FILE]\n"
    "       mpirun ... tern_tune --collectives [OPTION]... [FILE]\n"
    "Measures this host's protocol thresholds, and writes FILE (default: tern.tune) for\n"
    "mpirun --tune. Nothing else should be running.\n\n"
    " --collectives     instead, time the collectives' algorithms on this job, and put rules for\n"
    "                   its ranks and hosts in FILE (default: collectives.tune)\n"
    " --only NAME,...   time only these collectives, such as allreduce,bcast\n"
    " --max-bytes SIZE  time no longer vectors or blocks than this (default: 2m)\n"
    " --seconds N       measure for at most this long (default: 45, or 120 for collectives)\n"
    " -h, --help        print this\n";

static const struct threshold {
    const char *name, *exercise;
    const char *protocol; /* under which it matters */
    const char *values[VERDICT_VALUES - 1];
} thresholds[] = {
    {"btl_sm_eager_limit", "sizes", "auto", {"4k", "8k", "16k", "32k", "64k", "128k", "256k"}},
    {"btl_sm_max_send_size", "bulk", "copy", {"8k", "16k", "32k", "64k", "120k"}},
    {"pml_ob1_rdma_chunk", "bulk", "get", {"64k", "128k", "256k", "512k", "1m", "2m"}},
    {"pml_ob1_rdma_min_block", "blocks", "auto", {"2k", "8k", "32k", "128k", "512k"}},
};
enum { THRESHOLDS = LENGTH_OF(thresholds) };

static struct trial {
    char values[VERDICT_VALUES][VALUE_BYTES];
    struct timings timings;
} trials[THRESHOLDS];

/* Paths of this program, and of the tools beside it. */
static char *tern_tune, *tern_info, *mpirun;

static void find_tools(void)
{
    if (!(tern_tune = realpath("/proc/self/exe", NULL)))
        report_fatal(EXIT_FAILURE, "cannot find tern_tune's own file: %s", strerror(errno));
    char *copy = format_or_exit("%s", tern_tune), *directory = dirname(copy);
    tern_info = format_or_exit("%s/tern_info", directory);
    mpirun = format_or_exit("%s/mpirun", directory);
    free(copy);
}

static bool run_to_success(const char *const *command, int output, int errors)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child;
    int status, error = posix_spawn(&child, *command, &files, NULL, (char **)command, environ);
    posix_spawn_file_actions_destroy(&files);
    if (error)
        report_fatal(EXIT_FAILURE, "cannot run %s: %s", *command, strerror(error));
    return waitpid(child, &status, 0) == child && status == 0;
}

static _Noreturn void report_failure(const char *const *command, int errors)
{
    char text[1024];
    ssize_t got;
    for (off_t at = 0; (got = pread(errors, text, sizeof text, at)) > 0; at += got)
        fwrite(text, 1, (size_t)got, stderr);
    *text = '\0';
    for (; *command; command++)
        snprintf(text + strlen(text), sizeof text - strlen(text), " %s",
                 **command ? *command : "''");
    report_fatal(EXIT_FAILURE, "this failed, so nothing is written:%s", text);
}

/* Runs a command, and keeps the first line that it prints. Its standard error is shown only if it
 * fails: a warning would otherwise come from each of hundreds of jobs. */
static void read_command(const char *const *command, char answer[VALUE_BYTES])
{
    int output = memfd_create("output", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    if (output < 0 || errors < 0)
        report_fatal(EXIT_FAILURE, "cannot capture a command's output: %s", strerror(errno));
    memset(answer, 0, VALUE_BYTES);
    if (!run_to_success(command, output, errors) || pread(output, answer, VALUE_BYTES - 1, 0) <= 0)
        report_failure(command, errors);
    answer[strcspn(answer, "\n")] = '\0';
    close(output);
    close(errors);
}

static size_t size_of(const char *text)
{
    size_t size = 0;
    if (param_parse(&(struct param){"a threshold", PARAM_SIZE, .max = SIZE_MAX}, text, &size))
        report_fatal(EXIT_FAILURE, "%s", status_text());
    return size;
}

static void plan(const struct threshold *threshold, struct trial *trial)
{
    read_command((const char *[]){tern_info, "--value", threshold->name, NULL}, trial->values[0]);
    size_t in_force = size_of(trial->values[0]), count = 1;
    for (size_t i = 0; i < LENGTH_OF(threshold->values) && threshold->values[i]; i++)
        if (size_of(threshold->values[i]) != in_force)
            snprintf(trial->values[count++], VALUE_BYTES, "%s", threshold->values[i]);
    trial->timings.values = count;
}

static double measure(const struct threshold *threshold, const char *value)
{
    char answer[VALUE_BYTES];
    // clang-format off
    const char *command[] = {
        mpirun, "-n", "2", "--bind-to", "core", "--timeout", "10",
        "--mca", "btl", "self,sm",
        "--mca", "pml_summary", "0",
        "--mca", "pml_trace_file", "",
        "--mca", "pml_no_buffering", "0",
        "--mca", "pml_ob1_protocol", threshold->protocol,
        "--mca", threshold->name, value,
        tern_tune, "--exercise", threshold->exercise, NULL};
    // clang-format on
    read_command(command, answer);
    double time = strtod(answer, NULL);
    if (!(time > 0))
        report_fatal(EXIT_FAILURE, "a job printed '%s' in place of a time", answer);
    return time;
}

/* False if the time ran out. Each round begins with another value, so that none is always first. */
static bool run_round(size_t round, uint64_t deadline)
{
    for (size_t i = 0; i < THRESHOLDS; i++) {
        struct timings *timings = &trials[i].timings;
        for (size_t step = 0; step < timings->values; step++) {
            size_t value = (round + step) % timings->values;
            if (clock_nanoseconds() >= deadline)
                return false;
            timings->times[round][value] = measure(&thresholds[i], trials[i].values[value]);
        }
        timings->rounds++;
    }
    return true;
}

static void print_results(FILE *file)
{
    struct utsname system;
    uname(&system);
    fprintf(file, "# Measured by tern_tune on %s (%s), for mpirun --tune.\n",
            ESCAPED(system.nodename), system.machine);
    for (size_t i = 0; i < THRESHOLDS; i++) {
        const struct trial *trial = &trials[i];
        struct verdict verdict = verdict_reach(&trial->timings);
        fprintf(file, "%-22s = %-5s # ", thresholds[i].name, trial->values[verdict.value]);
        if (verdict.value)
            fprintf(file, "%.0f%% less time than %s\n", 100 * verdict.gain, trial->values[0]);
        else if (trial->timings.rounds < VERDICT_LEAST_ROUNDS)
            fputs("unchanged: too few rounds to tell; raise --seconds\n", file);
        else
            fputs("unchanged: no other value was clearly faster\n", file);
    }
}

static void tune(const char *path, uint64_t seconds)
{
    uint64_t began = clock_nanoseconds();
    output_check(path);
    find_tools();
    signal(SIGCHLD, SIG_DFL); /* if the caller ignores it, exit statuses would be lost */
    if (cpus_allowed() < 2 || cpus_quota("") < 2)
        report("two ranks must share a processor here, so the times say little");
    for (size_t i = 0; i < THRESHOLDS; i++)
        plan(&thresholds[i], &trials[i]);
    report("measuring %d thresholds for at most %u s", THRESHOLDS, (unsigned)seconds);
    for (size_t round = 0; round < VERDICT_ROUNDS && run_round(round, began + seconds * SECOND);
         round++)
        report("round %zu of at most %d done after %.0f s", round + 1, VERDICT_ROUNDS,
               (double)(clock_nanoseconds() - began) / SECOND);

    print_results(stdout);
    fflush(stdout);
    FILE *file = fopen(path, "we");
    if (file)
        print_results(file);
    if (!file || fclose(file) != 0)
        output_refuse(path);
    report("wrote %s", path);
}

static unsigned collectives_named(char *list)
{
    unsigned set = 0;
    for (const char *name; (name = strsep(&list, ","));) {
        char known[256] = "";
        enum collective_kind each = 0;
        for (; each < COLLECTIVE_KINDS && strcmp(name, collective_entry(each).name) != 0; each++)
            snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", each ? ", " : "",
                     collective_entry(each).name);
        if (each == COLLECTIVE_KINDS)
            report_fatal(EXIT_USAGE, "--only: '%s' is not one of %s", name, known);
        set |= 1U << each;
    }
    return set;
}

static size_t most_bytes(const char *text)
{
    static const struct param size = {"--max-bytes", PARAM_SIZE, .min = 8, .max = SIZE_MAX};
    size_t bytes = 0;
    if (param_parse(&size, text, &bytes) != TERN_OK)
        report_fatal(EXIT_USAGE, "--max-bytes needs a size of at least 8, such as 512 or 64k");
    return bytes;
}

int main(int argc, char **argv)
{
    enum { SECONDS = FIRST_LONG_OPTION, EXERCISE, COLLECTIVES, ONLY_THESE, MAX_BYTES };
    static const struct option options[] = {
        {"seconds", required_argument, .val = SECONDS},
        {"exercise", required_argument, .val = EXERCISE},
        {"collectives", .val = COLLECTIVES},
        {"only", required_argument, .val = ONLY_THESE},
        {"max-bytes", required_argument, .val = MAX_BYTES},
        {"help", .val = 'h'},
        {0},
    };
    struct collectives_plan wanted = {0};
    bool is_collectives = false;
    int32_t seconds = 0;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        if (option == EXERCISE)
            return exercise_run(optarg);
        if (option == COLLECTIVES) {
            is_collectives = true;
        } else if (option == ONLY_THESE) {
            wanted.only |= collectives_named(optarg);
        } else if (option == MAX_BYTES) {
            wanted.most_bytes = most_bytes(optarg);
        } else if (option != SECONDS && optopt != SECONDS) {
            report_bad_option(argv, options);
            return EXIT_USAGE;
        } else if (option != SECONDS || (seconds = wire_number(optarg)) < 1) {
            report_fatal(EXIT_USAGE, "--seconds needs a whole number above 0");
        }
    }
    if (optind + 1 < argc)
        report_fatal(EXIT_USAGE, "unexpected argument '%s'; --help shows the usage",
                     argv[optind + 1]);
    if (is_collectives) {
        wanted.path = optind < argc ? argv[optind] : "collectives.tune";
        wanted.seconds = seconds ? (unsigned)seconds : COLLECTIVES_SECONDS;
        return collectives_tune(wanted);
    }
    if (wanted.only || wanted.most_bytes)
        report_fatal(EXIT_USAGE, "--only and --max-bytes need --collectives");
    tune(optind < argc ? argv[optind] : "tern.tune", seconds ? (uint64_t)seconds : DEFAULT_SECONDS);
    return EXIT_SUCCESS;
}
