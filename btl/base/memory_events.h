/* Learns from the kernel which watched addresses have lost their pages. One thread, shared by all
 * readers, copies userfaultfd's events into a log. The kernel holds an unmapping thread until its
 * event is read, perhaps inside the allocator, so that thread takes no lock and allocates nothing.
 *
 * The kernel reports neither shmat(SHM_REMAP) nor MADV_GUARD_INSTALL. It reports MADV_DONTNEED
 * just before it acts, so a program must not pass MPI a buffer that it is still discarding. */
#ifndef TERN_BTL_BASE_MEMORY_EVENTS_H
#define TERN_BTL_BASE_MEMORY_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

struct extent {
    uintptr_t start, end;
};

/* How much of the log a reader has seen. */
struct memory_events_reader {
    uint64_t changes, forks;
};

/* False if this process cannot watch its memory. The reader is then not to be used or closed. */
bool memory_events_open(struct memory_events_reader *reader);
void memory_events_close(void);

/* False unless every later loss of these pages will be logged. */
bool memory_events_watch(struct extent extent);

/* True if the log holds every change made so far. */
bool memory_events_settle(void);

/* The next addresses whose pages are lost, or false if there are none. */
bool memory_events_next(struct memory_events_reader *reader, struct extent *lost);

#endif
