/* Locks on ranges of a file, against other processes and this one's other threads. */
#ifndef TERN_OMPI_IO_RANGE_LOCK_H
#define TERN_OMPI_IO_RANGE_LOCK_H

#include "ompi/io/storage.h"

enum range_mode { RANGE_UNLOCKED, RANGE_SHARED, RANGE_EXCLUSIVE };

struct range_lock {
    struct storage *storage; /* null unless it is held */
    struct span range;
    struct link held;
};

/* Waits for a lock on a range that is not empty. Its holder never waits for another process.
 * range_lock_drop does nothing after an error, or for RANGE_UNLOCKED. */
int range_lock_take(struct range_lock *lock, struct storage *storage, struct span range,
                    enum range_mode mode);
void range_lock_drop(struct range_lock *lock);

/* Some file systems grant every lock, but keep it within the host. To find out, one process locks
 * a byte that no file reaches, and processes of the other hosts look for that lock. The first
 * gives the byte's offset, or 0 if it got no lock. */
int64_t range_probe_set(const struct storage *storage);
bool range_probe_is_seen(const struct storage *storage, int64_t offset);
void range_probe_clear(const struct storage *storage, int64_t offset);

#endif
