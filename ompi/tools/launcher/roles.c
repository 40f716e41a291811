#include "ompi/tools/launcher/roles.h"

#include "ompi/tools/launcher/child_jobs.h"
#include "ompi/tools/launcher/handover.h"
#include "ompi/tools/launcher/hostfile.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/server.h"
#include "ompi/tools/launcher/spawned.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The process that made the socket pair. */
static pid_t maker_of(int socket)
{
    struct ucred maker = {0};
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) != 0)
        report_fatal(EXIT_USAGE, "this option is only for MPI_Comm_spawn to use");
    return maker.pid;
}

/* What is left open would stay so for as long as the children run. */
static void close_from(int first)
{
    syscall(SYS_close_range, first, ~0U, 0);
}

static void empty_input(void)
{
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
}

void role_take_spawned_job(struct launch *launch, char **words)
{
    launch->uplink = UPLINK_DESCRIPTOR;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (maker_of(launch->uplink) != getppid())
        _exit(EXIT_FAILURE);
    close_from(FREE_SLOTS_DESCRIPTOR + 1);
    /* Until the ranks start, messages are for the parent. A launcher that takes over gets the
     * descriptor of standard error, which this does not change. */
    FILE *errors = stderr, *upward = fdopen(fcntl(launch->uplink, F_DUPFD_CLOEXEC, 0), "w");
    if (!upward || fcntl(launch->uplink, F_SETFD, FD_CLOEXEC) != 0)
        report_fatal(EXIT_FAILURE, "cannot report to mpirun: %s", strerror(errno));
    setlinebuf(upward);
    stderr = upward;
    char hostfile[32];
    snprintf(hostfile, sizeof hostfile, "/proc/self/fd/%d", FREE_SLOTS_DESCRIPTOR);
    launch->options = spawned_options(hostfile, words + 1);
    close(FREE_SLOTS_DESCRIPTOR);
    launch->options.output.spawned_number = words[0];
    empty_input();
    if (launch->options.leaves_this_host)
        handover_job(&launch->options);
    stderr = errors;
    fclose(upward);
}

static void take_offered_slots(struct options *options)
{
    static struct host_list list;
    const char *slots = getenv(WIRE_SLOTS_VARIABLE);
    if (!slots)
        return;
    char *text = format_or_exit("%s", slots);
    hostfile_parse_option(&list, text);
    free(text);
    list.ranks = options->ranks;
    hosts_place(&list);
    options->host_lists = &list;
}

void role_adopt(struct launch *launch)
{
    close_from(STDERR_FILENO + 1);
    struct rank *rank = &launch->ranks[0];
    rank->pid = maker_of(STDIN_FILENO);
    rank->socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    rank->phase = RANK_JOINED;
    empty_input();
    launch->running = 1;
    take_offered_slots(&launch->options);
    /* The socket alone would not do: a child that the rank has forked keeps that open. */
    launch->adopted_exit = (int)syscall(SYS_pidfd_open, rank->pid, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void role_check_adopted(struct launch *launch, bool has_exited)
{
    struct rank *rank = &launch->ranks[0];
    while (has_exited && server_serve(launch, rank))
        continue;
    if (!rank->pid || (!has_exited && rank->socket >= 0 && rank->phase != RANK_FINALIZED))
        return;
    rank->pid = 0;
    launch->running--;
    close(launch->adopted_exit);
    launch->adopted_exit = -1;
    child_jobs_end(launch, rank);
    if (rank->phase != RANK_FINALIZED) {
        launch->failed = true; /* whoever started the rank sees how it ended */
        launch_end(launch);
    }
}

void role_release_adopted(struct launch *launch)
{
    if (launch->ranks[0].waits_for_children)
        rank_socket_answer(&launch->ranks[0], "cmd=" WIRE_SPAWN_WAIT " rc=0 status=%d\n",
                           launch->status);
}
