/* Which epochs are open, and whether an operation is in one. active.c and passive.c have the calls
 * that open and close them. */
#ifndef TERN_OMPI_OSC_EPOCH_H
#define TERN_OMPI_OSC_EPOCH_H

#include "ompi/osc/window.h"

/* Without the lock. Gives the target of an operation, having taken its lock if MPI_Win_lock_all has
 * left that for now. */
int osc_enter_epoch(struct osc_window *window, int rank, struct osc_target **target);

/* Ends a fence's epoch, and has the next operation on each target look at the epochs again. */
static inline void osc_change_epoch(struct osc_window *window, enum osc_epoch epoch)
{
    window->is_fenced = window->has_fenced_operations = false;
    atomic_store_explicit(&window->epoch, epoch, memory_order_relaxed);
    atomic_store_explicit(&window->stamp,
                          atomic_load_explicit(&window->stamp, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* Each fails if an epoch is open: any but a fence's; any that gives access, and has been used if it
 * is a fence's; and either. */
int osc_check_only_fence(const struct osc_window *window);
int osc_check_no_access(const struct osc_window *window);
int osc_check_no_epoch(const struct osc_window *window);

#endif
