/* What the collective calls on a file share. */
#include "ompi/io/file.h"

/* Linux's NFS client widens a write to the whole of a cached page, stale bytes and all, unless the
 * file has a lock. A lock also drops the cache, and its release sends the written bytes, so that a
 * process and its aggregator see each other's. Locks that stay within the host do all that too. */
enum range_mode file_lock_mode(const struct file *file, bool writes)
{
    if (file->storage.kind == STORAGE_NFS && file->storage.lockable) {
        if (writes)
            return RANGE_EXCLUSIVE;
        return file->spans_hosts && !(file->amode & MPI_MODE_RDONLY) ? RANGE_SHARED
                                                                     : RANGE_UNLOCKED;
    }
    const struct hints *hints = &file->hints;
    /* Also where this open may not fill holes itself, as another one may. */
    const bool any_may_fill =
        hints->sieve[true] == HINT_ENABLE || hints->sieve_in_exchange == HINT_ENABLE;
    return writes && any_may_fill && file->storage.lockable ? RANGE_SHARED : RANGE_UNLOCKED;
}

static bool is_idle(const void *file)
{
    return !((const struct file *)file)->queued;
}

void file_drain_collectives(struct file *file)
{
    if (!is_idle(file))
        pml_wait_until(runtime.engine, is_idle, file);
}

void file_drain(struct file *file)
{
    queue_await(&file->independent, ALL_POSITIONS, true);
    file_drain_collectives(file);
}

int file_size(struct file *file, size_t *size)
{
    queue_await(&file->independent, ALL_POSITIONS, false);
    return storage_size(&file->storage, size);
}

static bool has_no_ordered(const void *file)
{
    return !((const struct file *)file)->queued_ordered;
}

int file_advance_shared(struct file *file, MPI_Offset step, MPI_Offset *before)
{
    if (!has_no_ordered(file))
        pml_wait_until(runtime.engine, has_no_ordered, file);
    return pointer_advance(&file->shared, step, before);
}

int file_vote(struct file *file, int error, struct ballot *ballot, const char *what, int64_t same)
{
    /* Waiting runs the callbacks of other operations, which may overwrite this thread's error
     * message. */
    struct failure failure = {0};
    failure_note(&failure, error);
    file_drain(file);
    ballot_sign(ballot, file->comm->rank, error, same);
    int lost = agreement_vote(&file->agreement, ballot);
    return lost ? lost : ballot_judge(ballot, &failure, what);
}

/* The job's other hosts may have opened the file too, unless the program says not. Processes of one
 * host cannot find out whether their locks reach those. */
static bool locks_reach_all_writers(const struct file *file)
{
    const struct exchange *job = &runtime.job->exchange;
    return !file->lacks_locks && (file->spans_hosts || job->local_count == job->size ||
                                  file->amode & MPI_MODE_UNIQUE_OPEN);
}

bool file_may_fill_holes(const struct file *file, int64_t hint)
{
    return hint == HINT_ENABLE && file->storage.readable && locks_reach_all_writers(file);
}

void file_adopt_hints(struct file *file, const struct hints *hints)
{
    file->hints = *hints;
    if (hints->cb_nodes > file->comm->size)
        file->hints.cb_nodes = file->comm->size;
}

struct hints file_hints_in_use(const struct file *file)
{
    struct hints hints = file->hints;
    if (hints.sieve[true] == HINT_ENABLE && !locks_reach_all_writers(file))
        hints.sieve[true] = HINT_AUTOMATIC;
    if (hints.sieve_in_exchange == HINT_ENABLE && !locks_reach_all_writers(file))
        hints.sieve_in_exchange = HINT_AUTOMATIC;
    return hints;
}
