/* A window's segment: memory that its ranks on one host all map. It holds a control block for each
 * of them, and then the memory of an allocated or shared window. Once it is mapped, nothing keeps a
 * descriptor of it. */
#ifndef TERN_OMPI_OSC_SEGMENT_H
#define TERN_OMPI_OSC_SEGMENT_H

#include "ompi/comm/comm.h"
#include "ompi/osc/rwlock.h"

#include <pthread.h>

/* What a rank may be in the middle of, in another's part: an update by atomic instructions, without
 * the engine's lock or with it (see update.h); or a single copy. */
enum osc_activity { OSC_PROGRAM, OSC_ENGINE, OSC_COPYING, OSC_ACTIVITIES };

/* What a host's ranks know of one rank's part of a window. That rank is its *owner*. Atomic fields
 * are sequentially consistent unless their users say otherwise. */
struct osc_control {
    /* The host's first rank writes the first two, and the owner the others, before the collective
     * that ends the window's creation. */
    int32_t rank;
    uint64_t offset; /* of its memory in the segment */
    uint64_t base;   /* the same, as an address of the owner's */
    bool is_on_device;
    atomic_bool is_abandoned; /* the owner sets it later: see free.c */
    atomic_uint update_mode;  /* see update.h; changed under `mutex` */
    /* A dynamic window's table, which the owner writes: see regions.c. */
    _Atomic uint64_t regions, region_count, region_gap, region_room, regions_version;

    /* The lock of MPI_Win_lock, which any rank writes: see lock.c. */
    _Alignas(CACHE_LINE) struct osc_rwlock lock;
    atomic_int last_holder; /* only for reports */
    atomic_bool is_broken;
    atomic_int sleeper; /* a rank that waits for some lock of the window, plus 1; or 0 */

    _Alignas(CACHE_LINE) pthread_mutex_t mutex; /* see update.h */

    /* What the owner is doing at any rank's part. Only the owner writes these. */
    _Alignas(CACHE_LINE) atomic_uint activities[OSC_ACTIVITIES]; /* how many of each */
    atomic_uint locks_in_use;
    int32_t pid; /* these two are written at the window's creation */
    uint64_t pid_namespace;
};

/* A rank that shares with no other has a private segment, with only its own control block. */
struct osc_segment {
    struct osc_control *controls; /* in the order of their ranks */
    size_t count;
    size_t mapped_bytes; /* 0 if it is private */
    void *private_memory;
};

/* What one rank wants in the segment. */
struct osc_part {
    size_t bytes, alignment;
};

/* The ranks of a communicator that are on this host, in order. */
struct osc_neighbours {
    int *ranks;
    struct osc_part *parts; /* room for the first of them to collect these */
    size_t count;
};

/* Collective if the ranks are of several jobs. */
int osc_find_neighbours(struct comm *comm, struct osc_neighbours *neighbours);
void osc_free_neighbours(struct osc_neighbours *neighbours);

/* Collective over the neighbours. It may fail on only some of them. With `are_adjacent`, each part
 * begins where the one before it ends. `*memory` is this rank's part. */
int osc_segment_share(struct osc_segment *segment, struct comm *comm,
                      const struct osc_neighbours *neighbours, struct osc_part part,
                      bool are_adjacent, void **memory);
int osc_segment_make_private(struct osc_segment *segment, int rank, struct osc_part part,
                             void **memory);

/* Takes one that is all zeros too, and leaves it so. */
void osc_segment_close(struct osc_segment *segment);

/* Null for a rank that has no part in it. */
struct osc_control *osc_segment_find(const struct osc_segment *segment, int rank);

/* Waits until each rank's count of that activity has been 0. The caller has just forbidden it, and
 * a rank looks for that after it has raised its count. It fails if one stays stopped there. */
COLD int osc_await_neighbours(const struct osc_segment *segment, enum osc_activity activity);

#endif
