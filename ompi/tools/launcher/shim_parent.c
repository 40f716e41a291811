/* The shim is the rank's parent because Yama lets only the launcher's descendants attach gdb,
 * because srun kills what outlives a task, and because the program must not find a child that it
 * did not create. Launchers signal the whole process group, so the parent passes no signal on. */
#include "ompi/tools/launcher/shim_parent.h"

#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct forwarder {
    struct streams streams;
    pid_t pid; /* 0 for none */
    int ends[STREAMS];
    int lifeline; /* closing it tells the forwarder that the rank has ended */
};

/* The launcher sees that a rank has died when this closes. */
static void close_pmi_socket(void)
{
    close(wire_number(getenv("PMI_FD")));
}

static void close_ends(const struct forwarder *forwarder)
{
    for (int stream = 0; stream < STREAMS; stream++)
        close(forwarder->ends[stream]);
}

/* It has a session of its own, so that it can still write a rank's last words when the launcher
 * kills the process group. */
static _Noreturn void forward(struct forwarder *forwarder, int lifeline)
{
    setsid();
    close_pmi_socket();
    close(STDIN_FILENO);
    close(forwarder->lifeline);
    close_ends(forwarder);
    streams_start(&forwarder->streams);
    while (read(lifeline, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    _exit(streams_close(&forwarder->streams, IOF_KEEP_FORWARDING) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static const char *start_forwarder(struct forwarder *forwarder, const struct shim_duties *duties)
{
    forwarder->streams = streams_open(&duties->output, 1);
    const char *failed =
        streams_add_rank(&forwarder->streams, duties->rank, duties->has_input, forwarder->ends);
    if (failed)
        return failed;
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        return "a pipe";
    forwarder->lifeline = lifeline[1];
    if ((forwarder->pid = fork()) == 0)
        forward(forwarder, lifeline[0]);
    close(lifeline[0]);
    return forwarder->pid < 0 ? "a process" : NULL;
}

static int wait_for_rank(pid_t rank, const struct shim_duties *duties)
{
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    uint64_t deadline = clock_nanoseconds() + (uint64_t)duties->stacks_after * SECOND;
    int status = 0;
    for (uint64_t now; (now = clock_nanoseconds()) < deadline;) {
        struct timespec left = clock_timespec(deadline - now);
        sigtimedwait(&exits, NULL, &left);
        if (waitpid(rank, &status, WNOHANG) == rank)
            return status;
    }
    if (duties->stacks_after)
        debugger_print_stacks(&rank, 1, duties->rank.rank, stderr);
    waitpid(rank, &status, 0);
    return status;
}

static _Noreturn void end_as(int wait_status)
{
    if (WIFSIGNALED(wait_status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(wait_status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* it would replace the rank's */
        signal(WTERMSIG(wait_status), SIG_DFL);
        raise(WTERMSIG(wait_status));
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    }
    _exit(WEXITSTATUS(wait_status));
}

static _Noreturn void be_parent(pid_t rank, const struct forwarder *forwarder,
                                const struct shim_duties *duties)
{
    close_pmi_socket();
    if (forwarder->pid)
        close_ends(forwarder);
    int status = wait_for_rank(rank, duties), forwarders_status = 0;
    if (forwarder->pid) {
        close(forwarder->lifeline);
        waitpid(forwarder->pid, &forwarders_status, 0);
    }
    end_as(status ? status : forwarders_status);
}

const char *shim_parent_fork(const struct shim_duties *duties)
{
    bool filters = streams_are_filtered(&duties->output);
    if (!filters && !duties->stacks_after)
        return NULL;
    sigset_t all, original;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &original);
    signal(SIGCHLD, SIG_DFL);
    struct forwarder forwarder = {0};
    const char *failed = filters ? start_forwarder(&forwarder, duties) : NULL;
    if (failed)
        return failed;
    pid_t parent = getpid(), rank = fork();
    if (rank < 0)
        return "a process";
    if (rank > 0)
        be_parent(rank, &forwarder, duties);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    if (duties->stacks_after)
        prctl(PR_SET_PTRACER, (unsigned long)parent, 0UL, 0UL, 0UL);
    for (int stream = 0; filters && stream < STREAMS; stream++)
        dup2(forwarder.ends[stream], STDOUT_FILENO + stream);
    sigprocmask(SIG_SETMASK, &original, NULL);
    return NULL;
}
