#include "ompi/coll/coll.h"

void coll_lack_memory(struct coll *coll, size_t bytes)
{
    if (!coll->error)
        coll->error = error_fail(MPI_ERR_NO_MEM, "no memory for %zu bytes of working space", bytes);
}

bool coll_reserve(struct coll *coll, size_t transfers)
{
    if (transfers > COLL_WINDOW)
        coll->transfers = coll_scratch(coll, transfers * sizeof *coll->transfers);
    return coll->transfers;
}

void coll_send_later(struct coll *coll, int peer, const struct dt_buffer *data)
{
    struct transfer *transfer = &coll->transfers[coll->pending++];
    transfer->receiving = false;
    pml_send(runtime.engine, &transfer->request, coll->comm->peers[peer].process,
             comm_label(coll->comm, CHANNEL_COLLECTIVE, peer, coll->tag), data, PML_STANDARD);
}

static void judge_length(struct coll *coll, int source, size_t bytes, size_t expected)
{
    static const char or_failed[] = ", or the operation has failed in that process";
    if (coll->error)
        return;
    if (bytes > expected)
        coll->error = error_fail(MPI_ERR_TRUNCATE,
                                 "rank %d sent %zu bytes where there is room for %zu: the "
                                 "processes' counts and datatypes disagree%s",
                                 source, bytes, expected, bytes == 1 ? or_failed : "");
    else if (bytes < expected && !coll->direct)
        coll->error = error_fail(MPI_ERR_COUNT,
                                 "rank %d sent %zu bytes where %zu were expected: the processes' "
                                 "counts and datatypes disagree%s",
                                 source, bytes, expected, bytes ? "" : or_failed);
}

void coll_judge(struct coll *coll, const struct transfer *transfer)
{
    const struct pml_result *result = &transfer->request.result;
    if (transfer->receiving && (result->status == TERN_OK || result->status == TERN_TRUNCATED)) {
        judge_length(coll, result->source, result->bytes, transfer->expected);
    } else if (!coll->error) {
        pml_describe_error(runtime.engine, &transfer->request);
        coll->error = error_class_of(result->status);
    }
}

void coll_copy(struct coll *coll, struct dt_buffer to, struct dt_buffer from)
{
    if (coll->recording) {
        schedule_record(coll->recording, &(struct step){STEP_COPY, .copy = {to, from}});
        return;
    }
    if (coll_is_spoiled(coll))
        return;
    size_t bytes = size_min(to.bytes, from.bytes);
    if (!to.layout && !from.layout)
        copy_bytes(to.base, from.base, bytes);
    else if (!dt_copy(&to, &from, bytes) && !coll->error)
        coll->error = error_class_of(TERN_DEVICE);
    if (UNLIKELY(to.bytes != from.bytes))
        judge_length(coll, coll->comm->rank, from.bytes, to.bytes);
}

struct dt_buffer coll_view(struct coll *coll, struct dt_buffer buffer)
{
    if (!buffer.layout)
        return buffer;
    struct dt_view *room = coll_scratch(coll, sizeof *room);
    return room ? dt_view(room, buffer) : dt_contiguous(NULL, buffer.bytes);
}
