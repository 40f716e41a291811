/* Starts Tern's own threads with all signals blocked, so that the program's signals go to the
 * program's threads. */
#ifndef TERN_OPAL_SYS_THREAD_H
#define TERN_OPAL_SYS_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's id of the calling thread. */
static inline pid_t thread_id(void)
{
    static _Thread_local pid_t id;
    return id ? id : (id = (pid_t)syscall(SYS_gettid));
}

/* Threads that start until `before` is restored inherit the mask. */
static inline void thread_block_signals(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, before);
}

/* Returns an error number. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t before;
    thread_block_signals(&before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* The same, with a stack that is enough for Tern's own code and takes little address space. The
 * caller names the thread, which on a busy host may not run until much later. That takes /proc and
 * a free descriptor; without them the thread runs under the program's name. */
int thread_start_small(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* For a thread that touches the program's memory, or calls its functions: the program's handlers
 * are to see the faults. */
void thread_unblock_faults(void);

/* True only if the process has never had a second thread. */
bool thread_is_alone(void);

/* What the calling thread does when it wakes on a processor that is in use. A real-time policy is
 * left as it is. */
enum thread_haste {
    THREAD_ORDINARY,
    THREAD_PATIENT, /* it waits until the other sleeps, yields, or has used its time slice */
    THREAD_PROMPT,  /* it preempts the other */
};

void thread_set_haste(enum thread_haste haste);

#endif
