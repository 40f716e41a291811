/* A grace period, as in RCU: it ends once every thread has been seen outside madvise. The kernel
 * reports a discard before it acts, and nothing tells when it has finished. Neither call waits. */
#ifndef TERN_BTL_BASE_GRACE_H
#define TERN_BTL_BASE_GRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* It starts as all zeros. */
struct grace {
    struct awaited_thread *threads;
    size_t count;
};

/* Only once the last one is over. `exempt` is a thread that never discards. False if the threads
 * cannot be listed. */
bool grace_begin(struct grace *grace, pid_t exempt);
bool grace_is_over(struct grace *grace);
void grace_destroy(struct grace *grace);

#endif
