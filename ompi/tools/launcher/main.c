/* mpirun: starts the ranks of a job on this host, and watches over them until the last exits. */
#include "ompi/tools/launcher/handover.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/server.h"
#include "ompi/tools/launcher/shim.h"
#include "ompi/tools/launcher/spawn.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A socket must not take the number of a standard stream that the caller closed. */
static void open_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

/* Returns a signalfd for SIGCHLD and for the signals that are forwarded to the ranks. */
static int catch_signals(sigset_t *original_mask)
{
    static const int caught[] = {SIGCHLD, SIGPIPE, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                 SIGUSR2, SIGABRT, SIGALRM, SIGTSTP, SIGCONT, SIGURG,  SIGXCPU};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LENGTH_OF(caught); i++)
        sigaddset(&set, caught[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&set, number);
    /* If the caller ignores SIGCHLD, the kernel would discard the ranks' statuses. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, original_mask);
    int signals = signalfd(-1, &set, SFD_CLOEXEC);
    if (signals < 0)
        report_fatal(EXIT_FAILURE, "cannot watch for signals: %s", strerror(errno));
    return signals;
}

static void reap(struct launch *launch, pid_t pid)
{
    int status = 0;
    for (pid_t exited; (exited = waitpid(pid, &status, WNOHANG)) > 0;)
        for (uint32_t i = 0; i < launch->options.ranks; i++) {
            struct rank *rank = &launch->ranks[i];
            if (rank->pid != exited)
                continue;
            /* Its last PMI requests may explain the exit. Its pid may be reused, so it must not be
             * signalled. */
            rank->pid = 0;
            while (server_serve(launch, rank))
                continue;
            launch_rank_exited(launch, rank, exited, status);
        }
}

/* While a signal is unblocked, it has its default effect on mpirun, even if it is already pending.
 */
static void set_blocked(int number, bool blocked)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

static void take_signal(struct launch *launch, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    /* A terminal sends its signals to the whole process group, so the ranks have them already. */
    bool typed =
        info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGTSTP);
    if (number == SIGCHLD) {
        /* Exits that pile up share one signal, which names the earliest. */
        reap(launch, (pid_t)info.ssi_pid);
        reap(launch, -1);
    } else if (number != SIGPIPE && !typed) {
        launch_signal(launch, number);
    }
    launch->interrupted |= number == SIGINT || number == SIGTERM || number == SIGQUIT;
    if (number == SIGTSTP) {
        raise(number);
        set_blocked(number, false);
        set_blocked(number, true);
    }
}

static void watch(struct launch *launch, int signals)
{
    uint32_t count = launch->options.ranks;
    struct pollfd *watched = allocate_or_exit(count + 1, sizeof *watched);
    watched[count] = (struct pollfd){.fd = signals, .events = POLLIN};
    while (launch->running) {
        for (uint32_t i = 0; i < count; i++)
            watched[i] = (struct pollfd){.fd = launch->ranks[i].socket, .events = POLLIN};
        if (poll(watched, count + 1, launch_check_deadlines(launch)) < 0 && errno != EINTR)
            report_fatal(EXIT_FAILURE, "cannot watch the ranks: %s", strerror(errno));
        /* Exits first: a rank that aborts may only have noticed another's death. */
        if (watched[count].revents)
            take_signal(launch, signals);
        for (uint32_t i = 0; i < count; i++)
            if (watched[i].revents)
                server_serve(launch, &launch->ranks[i]);
    }
    free(watched);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], SHIM_OPTION) == 0)
        shim_become_rank();
    open_closed_streams();
    struct launch launch = {.options = options_parse(argc, argv)};
    if (launch.options.leaves_this_host)
        handover_job(&launch.options);
    launch.ranks = allocate_or_exit(launch.options.ranks, sizeof *launch.ranks);
    if (launch.options.timeout)
        launch.time_out_at = clock_nanoseconds() + (uint64_t)launch.options.timeout * SECOND;

    sigset_t original_mask;
    int signals = catch_signals(&original_mask);
    spawn_ranks(&launch, &original_mask);
    watch(&launch, signals);
    if (launch.ending)
        spawn_kill_orphans();
    /* The rest of the output may wait long for its reader. */
    if (!launch.interrupted) {
        set_blocked(SIGINT, false);
        set_blocked(SIGTERM, false);
    }
    enum iof_ending ending = launch.interrupted ? IOF_CLOSE_SOON
                             : launch.ending    ? IOF_CLOSE
                                                : IOF_KEEP_FORWARDING;
    if (!streams_close(&launch.streams, ending) && !launch.failed)
        launch.status = EXIT_FAILURE;

    server_free(&launch);
    free(launch.ranks);
    options_free(&launch.options);
    return launch.status;
}
