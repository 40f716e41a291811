/* Finds the ranks among processes, asks all of them at once, and prints the answers by rank. */
#include "ompi/diagnosis/pending.h"

#include "ompi/diagnosis/container.h"
#include "ompi/diagnosis/query_socket.h"
#include "opal/job/lineage.h"
#include "opal/sys/clock.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* A rank checks its socket a few times a second, beginning a second after it starts. */
enum { ANSWER_TIMEOUT = 1500 * MILLISECOND, SERVE_EVERY_MS = 5, MOST_GENERATIONS = 64 };

struct process {
    pid_t pid, parent;
    bool is_rank;
    int connection; /* -1 if it could not be asked */
    long rank;      /* as its launcher numbers it; -1 if unknown */
};

struct census {
    struct process *processes;
    size_t count;
    void (*serve)(void *argument); /* may be null */
    void *argument;
};

static bool add(struct census *census, pid_t pid, pid_t parent)
{
    if (!(census->count & (census->count - 1))) {
        void *more = reallocarray(census->processes, 2 * census->count + 1, sizeof(struct process));
        if (!more)
            return false;
        census->processes = more;
    }
    census->processes[census->count++] = (struct process){pid, parent, false, -1, -1};
    return true;
}

static struct census take_census(void)
{
    struct census census = {0};
    DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !add(&census, pid, lineage_parent(pid)))
            break;
    }
    if (directory)
        closedir(directory);
    return census;
}

/* A socket whose backlog is full cannot be asked, but still shows that the process is a rank. */
static void connect_to(struct process *process, pid_t own_pid, uint64_t pid_namespace)
{
    struct sockaddr_un address;
    socklen_t length = query_address(own_pid, pid_namespace, &address);
    int connection = container_query_socket(process->pid);
    if (connection < 0)
        return;
    if (connect(connection, (struct sockaddr *)&address, length) != 0)
        process->is_rank = errno == EAGAIN;
    else if ((process->is_rank = query_peer(connection).pid == process->pid))
        process->connection = connection;
    if (process->connection < 0)
        close(connection);
    if (process->is_rank)
        process->rank = lineage_rank(process->pid);
}

static void ask(struct process *process)
{
    pid_t own_pid = container_pid(process->pid);
    connect_to(process, own_pid, container_namespace(process->pid, "pid"));
    if (!process->is_rank)
        connect_to(process, own_pid, 0);
}

/* How many ranks there are at or below a process. Those below a rank are of another job. */
static size_t ask_below(const struct census *census, pid_t pid, int generation)
{
    size_t found = 0;
    for (size_t i = 0; i < census->count; i++)
        if (census->processes[i].pid == pid) {
            if (!census->processes[i].is_rank)
                ask(&census->processes[i]);
            found = census->processes[i].is_rank;
        }
    if (found || generation == MOST_GENERATIONS)
        return found;
    for (size_t i = 0; i < census->count; i++)
        if (census->processes[i].parent == pid)
            found += ask_below(census, census->processes[i].pid, generation + 1);
    return found;
}

static int by_rank(const void *a, const void *b)
{
    const struct process *first = a, *second = b;
    return first->rank != second->rank ? (first->rank > second->rank ? 1 : -1)
                                       : first->pid - second->pid;
}

/* False if the rank refused. The view comes in one piece. */
static bool print_answer(const struct census *census, const struct process *process,
                         uint64_t deadline, FILE *to)
{
    char view[8 << 10];
    ssize_t bytes = -1;
    while (process->connection >= 0 && (bytes = read(process->connection, view, sizeof view)) < 0 &&
           errno == EAGAIN && clock_nanoseconds() < deadline) {
        if (census->serve)
            census->serve(census->argument);
        poll(&(struct pollfd){.fd = process->connection, .events = POLLIN}, 1, SERVE_EVERY_MS);
    }
    if (bytes > 0) {
        fwrite(view, 1, (size_t)bytes, to);
        return true;
    }
    if (process->rank >= 0)
        fprintf(to, "rank %ld (pid %d) ", process->rank, process->pid);
    else
        fprintf(to, "the rank with pid %d ", process->pid);
    fputs(bytes == 0 ? "would not answer: it is another user's, or has ended\n"
                     : "is not inside MPI, or is stopped, or never waits there for long\n",
          to);
    return bytes != 0;
}

/* Frees the census. False if some rank refused. */
static bool print_answers(struct census census, FILE *to)
{
    uint64_t deadline = clock_nanoseconds() + ANSWER_TIMEOUT;
    bool all_willing = true;
    if (census.count)
        qsort(census.processes, census.count, sizeof *census.processes, by_rank);
    for (size_t i = 0; i < census.count; i++) {
        if (census.processes[i].is_rank)
            all_willing &= print_answer(&census, &census.processes[i], deadline, to);
        if (census.processes[i].connection >= 0)
            close(census.processes[i].connection);
    }
    free(census.processes);
    fflush(to);
    return all_willing;
}

/* Each rank takes a descriptor. */
static struct census prepare(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return take_census();
}

void pending_print(const pid_t *ranks, size_t count, bool are_launchers, FILE *to,
                   void (*serve)(void *), void *argument)
{
    struct census census = prepare();
    census.serve = serve;
    census.argument = argument;
    for (size_t i = 0; i < count; i++) {
        if (!ranks[i] || ask_below(&census, ranks[i], 0))
            continue;
        if (are_launchers)
            fprintf(
                to,
                "no rank that is inside MPI runs below a job's launcher (pid %d) on this host\n",
                ranks[i]);
        else
            fprintf(to,
                    "rank %zu (pid %d) is not inside MPI: it is before MPI_Init or after "
                    "MPI_Finalize\n",
                    i, ranks[i]);
    }
    print_answers(census, to);
}

int pending_command(pid_t launcher)
{
    struct census census = prepare();
    size_t found = ask_below(&census, launcher, 0);
    if (!found && kill(launcher, 0) != 0 && errno == ESRCH)
        fprintf(stderr, "mpirun: there is no process %d\n", launcher);
    else if (!found)
        fprintf(stderr,
                "mpirun: no rank that is between MPI_Init and MPI_Finalize runs below process "
                "%d on this host\n",
                launcher);
    return print_answers(census, stdout) && found ? EXIT_SUCCESS : EXIT_FAILURE;
}
