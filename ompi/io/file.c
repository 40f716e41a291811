/* What the collective calls on a file share. */
#include "ompi/io/file.h"

#include "ompi/api/api.h"

#include <stdlib.h>

static int by_value(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

bool file_is_neighbour(const struct comm *comm, int rank)
{
    const struct exchange *job = &runtime.job->exchange;
    return bsearch(&comm->peers[rank].process, job->local_ranks, job->local_count, sizeof(uint32_t),
                   by_value);
}

/* The lowest rank wins, as the others may have failed only because it did. */
int64_t file_verdict(const struct file *file, int error)
{
    return error ? (int64_t)(INT32_MAX - file->comm->rank) << 32 | error : 0;
}

int file_judge(int error, int64_t verdict)
{
    int agreed = (int)(verdict & INT32_MAX), rank = INT32_MAX - (int)(verdict >> 32);
    if (agreed == error)
        return error;
    if (error)
        return error_fail(agreed, "the call failed in rank %d, and here too: %.400s", rank,
                          status_text());
    return error_fail(agreed, "the call failed in rank %d of the file's group", rank);
}

static bool is_idle(const void *file)
{
    return !((const struct file *)file)->queued;
}

void file_drain(struct file *file)
{
    if (!is_idle(file))
        pml_wait_until(runtime.engine, is_idle, file);
}

int file_vote(struct file *file, int error, struct ballot *ballot, const char *what, int64_t same)
{
    /* Waiting runs the callbacks of other operations, which may word errors of their own. */
    struct failure failure = {0};
    failure_note(&failure, error);
    file_drain(file);
    ballot->verdict = file_verdict(file, error);
    ballot->same = same;
    ballot->not_same = ~same;
    int lost = api_allreduce(MPI_IN_PLACE, ballot, sizeof *ballot / sizeof(int64_t), MPI_INT64_T,
                             MPI_MAX, comm_handle(file->comm));
    if (lost || (error = file_judge(failure_recall(&failure), ballot->verdict)))
        return lost ? lost : error;
    if (ballot->same != ~ballot->not_same)
        return error_fail(MPI_ERR_NOT_SAME, "the processes gave different %s: %lld and %lld", what,
                          (long long)~ballot->not_same, (long long)ballot->same);
    return MPI_SUCCESS;
}

void file_adopt_hints(struct file *file, const struct hints *hints)
{
    file->hints = *hints;
    if (hints->cb_nodes > file->comm->size)
        file->hints.cb_nodes = file->comm->size;
}
