/* A call that blocks, for something that one rank of a window is to bring about. Each poll tests
 * its condition, the liveness check watches that rank, and reports of hangs list it. */
#ifndef TERN_OMPI_OSC_WAIT_H
#define TERN_OMPI_OSC_WAIT_H

#include "ompi/osc/window.h"
#include "pml/observe/hangs.h"

struct osc_wait;

enum osc_awaited {
    OSC_AWAITS_ENGINE,  /* the target's progress thread can end the wait */
    OSC_AWAITS_PROGRAM, /* only a call by the target's program can */
    OSC_AWAITS_HOLDER,  /* a call by whoever holds the target's lock can, perhaps with no packet */
};

struct osc_condition {
    bool (*holds)(const struct osc_wait *wait);
    enum osc_awaited awaited;
    const char *text; /* followed by "rank N" in a report */
};

struct osc_wait {
    const struct osc_condition *condition;
    struct osc_target *target;
    uint64_t goal; /* for the condition */
    struct link link;
    struct pml_request request;
};

static inline bool osc_awaits_mapped_lock(const struct osc_wait *wait)
{
    return wait->condition->awaited == OSC_AWAITS_HOLDER && wait->target->control;
}

/* Releases the lock while it waits. With threads, the condition may no longer hold on return. */
void osc_wait(const struct osc_condition *condition, struct osc_target *target, uint64_t goal);

/* For each poll. True if a wait has ended. */
bool osc_end_waits(void);

/* As hangs_each_operation. */
bool osc_each_wait(hangs_visitor *visit, void *argument);

/* Has the transport look for that process's death. */
void osc_watch(uint32_t process);

/* Without the lock. A program may spin on calls that need no progress themselves, waiting for
 * another rank. So now and then such a call polls, and checks that the rank is still there. `rank`
 * may be MPI_PROC_NULL. */
NOINLINE int osc_poll_for(struct osc_window *window, int rank);

enum { OSC_CALLS_PER_POLL = 128 };

static inline int osc_pace(struct osc_window *window, int rank)
{
    unsigned calls = atomic_load_explicit(&window->quiet_calls, memory_order_relaxed) + 1;
    atomic_store_explicit(&window->quiet_calls, calls, memory_order_relaxed);
    return LIKELY(calls % OSC_CALLS_PER_POLL) ? MPI_SUCCESS : osc_poll_for(window, rank);
}

#endif
