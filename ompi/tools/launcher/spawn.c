#include "ompi/tools/launcher/spawn.h"

#include "ompi/tools/launcher/binding.h"
#include "ompi/tools/launcher/debugger.h"
#include "ompi/tools/launcher/rank_setup.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/search_path.h"
#include "ompi/tools/launcher/server.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* What all ranks are given. */
struct inheritance {
    pid_t launcher;
    const sigset_t *signal_mask;
    const struct options *options;
    struct rlimit open_files;
    int empty_input;
    struct binding binding;
    uint64_t started_at;
};

/* Sends the failure to mpirun, which prints one message for all ranks. */
static _Noreturn void give_up(int socket, const char *step)
{
    dprintf(socket, "cmd=" SERVER_START_FAILED " step=%s errno=%d\n", step, errno);
    _exit(EXIT_CANNOT_RUN);
}

static struct binding_rank binding_rank_of(const struct options *options, uint32_t rank)
{
    char *const *lists = options->map.cpu_lists;
    return (struct binding_rank){rank, options->ranks, lists ? lists[rank] : NULL};
}

static bool set_variables(char *const *assignments, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (putenv(assignments[i]) != 0)
            return false;
    return true;
}

/* Runs after fork. posix_spawn cannot set the parent-death signal, the binding or the limits. */
static _Noreturn void become_rank(const struct inheritance *inherited, const struct rank *rank,
                                  int socket, const int output[STREAMS])
{
    const struct options *options = inherited->options;
    const struct program *program = &options->programs[rank->program];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != inherited->launcher)
        _exit(EXIT_FAILURE);
    if (!set_variables(options->assignments.items, program->assignment_count) ||
        !set_variables(program->variables.items, program->variables.count))
        give_up(socket, "prepare");
    enum unit bound_to = binding_apply(&inherited->binding, binding_rank_of(options, rank->number));
    if (bound_to == UNIT_UNKNOWN)
        give_up(socket, "bind");
    if (dup2(output[STREAM_OUTPUT], STDOUT_FILENO) < 0 ||
        dup2(output[STREAM_ERRORS], STDERR_FILENO) < 0 ||
        (rank->number != options->input_rank && dup2(inherited->empty_input, STDIN_FILENO) < 0))
        give_up(socket, "connect");
    if (options->reports_bindings)
        binding_report(rank->number, bound_to);
    if (program->directory &&
        (chdir(program->directory) != 0 || setenv("PWD", program->directory, 1) != 0))
        give_up(socket, "enter");
    int moved = rank_move_descriptor(socket);
    if (moved < 0)
        give_up(socket, "connect");
    rank_set_number("PMI_FD", moved);
    rank_set_identity(rank->number, options->ranks, rank->number, options->ranks);
    setrlimit(RLIMIT_NOFILE, &inherited->open_files);
    sigprocmask(SIG_SETMASK, inherited->signal_mask, NULL);
    if (options->prints_stacks) /* or Yama would refuse gdb before MPI_Init */
        prctl(PR_SET_PTRACER, (unsigned long)inherited->launcher, 0UL, 0UL, 0UL);
    bool is_debugged = rank->number == options->debugged_rank;
    /* Ctrl-C at gdb's prompt reaches the whole process group. */
    if (options->debugged_rank != RANKS_MAX && !is_debugged)
        signal(SIGINT, SIG_IGN);

    search_path_resolve(program->path, program->arguments);
    rank_exec(is_debugged ? debugger_command(program->arguments) : program->arguments);
    give_up(moved, "run");
}

static void open_output(const struct launch *launch, const struct inheritance *inherited,
                        uint32_t rank, int output[STREAMS])
{
    const struct options *options = &launch->options;
    struct pattern_values values = {rank, options->ranks, .host = options->map.hosts.hosts->name,
                                    .started_at = inherited->started_at};
    /* gdb needs mpirun's own terminal. */
    const struct streams *streams =
        rank == options->debugged_rank ? &(struct streams){0} : &launch->streams;
    const char *failed =
        streams_add_rank(streams, values, rank == 0 || rank == options->input_rank, output);
    if (failed)
        report_fatal(EXIT_FAILURE, "cannot start rank %u of %u, for lack of %s: %s", rank,
                     options->ranks, failed, strerror(errno));
}

static void spawn_rank(struct launch *launch, const struct inheritance *inherited,
                       struct rank *rank)
{
    int ends[2], output[STREAMS];
    open_output(launch, inherited, rank->number, output);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (rank->pid = fork()) < 0)
        report_fatal(EXIT_FAILURE, "cannot start rank %u of %u: %s", rank->number,
                     launch->options.ranks, strerror(errno));
    if (rank->pid == 0)
        become_rank(inherited, rank, ends[1], output);
    close(output[STREAM_OUTPUT]);
    close(output[STREAM_ERRORS]);
    close(ends[1]);
    rank->socket = ends[0];
    launch->running++;
}

/* The ranks inherit the end for reading; the other closes only when mpirun ends. */
static void offer_lifeline(void)
{
    int ends[2];
    struct stat file;
    if (pipe2(ends, O_CLOEXEC) != 0 || (ends[0] = rank_move_descriptor(ends[0])) < 0 ||
        fstat(ends[0], &file) != 0)
        report_fatal(EXIT_FAILURE, "cannot make a pipe: %s", strerror(errno));
    char *identity = format_or_exit("%d:%ju", ends[0], (uintmax_t)file.st_ino);
    setenv(WIRE_LIFELINE_VARIABLE, identity, 1);
    free(identity);
}

/* Makes mpirun a subreaper, so that the ranks' orphans become its children. Not if it inherited
 * children from a shell that ran `exec mpirun`: it could not tell those from orphans, and must not
 * kill them. */
static void adopt_orphans(void)
{
    siginfo_t child;
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* Before any rank starts. */
static void check_rankfile(const struct options *options, const struct binding *binding)
{
    struct cpuset cpuset;
    for (uint32_t rank = 0; options->map.cpu_lists && binding->policy.unit && rank < options->ranks;
         rank++)
        if (!binding_cpuset(binding, binding_rank_of(options, rank), &cpuset))
            report_fatal(EXIT_USAGE, BINDING_LACKS_CORE, rank, options->map.cpu_lists[rank],
                         binding->units.count, unit_name(binding->policy.unit));
}

void spawn_ranks(struct launch *launch, const sigset_t *signal_mask)
{
    const struct options *options = &launch->options;
    struct inheritance inherited = {
        .launcher = getpid(),
        .signal_mask = signal_mask,
        .options = options,
        .empty_input = open("/dev/null", O_RDONLY | O_CLOEXEC),
        .binding = binding_plan(options->binding),
        .started_at = clock_nanoseconds(),
    };
    check_rankfile(options, &inherited.binding);
    /* mpirun holds a socket and pipes for each rank. */
    getrlimit(RLIMIT_NOFILE, &inherited.open_files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){inherited.open_files.rlim_max, inherited.open_files.rlim_max});
    streams_empty_shared_files(&options->output, &options->map);
    launch->streams = streams_open(&options->output, options->ranks);
    adopt_orphans();
    offer_lifeline();
    unsetenv(WIRE_PROGRAM_VARIABLE);

    uint32_t number = 0;
    for (uint32_t program = 0; program < options->program_count; program++)
        for (uint32_t i = 0; i < options->programs[program].ranks; i++, number++) {
            struct rank *rank = &launch->ranks[number];
            rank->number = number;
            rank->program = program;
            spawn_rank(launch, &inherited, rank);
        }
    close(inherited.empty_input);
    streams_start(&launch->streams);
    binding_free(&inherited.binding);
}

/* Returns whether it killed any. Their own children then become mpirun's. */
static bool kill_children(void)
{
    FILE *list = fopen("/proc/thread-self/children", "re");
    if (!list)
        return false;
    bool killed = false;
    char word[16];
    while (fscanf(list, "%15s", word) == 1) {
        /* In a new PID namespace /proc may still number processes as the old one does. */
        pid_t child = wire_number(word);
        if (child > 0 && waitpid(child, NULL, WNOHANG) == 0 && kill(child, SIGKILL) == 0)
            killed |= waitpid(child, NULL, 0) == child;
    }
    fclose(list);
    return killed;
}

void spawn_kill_orphans(void)
{
    int adopting = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopting);
    while (adopting && kill_children())
        continue;
}
