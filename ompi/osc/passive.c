/* Synchronisation in which the target takes no part: locks, flushes and MPI_Win_sync. */
#include "ompi/core/api.h"
#include "ompi/osc/epoch.h"
#include "ompi/osc/flush.h"
#include "ompi/osc/lock.h"
#include "ompi/osc/wait.h"

enum { EVERY_RANK = MPI_ANY_SOURCE };

/* ---- Locks ---- */

static int lock_one(struct osc_window *window, int rank, enum osc_lock_mode mode, bool checks)
{
    struct osc_target *target;
    if (rank == MPI_PROC_NULL) {
        window->null_locks++;
        return MPI_SUCCESS;
    }
    int error = window->epoch == OSC_LOCKS ? MPI_SUCCESS : osc_check_no_access(window);
    if (error || (error = osc_target_of(window, rank, &target)))
        return error;
    if (target->own.turn.mode != OSC_UNLOCKED)
        return error_fail(MPI_ERR_RMA_SYNC, "this process has locked rank %d already", rank);
    if (window->epoch != OSC_LOCKS)
        osc_change_epoch(window, OSC_LOCKS);
    window->lock_count++;
    if (checks)
        error = osc_acquire(target, mode);
    else
        osc_assume_lock(target, mode);
    if (error && --window->lock_count == 0)
        osc_change_epoch(window, OSC_NO_EPOCH);
    return error;
}

static int fail_unlocked(int rank)
{
    return error_fail(MPI_ERR_RMA_SYNC, "this process has not locked rank %d with MPI_Win_lock",
                      rank);
}

static int unlock_one(struct osc_window *window, int rank)
{
    if (rank == MPI_PROC_NULL) {
        window->null_locks -= window->null_locks > 0;
        return MPI_SUCCESS;
    }
    struct osc_target *target = osc_find_target(window, rank);
    if (window->epoch != OSC_LOCKS || !target || target->own.turn.mode == OSC_UNLOCKED)
        return fail_unlocked(rank);
    atomic_store_explicit(&target->stamp, 0, memory_order_relaxed);
    int error = osc_release(target);
    if (!error)
        error = osc_flush(target, OSC_REMOTELY);
    if (--window->lock_count == 0)
        osc_change_epoch(window, OSC_NO_EPOCH);
    return error;
}

static int unlock_all(struct osc_window *window)
{
    if (window->epoch != OSC_LOCK_ALL)
        return error_fail(MPI_ERR_RMA_SYNC, "no epoch from MPI_Win_lock_all is open");
    struct failure failure;
    failure.error = MPI_SUCCESS;
    while (!list_is_empty(&window->claims))
        failure_note(&failure,
                     osc_release(CONTAINER_OF(window->claims.next, struct osc_target, own.link)));
    failure_note(&failure, osc_flush_all(window, OSC_REMOTELY));
    osc_change_epoch(window, OSC_NO_EPOCH);
    return failure_recall(&failure);
}

/* A rank's lock is taken at the first operation on it, so the cost follows the ranks that are used.
 * Loads and stores give no such moment, so the parts whose addresses the program has are locked
 * now. */
static int lock_all(struct osc_window *window, bool checks)
{
    int error = osc_check_no_access(window);
    if (error)
        return error;
    window->skips_locks = !checks;
    window->age = size_max(window->age, window->youngest_seen) + 1;
    osc_change_epoch(window, OSC_LOCK_ALL);
    const struct osc_control *first =
        window->shows_addresses ? window->segment.controls : window->control;
    size_t count = !checks                                                ? 0
                   : first == window->control && !window->shows_addresses ? 1
                                                                          : window->segment.count;
    struct osc_target *target;
    for (size_t i = 0; !error && i < count; i++)
        if (!(error = osc_target_of(window, first[i].rank, &target)))
            error = osc_acquire(target, OSC_SHARED_BY_ALL);
    if (!error)
        return MPI_SUCCESS;
    struct failure failure = {0};
    failure_note(&failure, error);
    unlock_all(window);
    return failure_recall(&failure);
}

/* ---- Flushes ---- */

static bool is_passive(const struct osc_window *window)
{
    return atomic_load_explicit(&window->epoch, memory_order_relaxed) >= OSC_LOCKS;
}

static int flush(struct osc_window *window, int rank, enum osc_completion completion)
{
    if (!is_passive(window) && !window->null_locks)
        return error_fail(MPI_ERR_RMA_SYNC,
                          "a flush needs an epoch from MPI_Win_lock or MPI_Win_lock_all");
    if (rank == EVERY_RANK)
        return osc_flush_all(window, completion);
    struct osc_target *target = osc_find_target(window, rank);
    if (window->epoch != OSC_LOCK_ALL && (!target || target->own.turn.mode == OSC_UNLOCKED))
        return fail_unlocked(rank);
    return target ? osc_flush(target, completion) : MPI_SUCCESS;
}

/* ---- The calls ---- */

/* What ends a flush or an unlock. It releases the lock. The fence orders this thread's stores to
 * mapped memory before its later loads. */
static int conclude(struct osc_window *window, int rank, int error)
{
    if (!error)
        error = osc_take_fault(window);
    pml_unlock(osc.engine);
    atomic_thread_fence(memory_order_seq_cst);
    return error ? error : osc_pace(window, rank == EVERY_RANK ? MPI_PROC_NULL : rank);
}

static int window_and_rank(MPI_Win win, int rank, struct osc_window **window)
{
    int error = osc_window_of(win, window);
    return error ? error : osc_check_rank(*window, rank);
}

static int lock(struct osc_window *window, int rank, enum osc_lock_mode mode, int assertions)
{
    int error = osc_check_assertions(assertions, MPI_MODE_NOCHECK);
    if (error)
        return error;
    struct pml_call_start start = osc_call_begins(window);
    pml_lock(osc.engine);
    error = rank == EVERY_RANK ? lock_all(window, !assertions)
                               : lock_one(window, rank, mode, !assertions);
    pml_unlock(osc.engine);
    osc_call_ends(window, start, PML_CALL_LOCK, rank, 0);
    return error;
}

int api_win_lock(int lock_type, int rank, int assert, MPI_Win win)
{
    struct osc_window *window;
    int error = window_and_rank(win, rank, &window);
    if (!error && lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        error = error_fail(MPI_ERR_LOCKTYPE, "%d is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE",
                           lock_type);
    return error ? error
                 : lock(window, rank, lock_type == MPI_LOCK_SHARED ? OSC_SHARED : OSC_EXCLUSIVE,
                        assert);
}

int api_win_lock_all(int assert, MPI_Win win)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    return error ? error : lock(window, EVERY_RANK, OSC_SHARED, assert);
}

static int unlock(struct osc_window *window, int rank)
{
    struct pml_call_start start = osc_call_begins(window);
    pml_lock(osc.engine);
    int error =
        conclude(window, rank, rank == EVERY_RANK ? unlock_all(window) : unlock_one(window, rank));
    osc_call_ends(window, start, PML_CALL_UNLOCK, rank, 0);
    return error;
}

int api_win_unlock(int rank, MPI_Win win)
{
    struct osc_window *window;
    int error = window_and_rank(win, rank, &window);
    return error ? error : unlock(window, rank);
}

int api_win_unlock_all(MPI_Win win)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    return error ? error : unlock(window, EVERY_RANK);
}

static int flush_in_general(struct osc_window *window, int rank, enum osc_completion completion)
{
    struct pml_call_start start = osc_call_begins(window);
    pml_lock(osc.engine);
    int error = conclude(window, rank, flush(window, rank, completion));
    osc_call_ends(window, start, PML_CALL_FLUSH, rank, 0);
    return error;
}

static NOINLINE int check_and_flush(MPI_Win win, int rank, enum osc_completion completion)
{
    struct osc_window *window;
    int error = window_and_rank(win, rank, &window);
    return error || rank == MPI_PROC_NULL ? error : flush_in_general(window, rank, completion);
}

/* An operation on mapped memory is done when its call returns. Only plain stores need a full fence.
 */
static ALWAYS_INLINE int flush_rank(MPI_Win win, int rank, enum osc_completion completion)
{
    struct osc_window *window = object_of(win, OBJECT_WINDOW);
    struct osc_target *target = LIKELY(window) ? osc_ready_target(window, rank) : NULL;
    if (UNLIKELY(!target || !target->is_direct || !is_passive(window)))
        return check_and_flush(win, rank, completion);
    atomic_thread_fence(memory_order_acquire);
    if (completion == OSC_REMOTELY &&
        (atomic_load_explicit(&target->has_stores, memory_order_relaxed) || runtime.threaded)) {
        atomic_store_explicit(&target->has_stores, false, memory_order_relaxed);
        atomic_thread_fence(memory_order_seq_cst);
    }
    return osc_pace(window, rank);
}

int api_win_flush(int rank, MPI_Win win)
{
    return flush_rank(win, rank, OSC_REMOTELY);
}

int api_win_flush_local(int rank, MPI_Win win)
{
    return flush_rank(win, rank, OSC_LOCALLY);
}

int api_win_flush_all(MPI_Win win)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    return error ? error : flush_in_general(window, EVERY_RANK, OSC_REMOTELY);
}

int api_win_flush_local_all(MPI_Win win)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    return error ? error : flush_in_general(window, EVERY_RANK, OSC_LOCALLY);
}

/* Taking the lock orders the program's accesses with those of the progress thread. */
int api_win_sync(MPI_Win win)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    if (!window->maps_parts || window->spans_hosts) {
        pml_lock(osc.engine);
        pml_unlock(osc.engine);
    }
    atomic_thread_fence(memory_order_seq_cst);
    return osc_pace(window, window->comm->rank);
}
