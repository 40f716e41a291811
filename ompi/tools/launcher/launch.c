#include "ompi/tools/launcher/launch.h"

#include "ompi/diagnosis/pending.h"
#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/server.h"
#include "opal/sys/clock.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* How long ranks have to end by themselves: after SIGTERM, or after one left without finalizing. */
static const uint64_t grace = SECOND;

static PRINTF_LIKE(3, 0) void record_list(struct launch *launch, int status, const char *format,
                                          va_list arguments)
{
    if (launch->failed)
        return;
    launch->failed = true;
    launch->status = status;
    report_list(format, arguments);
}

static PRINTF_LIKE(3, 4) void record(struct launch *launch, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_list(launch, status, format, arguments);
    va_end(arguments);
}

static void end_job(struct launch *launch)
{
    if (launch->ending)
        return;
    launch->ending = true;
    launch->kill_at = clock_nanoseconds() + grace;
    launch_signal(launch, SIGTERM);
}

void launch_fail(struct launch *launch, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_list(launch, status, format, arguments);
    va_end(arguments);
    end_job(launch);
}

void launch_signal(const struct launch *launch, int signal)
{
    for (uint32_t i = 0; i < launch->options.ranks; i++)
        if (launch->ranks[i].pid)
            kill(launch->ranks[i].pid, signal);
}

void launch_rank_exited(struct launch *launch, const struct rank *rank, pid_t pid, int wait_status)
{
    launch->running--;
    if (!launch->first_exited)
        launch->first_exited = rank;

    if (WIFSIGNALED(wait_status)) {
        int signal = WTERMSIG(wait_status);
        launch_fail(launch, EXIT_SIGNAL_BASE + signal,
                    "rank %u (pid %d) was killed by signal %d (%s)", rank->number, pid, signal,
                    strsignal(signal));
    } else if (WEXITSTATUS(wait_status)) {
        record(launch, WEXITSTATUS(wait_status), "rank %u (pid %d) exited with status %d",
               rank->number, pid, WEXITSTATUS(wait_status));
        /* No rank waits for one that has finalized, so the others may finish their work. */
        if (rank->phase != RANK_FINALIZED)
            end_job(launch);
    } else if ((rank->phase == RANK_JOINED || rank->phase == RANK_FENCING) &&
               !launch->unfinalized) {
        /* Some programs never finalize. That is harmless if every rank is about to end. */
        launch->unfinalized = rank;
        launch->give_up_at = clock_nanoseconds() + grace;
    }
    launch_check_fence(launch);
}

static void fail_for_unfinalized(struct launch *launch)
{
    launch_fail(launch, EXIT_FAILURE, "rank %u exited without calling MPI_Finalize",
                launch->unfinalized->number);
}

/* A rank that has finalized needs no other rank, and may finish its work. */
static bool have_all_finalized(const struct launch *launch)
{
    for (uint32_t i = 0; i < launch->options.ranks; i++)
        if (launch->ranks[i].pid && launch->ranks[i].phase != RANK_FINALIZED)
            return false;
    return true;
}

void launch_check_fence(struct launch *launch)
{
    if (!launch->fencing || !launch->first_exited)
        return;
    if (launch->unfinalized)
        fail_for_unfinalized(launch);
    else
        launch_fail(launch, EXIT_FAILURE, "rank %u exited while others wait for it in MPI_Init",
                    launch->first_exited->number);
}

static void serve_all(void *argument)
{
    struct launch *launch = argument;
    for (uint32_t i = 0; i < launch->options.ranks; i++)
        server_serve(launch, &launch->ranks[i]);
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
    pending_print(pids, options->ranks, report_stream ? report_stream : stderr, serve_all, launch);
    if (options->prints_stacks)
        debugger_print_stacks(pids, options->ranks, 0, report_stream ? report_stream : stderr);
    free(pids);
    end_job(launch);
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
    if (expires(&launch->give_up_at, now) && !have_all_finalized(launch))
        fail_for_unfinalized(launch);
    if (expires(&launch->kill_at, now))
        launch_signal(launch, SIGKILL);

    const uint64_t deadlines[] = {launch->give_up_at, launch->time_out_at, launch->kill_at};
    size_t wait = SIZE_MAX;
    for (size_t i = 0; i < LENGTH_OF(deadlines); i++)
        if (deadlines[i])
            wait = size_min(wait, (size_max(deadlines[i], now) - now) / MILLISECOND + 1);
    return wait == SIZE_MAX ? -1 : (int)size_min(wait, INT32_MAX);
}
