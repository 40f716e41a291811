#include "btl/base/forks.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* Held across a fork, and across a registration. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void add_handlers(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

void forks_follow(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
}

bool forks_hold(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void forks_resume(struct extent registered)
{
    uintptr_t start = registered.start - registered.start % (uintptr_t)getpagesize();
    if (registered.start < registered.end)
        madvise((void *)start, registered.end - start, MADV_DOFORK);
    release_lock();
}
