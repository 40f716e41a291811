/* What could still act in a process whose MPI calls never return: save its work, say, or end it in
 * order. In any doubt, something could. */
#include "pml/observe/hangs_state.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool is_handled(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
           action.sa_handler != SIG_IGN;
}

/* What Slurm, PBS, LSF and Grid Engine send before they end a job, or can be asked to. */
static bool handles_a_schedulers_signal(void)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGTERM, SIGCONT, SIGURG,  SIGXCPU};
    bool found = false;
    for (size_t i = 0; i < LENGTH_OF(signals); i++)
        found |= is_handled(signals[i]);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++)
        found |= is_handled(signal);
    return found;
}

/* The first is also alarm's. */
static bool has_interval_timer(void)
{
    static const int kinds[] = {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF};
    for (size_t i = 0; i < LENGTH_OF(kinds); i++) {
        struct itimerval timer;
        if (getitimer(kinds[i], &timer) != 0 || timerisset(&timer.it_value))
            return true;
    }
    return false;
}

/* The kernel numbers a process's timers from 0, so a new one's number bounds the others'. */
static bool has_posix_timer(void)
{
    enum { MOST_TIMERS = 1 << 16 };
    int next;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE},
                &next) != 0)
        return true;
    syscall(SYS_timer_delete, next);
    for (int id = 0; id < next; id++) {
        struct itimerspec timer;
        if (id == MOST_TIMERS || (syscall(SYS_timer_gettime, id, &timer) == 0 &&
                                  (timer.it_value.tv_sec || timer.it_value.tv_nsec)))
            return true;
    }
    return false;
}

/* This reaps none. One that has ended hides any others, so it counts too. */
static bool has_child(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

enum hangs_actor hangs_find_actor(const struct pml *engine)
{
    if (!hangs_all_threads_wait(engine))
        return ACTOR_THREAD;
    if (has_interval_timer() || has_posix_timer())
        return ACTOR_TIMER;
    if (handles_a_schedulers_signal())
        return ACTOR_HANDLER;
    return has_child() ? ACTOR_CHILD : ACTOR_NONE;
}
