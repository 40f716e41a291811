#include "opal/job/own_mpirun.h"

#include "opal/sys/cpus.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

const char own_mpirun_path[] = TERN_BIN_DIR "/mpirun";

/* glibc's other name for clone. ThreadSanitizer takes each call of the usual one for a fork, and
 * then lets the program start no more threads. */
extern __typeof__(clone) plain_clone __asm__("__clone");

enum { STACK_BYTES = 256 << 10 };

struct start {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    char *arguments[3];
    bool has_cpus; /* or mpirun inherits the calling thread's */
    cpu_set_t cpus;
    int error;
};

static int start_and_exit(void *argument)
{
    struct start *start = argument;
    if (start->has_cpus)
        sched_setaffinity(0, sizeof start->cpus, &start->cpus);
    start->error = posix_spawn(NULL, own_mpirun_path, &start->files, &start->attributes,
                               start->arguments, environ);
    return 0;
}

/* The middle process of this double fork has no exit signal, which hides it from wait(). It shares
 * the caller's memory, so nothing is copied and no fork handler runs; no signal handler may. */
static int start_as_orphan(struct start *start)
{
    char *stack = malloc(STACK_BYTES);
    if (!stack)
        return ENOMEM;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t middle = plain_clone(start_and_exit, stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, start);
    int error = middle < 0 ? errno : start->error;
    if (middle > 0)
        waitpid(middle, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    return error;
}

static int start_with_input(const char *option, int input)
{
    struct start start = {.arguments = {(char *)own_mpirun_path, (char *)option}};
    start.has_cpus = cpus_of_openmp(&start.cpus);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_init(&start.attributes);
    posix_spawnattr_setsigmask(&start.attributes, &signals);
    sigaddset(&signals, SIGPIPE); /* which Python ignores, and the children would too */
    posix_spawnattr_setsigdefault(&start.attributes, &signals);
    posix_spawnattr_setflags(&start.attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&start.files);
    int error = posix_spawn_file_actions_adddup2(&start.files, input, STDIN_FILENO);
    if (!error)
        error = start_as_orphan(&start);
    posix_spawn_file_actions_destroy(&start.files);
    posix_spawnattr_destroy(&start.attributes);
    return error;
}

enum tern_status own_mpirun_start(const char *option, int *connection)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return status_fail(TERN_FAILED, "cannot make a socket for mpirun: %s", strerror(errno));
    int error = start_with_input(option, ends[1]);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return status_fail(TERN_FAILED, "cannot run %s, which starts spawned jobs: %s",
                           own_mpirun_path, strerror(error));
    }
    *connection = ends[0];
    return TERN_OK;
}
