/* A window, and what this process knows of each of the window's ranks that it has had to do with.
 *
 * The engine's lock guards everything in this directory that can change, and a function expects it
 * to be held unless it says otherwise. An operation on mapped memory takes no lock: it reads only
 * what is constant or atomic. */
#ifndef TERN_OMPI_OSC_WINDOW_H
#define TERN_OMPI_OSC_WINDOW_H

#include "ompi/comm/errhandler.h"
#include "ompi/core/failure.h"
#include "ompi/osc/hints.h"
#include "ompi/osc/segment.h"
#include "ompi/osc/table.h"
#include "pml/base/engine.h"
#include "pml/observe/inspect.h"

struct osc_shape {
    uint64_t size, unit;
};

/* A range that is attached to a dynamic window. */
struct osc_region {
    uint64_t base, bytes, is_on_device;
};

/* An access epoch other than a fence's. */
enum osc_epoch { OSC_NO_EPOCH, OSC_STARTED, OSC_LOCKS, OSC_LOCK_ALL };

enum osc_grant { OSC_AWAITED, OSC_GRANTED, OSC_DENIED, OSC_UNCHECKED };

/* One rank's claim on one rank's lock. */
struct osc_claim {
    struct osc_turn turn;
    enum osc_grant grant;
    struct link link;
};

/* A rank of a window, mostly as a target. It is made at first use, and ends with the window. */
struct osc_target {
    struct osc_entry entry; /* its key is the rank */
    _Atomic uint64_t stamp; /* equals the window's while operations need no check of the epoch */
    char *memory;           /* its part, if that is host memory which this process has mapped */
    struct osc_shape shape;
    struct osc_control *control; /* null unless it is in the segment */
    bool is_direct;              /* it is this process, or has `memory` */
    atomic_bool
        has_stores; /* to it, that no flush has fenced. With threads, this is not relied on */
    uint32_t process, context; /* the second names the window at that process */
    struct osc_window *window;

    struct osc_channel *channel; /* null until needed */
    uint64_t last_item;          /* the channel's last that has an operation on it */
    struct link in_unflushed,
        in_borrowing;               /* the second: it may still use a buffer of the program's */
    struct osc_keys *keys;          /* see keys.h; null until needed */
    struct osc_region known_region; /* see regions.c */
    uint64_t known_version;

    struct osc_claim own;   /* this process's, on its lock; among the window's `claims` */
    struct osc_claim guest; /* its own, by message, on this process's; among `osc.guests` */
    struct link in_applicants;
    unsigned posts, completions; /* from it, that no epoch has used yet */
};

enum { OSC_RECENT = 16 };

struct osc_window {
    struct errhandler_holder head;
    bool is_observed; /* by a trace or a summary */
    _Atomic enum osc_epoch epoch;
    _Atomic uint64_t stamp;      /* changes when an epoch to several targets ends */
    atomic_uint quiet_calls;     /* see osc_pace */
    struct osc_control *control; /* this process's */
    struct osc_target *_Atomic recent[OSC_RECENT]; /* by rank, modulo their number */

    struct osc_entry entry;  /* its key is the communicator's context */
    struct comm *comm;       /* a private copy */
    int flavor, model, unit; /* these five are the predefined attributes */
    MPI_Aint size;
    void *base;
    struct osc_shape shape, *shapes; /* by rank; null if every rank's is the first */
    struct osc_segment segment;
    bool maps_parts; /* the segment holds the memory */
    bool has_adjacent_parts;
    bool spans_hosts, keeps_thread_alert;
    bool is_abandoned;           /* see free.c */
    atomic_bool shows_addresses; /* of other ranks' parts, so the program may load and store */
    struct osc_table targets;

    bool is_fenced, has_fenced_operations;
    size_t lock_count;                           /* of MPI_Win_lock, held or awaited */
    bool skips_locks;                            /* MPI_Win_lock_all was told MPI_MODE_NOCHECK */
    struct group *access_group, *exposure_group; /* referenced; or null */
    int completed_origins; /* how many of the second have completed, in order */
    unsigned accesses;     /* see access.c */
    struct link claims, unflushed, borrowing;
    struct link applicants, applicants_at_gate, in_contested; /* see lock.c */
    uint64_t age, youngest_seen; /* of the last MPI_Win_lock_all, and at any lock: see rwlock.h */
    size_t null_locks;           /* on MPI_PROC_NULL */

    struct osc_region *regions; /* see regions.c */
    size_t region_count, region_gap, region_room, empty_regions;

    struct failure fault; /* of an operation whose call has returned */
    bool has_unreported_fault;

    struct osc_hints hints;
    struct attributes attributes;
    char name[MPI_MAX_OBJECT_NAME];
};

/* The client's state. */
extern struct osc {
    struct pml *engine;
    struct osc_table windows;
    struct link waits;
    struct link channels, active_channels;
    size_t open_batches;
    bool keeps_batches; /* open, during this poll */
    void *spare_batch;
    struct link guests, contested; /* see lock.c */
    uint32_t polled_process;       /* see osc_pace */
    uint64_t lingers_until;        /* see client.c; or 0 */
    uint64_t pid_namespace;        /* this process's */
} osc;

static inline int osc_window_of(MPI_Win handle, struct osc_window **window)
{
    *window = object_of(handle, OBJECT_WINDOW);
    return LIKELY(*window) ? MPI_SUCCESS : error_no_window(handle);
}

static inline bool osc_allocates(int flavor)
{
    return flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED;
}

static inline int osc_rank_of(const struct osc_target *target)
{
    return (int)target->entry.key;
}

static inline struct osc_shape osc_shape_of(const struct osc_window *window, int rank)
{
    return window->shapes ? window->shapes[rank] : window->shape;
}

static inline void osc_note_stores(struct osc_target *target)
{
    atomic_store_explicit(&target->has_stores, true, memory_order_relaxed);
}

/* Has each poll call the client's progress hook, until that finds nothing left to do. */
static inline void osc_become_busy(void)
{
    osc.engine->bml.busy |= 1U << CLIENT_OWNER;
}

/* Without the lock. Null unless an epoch to that rank is known to be open. */
static ALWAYS_INLINE struct osc_target *osc_ready_target(const struct osc_window *window, int rank)
{
    struct osc_target *target =
        atomic_load_explicit(&window->recent[(unsigned)rank % OSC_RECENT], memory_order_acquire);
    return LIKELY(target && osc_rank_of(target) == rank &&
                  atomic_load_explicit(&target->stamp, memory_order_acquire) ==
                      atomic_load_explicit(&window->stamp, memory_order_relaxed))
               ? target
               : NULL;
}

/* These two need no lock. The first accepts MPI_PROC_NULL. */
int osc_check_rank(const struct osc_window *window, int rank);
int osc_check_assertions(int assertions, int allowed);

/* The first gives null if there is none yet; the second makes it. */
struct osc_target *osc_find_target(const struct osc_window *window, int rank);
int osc_target_of(struct osc_window *window, int rank, struct osc_target **target);

/* Whether that process has failed or cannot be reached. If so, the second gives the error. */
bool osc_is_lost(uint32_t process);
COLD int osc_report_loss(uint32_t process);

/* Keeps an error, with this thread's message, for the next call that synchronises. */
COLD void osc_note_fault(struct osc_window *window, int error);
int osc_take_fault(struct osc_window *window);

/* Without the lock. A request may keep the structure beyond the window's end. */
void osc_release_window(struct osc_window *window);

/* ---- For the trace and the summary. Both are called without the lock ---- */

static inline struct pml_call_start osc_call_begins(const struct osc_window *window)
{
    return UNLIKELY(window->is_observed) ? pml_report_call_begins(osc.engine)
                                         : (struct pml_call_start){0};
}

static inline void osc_call_ends(const struct osc_window *window, struct pml_call_start start,
                                 enum pml_window_call call, int rank, size_t bytes)
{
    if (UNLIKELY(start.time))
        pml_report_call_ends(osc.engine, start, call,
                             rank < 0 ? MATCH_ANY : (int32_t)comm_process(window->comm, rank),
                             bytes);
}

#endif
