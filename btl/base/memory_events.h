/* Learns from the kernel which watched addresses have lost their pages. One thread, shared by all
 * readers, copies userfaultfd's events into logs. The kernel holds an unmapping thread until its
 * event is read, perhaps inside the allocator, so that thread takes no lock and allocates nothing.
 *
 * shmat(SHM_REMAP) gives no event, but ends the watch, which `memory_events_check` finds. Nothing
 * shows that MADV_GUARD_INSTALL has taken pages away once the guard has been removed again. */
#ifndef TERN_BTL_BASE_MEMORY_EVENTS_H
#define TERN_BTL_BASE_MEMORY_EVENTS_H

#include "btl/base/grace.h"
#include "btl/base/mappings.h"

enum memory_log {
    LOG_UNMAPPED,
    LOG_DISCARDED,
    LOG_UNWATCHED, /* mappings that were found with no watch: they may have replaced watched ones */
    MEMORY_LOGS,
};

/* Positions in the logs. */
struct memory_events_reader {
    uint64_t seen[MEMORY_LOGS], forks;
    uint64_t finished, awaited; /* the discards that are over; those that are once `grace` is */
    struct grace grace;
};

/* Null, or why this process cannot watch its memory. The reader is then not to be used or closed.
 */
const char *memory_events_open(struct memory_events_reader *reader);
void memory_events_close(struct memory_events_reader *reader);

/* False unless every later loss of these pages will be logged. */
bool memory_events_watch(struct extent extent);

enum memory_check {
    MEMORY_SETTLED,   /* the range is watched, and the logs hold every change made so far */
    MEMORY_CHANGING,  /* some change is yet to be logged */
    MEMORY_UNWATCHED, /* some of the range is not */
};

/* For a range that has been watched. One system call, unless it spans mappings. */
enum memory_check memory_events_check(struct extent extent);

/* The next addresses whose pages are lost, or false if there are none. */
bool memory_events_next(struct memory_events_reader *reader, struct extent *lost);

/* A discard is logged before it acts. This is false while one that the reader has seen may still
 * take pages from the range. */
bool memory_events_are_over(struct memory_events_reader *reader, struct extent extent);

#endif
