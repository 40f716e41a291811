#include "ompi/osc/epoch.h"

#include "ompi/osc/lock.h"

static int fail_in_epoch(const char *opener, const char *closer)
{
    return error_fail(MPI_ERR_RMA_SYNC, "an epoch from %s is open; end it with %s first", opener,
                      closer);
}

static int check_no_other_access(const struct osc_window *window)
{
    static const char *const calls[][2] = {
        [OSC_STARTED] = {"MPI_Win_start", "MPI_Win_complete"},
        [OSC_LOCKS] = {"MPI_Win_lock", "MPI_Win_unlock"},
        [OSC_LOCK_ALL] = {"MPI_Win_lock_all", "MPI_Win_unlock_all"}};
    enum osc_epoch epoch = window->epoch;
    return epoch == OSC_NO_EPOCH ? MPI_SUCCESS : fail_in_epoch(calls[epoch][0], calls[epoch][1]);
}

int osc_check_only_fence(const struct osc_window *window)
{
    return window->exposure_group ? fail_in_epoch("MPI_Win_post", "MPI_Win_wait")
                                  : check_no_other_access(window);
}

int osc_check_no_access(const struct osc_window *window)
{
    return window->has_fenced_operations ? fail_in_epoch("MPI_Win_fence", "another MPI_Win_fence")
                                         : check_no_other_access(window);
}

int osc_check_no_epoch(const struct osc_window *window)
{
    int error = osc_check_no_access(window);
    return error ? error : osc_check_only_fence(window);
}

static int admit(struct osc_window *window, struct osc_target *target)
{
    int rank = osc_rank_of(target);
    switch (atomic_load(&window->epoch)) {
    case OSC_STARTED:
        if (group_rank(window->access_group, target->process) == MPI_UNDEFINED)
            return error_fail(MPI_ERR_RMA_SYNC, "rank %d is not in the group of MPI_Win_start",
                              rank);
        return MPI_SUCCESS;
    case OSC_LOCKS:
        if (target->own.turn.mode == OSC_UNLOCKED)
            return error_fail(MPI_ERR_RMA_SYNC,
                              "this process has locked other ranks, but not rank %d", rank);
        return osc_acquire(target, target->own.turn.mode);
    case OSC_LOCK_ALL:
        return window->skips_locks ? MPI_SUCCESS : osc_acquire(target, OSC_SHARED_BY_ALL);
    default:
        if (!window->is_fenced)
            return error_fail(
                MPI_ERR_RMA_SYNC,
                "no epoch is open to rank %d; begin one with MPI_Win_fence, MPI_Win_start, "
                "MPI_Win_lock or MPI_Win_lock_all",
                rank);
        window->has_fenced_operations = true;
        return MPI_SUCCESS;
    }
}

/* While calls are observed, no target is ever ready, so the fast paths need no test of their own.
 */
int osc_enter_epoch(struct osc_window *window, int rank, struct osc_target **target)
{
    pml_lock(osc.engine);
    int error = osc_target_of(window, rank, target);
    if (!error && osc_is_lost((*target)->process))
        error = osc_report_loss((*target)->process);
    if (!error && (*target)->stamp != window->stamp && !(error = admit(window, *target)))
        atomic_store_explicit(&(*target)->stamp, window->stamp, memory_order_release);
    if (!error && !window->is_observed)
        atomic_store_explicit(&window->recent[rank % OSC_RECENT], *target, memory_order_release);
    pml_unlock(osc.engine);
    return error;
}
