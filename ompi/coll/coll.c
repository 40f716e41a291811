#include "ompi/coll/coll.h"

#include <inttypes.h>

/* The code of a failure message holds the origin above the error class. */
enum { CLASS_BITS = 8 };

void coll_fail(struct coll *coll, int error)
{
    if (coll->error || !error)
        return;
    coll->error = error;
    coll->origin = runtime.job->exchange.rank;
    if (coll->delivery == COLL_FORWARDED)
        coll->state = COLL_FAILED;
}

void coll_lack_memory(struct coll *coll, size_t bytes)
{
    if (!coll->error)
        coll_fail(coll,
                  error_fail(MPI_ERR_NO_MEM, "no memory for %zu bytes of working space", bytes));
}

bool coll_reserve(struct coll *coll, size_t transfers)
{
    if (transfers <= COLL_WINDOW)
        return true;
    struct transfer *more = scratch_take(&coll->scratch, transfers * sizeof *more);
    if (more)
        coll->transfers = more;
    return more;
}

void coll_send_later(struct coll *coll, int peer, const struct dt_buffer *data, unsigned mode)
{
    struct transfer *transfer = &coll->transfers[coll->pending++];
    transfer->receiving = false;
    struct comm_address to = comm_address(coll->comm, CHANNEL_COLLECTIVE, peer, coll->tag);
    pml_send(runtime.engine, &transfer->request, to.process, to.envelope, data, mode);
}

void coll_send_failure(struct coll *coll, int peer)
{
    if (coll->state == COLL_ABANDONED)
        return;
    struct transfer *transfer = &coll->transfers[coll->pending++];
    transfer->receiving = false;
    struct comm_address to = comm_address(coll->comm, CHANNEL_COLLECTIVE, peer, coll->tag);
    pml_send_failure(runtime.engine, &transfer->request, to.process, to.envelope,
                     coll->origin << CLASS_BITS | (uint32_t)coll->error);
}

static void take_failure(struct coll *coll, uint32_t code)
{
    int error = (int)(code % (1U << CLASS_BITS));
    uint32_t origin = code >> CLASS_BITS;
    coll_fail(coll, error_fail(error, "world rank %" PRIu32 " %s", origin,
                               error == MPI_ERR_PROC_ABORTED
                                   ? "lost a process that takes part in the operation"
                                   : "met this error in the operation, and passed it on"));
    coll->origin = origin;
}

static void check_length(struct coll *coll, int source, size_t bytes, size_t expected,
                         bool may_be_shorter)
{
    if (bytes > expected || (bytes < expected && !may_be_shorter))
        coll_fail(coll, error_fail(bytes > expected ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                                   "rank %d sent %zu bytes where %zu were expected: the processes' "
                                   "counts and datatypes disagree",
                                   source, bytes, expected));
}

void coll_note_failure(struct coll *coll, const struct transfer *transfer)
{
    const struct pml_result *result = &transfer->request.result;
    if (coll->error)
        return;
    if (result->status == TERN_SENDER_FAILED && !result->bytes) {
        coll_fail(
            coll,
            error_fail(
                MPI_ERR_COUNT,
                "rank %d has gone on to a later collective without sending all that this one "
                "expects: it refused the call, or the processes' counts and datatypes disagree",
                result->source));
    } else if (result->status == TERN_SENDER_FAILED) {
        take_failure(coll, (uint32_t)result->bytes);
    } else if (result->status == TERN_OK || result->status == TERN_TRUNCATED) {
        check_length(coll, result->source, result->bytes, transfer->expected,
                     coll->delivery == COLL_DIRECT ||
                         (coll->delivery == COLL_DIRECT_SPARSE && result->bytes));
    } else {
        pml_describe_error(runtime.engine, &transfer->request);
        coll_fail(coll, error_class_of(result->status));
    }
}

void coll_compare(struct coll *coll, const uint64_t digests[2])
{
    if (coll->recording) {
        schedule_record(coll->recording, &(struct step){STEP_COMPARE, .digests = digests});
    } else if (!coll->error && digests[0] != digests[1]) {
        coll_fail(coll, error_fail(MPI_ERR_TRUNCATE,
                                   "between some two processes, a block is empty on one side only: "
                                   "their counts disagree"));
        coll->state = COLL_ABANDONED;
    }
}

void coll_then(struct coll *coll, coll_continuation *function, void *argument)
{
    if (coll->recording)
        schedule_record(coll->recording, &(struct step){STEP_THEN, .then = {function, argument}});
    else
        function(coll, argument);
}

void coll_copy(struct coll *coll, struct dt_buffer to, struct dt_buffer from)
{
    if (coll->recording) {
        schedule_record(coll->recording, &(struct step){STEP_COPY, .copy = {to, from}});
        return;
    }
    if (coll_has_failed(coll))
        return;
    size_t bytes = size_min(to.bytes, from.bytes);
    if (!to.layout && !from.layout)
        copy_bytes(to.base, from.base, bytes);
    else if (!dt_copy(&to, &from, bytes))
        coll_fail(coll, error_class_of(TERN_DEVICE));
    if (UNLIKELY(to.bytes != from.bytes) && !coll->error)
        check_length(coll, coll->comm->rank, from.bytes, to.bytes,
                     coll->delivery != COLL_FORWARDED);
}

struct dt_buffer coll_view(struct coll *coll, struct dt_buffer buffer)
{
    if (!buffer.layout)
        return buffer;
    struct dt_view *room = coll_scratch(coll, sizeof *room);
    return room ? dt_view(room, buffer) : dt_contiguous(NULL, buffer.bytes);
}
