/* mpirun: starts the ranks of a job on this host, and watches over them until the last exits. */
#include "ompi/tools/launcher/callback.h"
#include "ompi/tools/launcher/child_jobs.h"
#include "ompi/tools/launcher/handover.h"
#include "ompi/tools/launcher/rank_setup.h"
#include "ompi/tools/launcher/relay.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/roles.h"
#include "ompi/tools/launcher/server.h"
#include "ompi/tools/launcher/shim.h"
#include "ompi/tools/launcher/spawn.h"
#include "ompi/tools/launcher/spawned.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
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
    for (pid_t exited; (exited = waitpid(pid, &status, WNOHANG)) > 0;) {
        child_jobs_reap(launch, exited, status);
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
    } else if (number == WIRE_CALL_SIGNAL && info.ssi_code == SI_QUEUE) {
        callback_answer(launch, (pid_t)info.ssi_pid, info.ssi_ptr);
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

/* The order of the descriptors for poll. Then come the ranks' sockets, the child jobs, and the
 * callbacks that are open. */
enum { WATCH_SIGNALS, WATCH_UPLINK, WATCH_ADOPTED, WATCH_RANKS };

static nfds_t list_descriptors(const struct launch *launch, int signals, struct pollfd *watched)
{
    uint32_t ranks = launch->options.ranks;
    nfds_t count = WATCH_RANKS + ranks + launch->child_count;
    watched[WATCH_SIGNALS] = (struct pollfd){signals, POLLIN, 0};
    watched[WATCH_UPLINK] = (struct pollfd){launch->ending ? -1 : launch->uplink, POLLIN, 0};
    watched[WATCH_ADOPTED] = (struct pollfd){launch->adopted_exit, POLLIN, 0};
    for (uint32_t i = 0; i < ranks; i++) {
        watched[WATCH_RANKS + i] = (struct pollfd){launch->ranks[i].socket, POLLIN, 0};
        if (launch->ranks[i].callback >= 0)
            watched[count++] = (struct pollfd){launch->ranks[i].callback, POLLIN, 0};
    }
    child_jobs_watch(launch, watched + WATCH_RANKS + ranks);
    return count;
}

static void take_events(struct launch *launch, int signals, struct pollfd *watched)
{
    uint32_t ranks = launch->options.ranks;
    struct pollfd *sockets = watched + WATCH_RANKS;
    const struct pollfd *callback = sockets + ranks + launch->child_count;
    for (uint32_t i = 0; i < ranks; i++)
        if (launch->ranks[i].callback >= 0 && callback++->revents)
            sockets[i].revents = POLLIN;
    /* Failures elsewhere first: a rank that aborts may only have noticed another's death. */
    child_jobs_listen(launch, sockets + ranks);
    if (watched[WATCH_UPLINK].revents)
        launch_end(launch);
    if (watched[WATCH_SIGNALS].revents)
        take_signal(launch, signals);
    for (uint32_t i = 0; i < ranks; i++)
        if (sockets[i].revents)
            server_serve(launch, &launch->ranks[i]);
    if (launch->has_adopted)
        role_check_adopted(launch, watched[WATCH_ADOPTED].revents);
}

static void watch(struct launch *launch, int signals)
{
    struct pollfd *watched = NULL;
    for (size_t room = 0; launch->running || launch->child_count;) {
        int timeout = launch_check_deadlines(launch);
        if (!launch->running && !launch->child_count)
            break;
        size_t needed = WATCH_RANKS + 2 * (size_t)launch->options.ranks + launch->child_count;
        if (!watched || needed > room) {
            free(watched);
            watched = allocate_or_exit(room = needed, sizeof *watched);
        }
        if (poll(watched, list_descriptors(launch, signals, watched), timeout) < 0 &&
            errno != EINTR)
            report_fatal(EXIT_FAILURE, "cannot watch the ranks: %s", strerror(errno));
        take_events(launch, signals, watched);
    }
    free(watched);
}

static bool is_role(int argc, char **argv, const char *option)
{
    return argc == 2 && strcmp(argv[1], option) == 0;
}

/* Does not return if another launcher takes the job. */
static void take_options(struct launch *launch, int argc, char **argv)
{
    if (is_role(argc, argv, WIRE_ADOPT_OPTION)) {
        launch->has_adopted = true;
        launch->options.ranks = 1;
    } else if (argc > 2 && strcmp(argv[1], CHILD_JOB_OPTION) == 0) {
        role_take_spawned_job(launch, argv + 2);
    } else {
        unsetenv(WIRE_PARENT_VARIABLE); /* a spawned script may run this mpirun */
        launch->options = options_parse(argc, argv);
        if (launch->options.leaves_this_host)
            handover_job(&launch->options);
    }
}

int main(int argc, char **argv)
{
    if (is_role(argc, argv, SHIM_OPTION)) {
        /* So that under Yama too, a program behind a wrapper can take the socket from it. */
        if (getenv("PMI_FD"))
            prctl(PR_SET_PTRACER, (unsigned long)getppid(), 0UL, 0UL, 0UL);
        shim_become_rank();
    }
    open_closed_streams();
    if (is_role(argc, argv, WIRE_RELAY_OPTION))
        return relay_run();
    if (is_role(argc, argv, WIRE_PLACE_OPTION))
        spawned_print_hosts();
    struct launch launch = {.pid = getpid(), .uplink = -1, .adopted_exit = -1};
    list_init(&launch.children);
    take_options(&launch, argc, argv);
    launch.ranks = allocate_or_exit(launch.options.ranks, sizeof *launch.ranks);
    for (uint32_t i = 0; i < launch.options.ranks; i++)
        rank_socket_init(&launch.ranks[i]);
    if (launch.options.timeout)
        launch.time_out_at = clock_nanoseconds() + (uint64_t)launch.options.timeout * SECOND;

    if (launch.has_adopted)
        role_adopt(&launch);
    int signals = catch_signals(&launch.signal_mask);
    if (!launch.has_adopted) {
        rank_set_number(WIRE_MPIRUN_VARIABLE, launch.pid);
        spawn_ranks(&launch, &launch.signal_mask);
    }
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

    if (launch.has_adopted)
        role_release_adopted(&launch);
    server_free(&launch);
    free(launch.ranks);
    if (!launch.has_adopted)
        options_free(&launch.options);
    return launch.status;
}
