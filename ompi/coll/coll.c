#include "ompi/coll/coll.h"

#include <inttypes.h>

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
    if (transfers <= coll->capacity)
        return true;
    struct transfer *more = scratch_take(&coll->scratch, transfers * sizeof *more);
    if (more) {
        coll->transfers = more;
        coll->capacity = transfers;
    }
    return more;
}

/* An operation that has failed for want of a larger window still takes all its steps. */
void coll_make_room(struct coll *coll)
{
    if (coll->pending == coll->capacity)
        coll_wait(coll);
}

void *coll_stage_spare(struct coll *coll, size_t bytes)
{
    uint8_t *used = &coll->spares->used[coll->team.id];
    if (!bytes || *used == LENGTH_OF(coll->spares->blocks[0]))
        return coll_scratch(coll, bytes);
    struct spare *spare = &coll->spares->blocks[coll->team.id][(*used)++];
    if (spare->bytes < bytes || !spare->memory)
        *spare = (struct spare){coll_scratch(coll, bytes), bytes};
    return spare->memory;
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
    coll_make_room(coll);
    struct transfer *transfer = &coll->transfers[coll->pending++];
    transfer->receiving = false;
    struct comm_address to = comm_address(coll->comm, CHANNEL_COLLECTIVE, peer, coll->tag);
    pml_send_failure(runtime.engine, &transfer->request, to.process, to.envelope,
                     coll_failure_code(coll->origin, coll->error));
}

static void take_failure(struct coll *coll, uint32_t code)
{
    int error = (int)(code % (1U << COLL_CLASS_BITS));
    uint32_t origin = code >> COLL_CLASS_BITS;
    coll_fail(coll, error_fail(error, "world rank %" PRIu32 "%s %s", origin,
                               comm_is_mixed(coll->comm) ? " of its job" : "",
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

void coll_call(struct coll *coll, void (*function)(const void *), const void *argument,
               size_t bytes)
{
    void *kept = coll->recording ? coll_scratch(coll, bytes) : NULL;
    if (kept)
        schedule_record(
            coll->recording,
            &(struct step){STEP_CALL, .call = {function, memcpy(kept, argument, bytes)}});
    else if (!coll->recording && !coll->error)
        function(argument);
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
    if (!buffer.layout || dt_is_device_contiguous(&buffer) || dt_has_form(&buffer, DT_VIEW))
        return buffer;
    struct dt_view *room = coll_scratch(coll, sizeof *room);
    return room ? dt_view(room, buffer) : dt_contiguous(NULL, buffer.bytes);
}
