#include "opal/sys/thread.h"

#include "opal/util/compiler.h"

#include <link.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

enum { STACK_BYTES = 1 << 20 };

bool thread_is_alone(void)
{
#if __has_include(<sys/single_threaded.h>)
    return __libc_single_threaded;
#else
    return false;
#endif
}

static int add_thread_local_bytes(struct dl_phdr_info *object, size_t size, void *sum)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)sum += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* glibc takes the program's thread-local variables out of each thread's stack. */
int thread_start_small(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    size_t bytes = STACK_BYTES;
    dl_iterate_phdr(add_thread_local_bytes, &bytes);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_round_up(bytes, (size_t)getpagesize()));
    sigset_t before;
    thread_block_signals(&before);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!error)
        pthread_setname_np(*thread, name);
    return error;
}

void thread_unblock_faults(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < LENGTH_OF(faults); i++)
        sigaddset(&signals, faults[i]);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* The first version of the kernel's struct sched_attr, which glibc lacks before 2.41. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
};

/* Since Linux 6.12 a thread that wakes preempts one with a longer time slice. Earlier kernels
 * ignore the slice, and favour a thread that has slept anyway. */
void thread_set_haste(enum thread_haste haste)
{
    enum { SHORT_SLICE = 300000 };
    struct scheduling now = {0};
    if (syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) != 0 ||
        (now.policy != SCHED_OTHER && now.policy != SCHED_BATCH))
        return;
    now.policy = haste == THREAD_PATIENT ? SCHED_BATCH : SCHED_OTHER;
    now.slice = haste == THREAD_PROMPT ? SHORT_SLICE : 0;
    syscall(SYS_sched_setattr, 0, &now, 0);
}
