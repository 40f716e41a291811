/* tern_tune: times two ranks of this host under each likely value of the protocols' thresholds, and
 * writes the best as a file for --tune. Parameters are read at start-up, so each time is a job. */
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/tuner/exercise.h"
#include "ompi/tools/tuner/verdict.h"
#include "opal/job/wire.h"
#include "opal/param/param.h"
#include "opal/sys/clock.h"
#include "opal/sys/cpus.h"
#include "opal/util/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 45, VALUE_BYTES = 32 };

static const char usage[] =
    "Usage: tern_tune [--seconds N] [FILE]\n"
    "Measures this host's protocol thresholds, and writes FILE (default: tern.tune) for\n"
    "mpirun --tune. Nothing else should be running.\n\n"
    " --seconds N   measure for at most this long (default: 45)\n"
    " -h, --help    print this\n";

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

/* Takes a shell command from malloc, and keeps the first line that it prints. Its standard error
 * is shown only if it fails: a warning would otherwise come from each of hundreds of jobs. */
static void ask(char *command, char answer[VALUE_BYTES])
{
    char *script = format_or_exit(
        "exec 3>&1; said=$(%s 2>&1 >&3) || { printf '%%s\\n' \"$said\" >&2; exit 1; }", command);
    FILE *output = popen(script, "re");
    bool answered = output && fgets(answer, VALUE_BYTES, output);
    if (!output || pclose(output) != 0 || !answered)
        report_fatal(EXIT_FAILURE, "this failed, so nothing is written: %s", command);
    free(script);
    answer[strcspn(answer, "\n")] = '\0';
    free(command);
}

/* The commands find the tools by this variable, which needs no quoting. */
static void find_tools(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self || setenv("TERN_TUNER", self, 1) != 0 || setenv("TERN_BIN", dirname(self), 1) != 0)
        report_fatal(EXIT_FAILURE, "cannot find tern_tune's own file: %s", strerror(errno));
    free(self);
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
    ask(format_or_exit("\"$TERN_BIN/tern_info\" --value %s", threshold->name), trial->values[0]);
    size_t in_force = size_of(trial->values[0]), count = 1;
    for (size_t i = 0; i < LENGTH_OF(threshold->values) && threshold->values[i]; i++)
        if (size_of(threshold->values[i]) != in_force)
            snprintf(trial->values[count++], VALUE_BYTES, "%s", threshold->values[i]);
    trial->timings.values = count;
}

static double measure(const struct threshold *threshold, const char *value)
{
    char answer[VALUE_BYTES];
    ask(format_or_exit(
            "exec \"$TERN_BIN/mpirun\" -n 2 --bind-to core --timeout 10 --mca btl self,sm "
            "--mca pml_summary 0 --mca pml_trace_file '' --mca pml_no_buffering 0 "
            "--mca pml_ob1_protocol %s --mca %s '%s' \"$TERN_TUNER\" " EXERCISE_OPTION
            " %s </dev/null",
            threshold->protocol, threshold->name, value, threshold->exercise),
        answer);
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

static _Noreturn void refuse_file(const char *path)
{
    report_fatal(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

/* Changes nothing, so that an earlier file outlasts a run that fails. */
static void check_writable(const char *path)
{
    bool existed = access(path, F_OK) == 0;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        refuse_file(path);
    close(file);
    if (!existed)
        unlink(path);
}

static void tune(const char *path, uint64_t seconds)
{
    uint64_t began = clock_nanoseconds();
    check_writable(path);
    find_tools();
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
        refuse_file(path);
    report("wrote %s", path);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], EXERCISE_OPTION) == 0)
        return exercise_run(argv[2]);
    const char *path = NULL;
    int32_t seconds = DEFAULT_SECONDS;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(usage, stdout) < 0;
        if (strcmp(argv[i], "--seconds") == 0) {
            if ((seconds = wire_number(argv[++i])) < 1)
                report_fatal(EXIT_USAGE, "--seconds needs a whole number above 0");
        } else if (*argv[i] == '-' || path) {
            report_fatal(EXIT_USAGE, "'%s' is out of place; --help shows the usage", argv[i]);
        } else {
            path = argv[i];
        }
    }
    tune(path ? path : "tern.tune", (uint64_t)seconds);
    return EXIT_SUCCESS;
}
