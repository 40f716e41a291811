#include "ompi/tools/launcher/launch.h"

#include "ompi/diagnosis/pending.h"
#include "ompi/tools/launcher/child_jobs.h"
#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/server.h"
#include "opal/sys/clock.h"
#include "opal/util/escape.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* How long ranks have to end by themselves: after SIGTERM, or after one left without finalizing. */
static const uint64_t grace = SECOND;

struct rank_name launch_name(const struct launch *launch, const struct rank *rank)
{
    return rank_name(rank->number, launch->uplink < 0
                                       ? NULL
                                       : launch->options.programs[rank->program].arguments[0]);
}

static PRINTF_LIKE(3, 0) void record_list(struct launch *launch, int status, const char *format,
                                          va_list arguments)
{
    if (launch->failed)
        return;
    launch->failed = true;
    launch->status = status;
    char text[WIRE_VALUE_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    if (launch->uplink < 0)
        report("%s", text);
    else
        dprintf(launch->uplink, "cmd=" UPLINK_FAILED " status=%d text=%s", status, ESCAPED(text));
}

void launch_record(struct launch *launch, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_list(launch, status, format, arguments);
    va_end(arguments);
}

static void signal_ranks(const struct launch *launch, int signal)
{
    for (uint32_t i = 0; i < launch->options.ranks; i++)
        if (launch->ranks[i].pid)
            kill(launch->ranks[i].pid, signal);
}

void launch_end(struct launch *launch)
{
    if (launch->ending)
        return;
    launch->ending = true;
    launch->kill_at = clock_nanoseconds() + grace;
    if (launch->uplink >= 0)
        dprintf(launch->uplink, "cmd=" UPLINK_ENDING);
    signal_ranks(launch, SIGTERM);
    child_jobs_end(launch, NULL);
}

void launch_fail(struct launch *launch, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_list(launch, status, format, arguments);
    va_end(arguments);
    launch_end(launch);
}

void launch_signal(const struct launch *launch, int signal)
{
    /* A signal for an adopted rank's process group has reached that rank itself. */
    if (!launch->has_adopted)
        signal_ranks(launch, signal);
    child_jobs_signal(launch, signal);
}

void launch_miss_finalize(struct launch *launch, struct rank_name name)
{
    if (*launch->unfinalized.text)
        return;
    launch->unfinalized = name;
    launch->give_up_at = clock_nanoseconds() + grace;
    if (launch->uplink >= 0)
        dprintf(launch->uplink, "cmd=" UPLINK_UNFINALIZED " text=%s", ESCAPED(name.text));
}

void launch_rank_exited(struct launch *launch, const struct rank *rank, pid_t pid, int wait_status)
{
    launch->running--;
    if (!launch->first_exited)
        launch->first_exited = rank;
    child_jobs_end(launch, rank);

    struct rank_name name = launch_name(launch, rank);
    if (WIFSIGNALED(wait_status)) {
        int signal = WTERMSIG(wait_status);
        launch_fail(launch, EXIT_SIGNAL_BASE + signal, "%s (pid %d) was killed by signal %d (%s)",
                    name.text, pid, signal, strsignal(signal));
    } else if (WEXITSTATUS(wait_status)) {
        launch_record(launch, WEXITSTATUS(wait_status), "%s (pid %d) exited with status %d",
                      name.text, pid, WEXITSTATUS(wait_status));
        /* No rank waits for one that has finalized, so the others may finish their work. */
        if (rank->phase != RANK_FINALIZED)
            launch_end(launch);
    } else if (rank->phase == RANK_JOINED || rank->phase == RANK_FENCING) {
        launch_miss_finalize(launch, name);
    } else if (rank->phase == RANK_STARTED && launch->uplink >= 0) {
        launch_fail(launch, EXIT_FAILURE, "%s exited without calling MPI_Init", name.text);
    }
    launch_check_fence(launch);
}

static void fail_for_unfinalized(struct launch *launch)
{
    launch_fail(launch, EXIT_FAILURE, "%s exited without calling MPI_Finalize",
                launch->unfinalized.text);
}

/* A rank that has finalized needs no other rank, and may finish its work. */
static bool have_all_finalized(const struct launch *launch)
{
    for (uint32_t i = 0; i < launch->options.ranks; i++)
        if (launch->ranks[i].pid && launch->ranks[i].phase != RANK_FINALIZED)
            return false;
    return !launch->child_count;
}

void launch_check_fence(struct launch *launch)
{
    if (!launch->fencing || !launch->first_exited)
        return;
    if (*launch->unfinalized.text)
        fail_for_unfinalized(launch);
    else
        launch_fail(launch, EXIT_FAILURE, "%s exited while others wait for it in MPI_Init",
                    launch_name(launch, launch->first_exited).text);
}

static void serve_all(void *argument)
{
    struct launch *launch = argument;
    for (uint32_t i = 0; i < launch->options.ranks; i++)
        server_serve(launch, &launch->ranks[i]);
}

static void print_pending_of_children(struct launch *launch)
{
    report("and in the jobs that they have spawned:");
    uint32_t count = launch->child_count;
    pid_t *pids = allocate_or_exit(count, sizeof *pids);
    child_jobs_list(launch, pids);
    pending_print(pids, count, true, report_stream ? report_stream : stderr, serve_all, launch);
    free(pids);
}

static void time_out(struct launch *launch)
{
    launch->interrupted = true;
    if (launch->ending)
        return;
    const struct options *options = &launch->options;
    report("timed out after %u s with %u of %u ranks running", options->timeout, launch->running,
           options->ranks);
    if (!launch->failed)
        launch->status = EXIT_TIMED_OUT;
    launch->failed = true;
    pid_t *pids = allocate_or_exit(options->ranks, sizeof *pids);
    for (uint32_t i = 0; i < options->ranks; i++)
        pids[i] = launch->ranks[i].pid;
    pending_print(pids, options->ranks, false, report_stream ? report_stream : stderr, serve_all,
                  launch);
    if (options->prints_stacks)
        debugger_print_stacks(pids, options->ranks, 0, report_stream ? report_stream : stderr);
    free(pids);
    if (launch->child_count)
        print_pending_of_children(launch);
    launch_end(launch);
}

static bool expires(uint64_t *deadline, uint64_t now)
{
    if (!*deadline || *deadline > now)
        return false;
    *deadline = 0;
    return true;
}

int launch_check_deadlines(struct launch *launch)
{
    if (expires(&launch->time_out_at, clock_nanoseconds()))
        time_out(launch); /* which takes a while */
    uint64_t now = clock_nanoseconds();
    uint64_t for_children = child_jobs_tidy(launch, now);
    if (expires(&launch->give_up_at, now) && !have_all_finalized(launch))
        fail_for_unfinalized(launch);
    if (expires(&launch->kill_at, now))
        signal_ranks(launch, SIGKILL);

    const uint64_t deadlines[] = {launch->give_up_at, launch->time_out_at, launch->kill_at,
                                  for_children};
    size_t wait = SIZE_MAX;
    for (size_t i = 0; i < LENGTH_OF(deadlines); i++)
        if (deadlines[i])
            wait = size_min(wait, (size_max(deadlines[i], now) - now) / MILLISECOND + 1);
    return wait == SIZE_MAX ? -1 : (int)size_min(wait, INT32_MAX);
}
