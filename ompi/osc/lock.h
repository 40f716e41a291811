/* Taking and releasing the lock of a rank's part of a window, from any host. */
#ifndef TERN_OMPI_OSC_LOCK_H
#define TERN_OMPI_OSC_LOCK_H

#include "ompi/osc/channel.h"

/* ---- This process's claims ---- */

/* Asks for the lock, unless this process has already, and waits for it. After an error it has no
 * claim. */
int osc_acquire(struct osc_target *target, enum osc_lock_mode mode);

/* A claim for MPI_MODE_NOCHECK, which takes no lock. */
void osc_assume_lock(struct osc_target *target, enum osc_lock_mode mode);

/* Ends a claim, once its operations are complete, or will be before the lock is free. The caller
 * then flushes the target. */
int osc_release(struct osc_target *target);

/* ---- The claims of ranks that do not share this process's segment ---- */

/* For a record about a lock. False if it makes no sense. */
bool osc_on_lock_record(struct osc_target *sender, const struct osc_record *record);

/* For each poll. True if a lock was granted or denied. */
bool osc_grant_locks(void);

/* As `before_sleep` in bml/client.h, for both kinds of claim. */
uint64_t osc_lock_before_sleep(uint64_t idle_since);

/* ---- Failure ---- */

void osc_break_locks_of(uint32_t process);

/* Looks for the death of whoever may hold a lock that somebody waits for. */
void osc_watch_holders(struct osc_window *window, struct osc_control *lock);
void osc_watch_guests(void);

#endif
