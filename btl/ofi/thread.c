/* The progress thread. It counts ticks, and drives the provider while the program stays outside
 * MPI. */
#include "btl/ofi/ofi.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* An engine that sleeps polls at every tick, so it is never taken for absent. */
enum { TICKS_UNTIL_ABSENT = 2 };

static struct btl_sleep progress_for_engine(struct ofi *ofi)
{
    struct btl_sleep sleep = {-1, OFI_TICK};
    if (pthread_mutex_trylock(&ofi->lock) != 0)
        return sleep;
    if (ofi_progress(ofi, false))
        sleep.nanoseconds = 0;
    else if (ofi->fabric.descriptor >= 0) /* frequent short sleeps would slow the program */
        sleep = ofi_plan_sleep(ofi);
    pthread_mutex_unlock(&ofi->lock);
    return sleep;
}

static void *run(void *argument)
{
    struct ofi *ofi = argument;
    uint64_t next_tick = 0, ticks = 0, last_polled = 0;
    for (;;) {
        uint64_t now = clock_nanoseconds();
        if (now >= next_tick) {
            next_tick = now + OFI_TICK;
            atomic_store_explicit(&ofi->ticks, ++ticks, memory_order_relaxed);
        }
        if (atomic_exchange_explicit(&ofi->polled, false, memory_order_relaxed))
            last_polled = ticks;
        struct btl_sleep sleep = ticks - last_polled >= TICKS_UNTIL_ABSENT
                                     ? progress_for_engine(ofi)
                                     : (struct btl_sleep){-1, OFI_TICK};

        struct pollfd wakers[] = {{ofi->stop_descriptor, POLLIN, 0}, {sleep.descriptor, POLLIN, 0}};
        struct timespec limit = {.tv_nsec = (long)size_min(sleep.nanoseconds, next_tick - now)};
        if (ppoll(wakers, LENGTH_OF(wakers), &limit, NULL) > 0 && wakers[0].revents)
            return NULL;
    }
}

int ofi_start_thread(struct ofi *ofi)
{
    ofi->stop_descriptor = eventfd(0, EFD_CLOEXEC);
    if (ofi->stop_descriptor < 0)
        return errno;
    int error = pthread_create(&ofi->thread, NULL, run, ofi);
    if (error) {
        close(ofi->stop_descriptor);
        ofi->stop_descriptor = -1;
    }
    return error;
}

void ofi_stop_thread(struct ofi *ofi)
{
    if (ofi->stop_descriptor < 0)
        return;
    eventfd_write(ofi->stop_descriptor, 1);
    pthread_join(ofi->thread, NULL);
    close(ofi->stop_descriptor);
}
