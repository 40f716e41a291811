/* MPI_Scan and MPI_Exscan. An exclusive scan is an inclusive one of the inputs, shifted by a rank,
 * among the ranks from 1 up. */
#include "ompi/coll/operands.h"

/* A pipeline is used once there is a piece for each rank. */
enum { PIECE_BYTES = 32 * 1024 };

/* Sends to the rank `distance` above, and receives from that far below; false if there is none. */
static bool pass_upward(struct coll *coll, int first, int64_t distance, const void *leaving,
                        void *arriving, size_t bytes)
{
    const struct comm *comm = coll->comm;
    bool receives = comm->rank - distance >= first;
    if (comm->rank + distance < comm->size)
        coll_send(coll, (int)(comm->rank + distance), dt_contiguous(leaving, bytes));
    if (receives)
        coll_receive(coll, (int)(comm->rank - distance), dt_contiguous(arriving, bytes));
    coll_wait(coll);
    return receives;
}

static void scan_by_doubling(struct coll *coll, int first, void *out, const void *in, size_t bytes)
{
    void *spare = coll_scratch(coll, bytes);
    for (int64_t distance = 1; distance < coll->comm->size - first; distance *= 2) {
        if (pass_upward(coll, first, distance, in, spare, bytes)) {
            coll_combine(coll, out, spare, in, bytes);
            in = out;
        }
    }
    coll_move(coll, out, in, bytes);
}

static void scan_by_pipeline(struct coll *coll, int first, void *out, const void *in, size_t bytes,
                             size_t piece)
{
    const struct comm *comm = coll->comm;
    void *spare = coll_scratch(coll, piece);
    for (size_t at = 0; at < bytes; at += piece) {
        size_t length = size_min(piece, bytes - at);
        if (comm->rank > first)
            coll_receive(coll, comm->rank - 1, dt_contiguous(spare, length));
        coll_wait(coll);
        if (comm->rank > first)
            coll_combine(coll, packed_at(out, at), spare, packed_at(in, at), length);
        else
            coll_move(coll, packed_at(out, at), packed_at(in, at), length);
        if (comm->rank + 1 < comm->size)
            coll_send(coll, comm->rank + 1, dt_contiguous(packed_at(out, at), length));
    }
    coll_wait(coll);
}

static void scan_from(struct coll *coll, int first, void *out, const void *in, size_t bytes)
{
    size_t piece = size_round_up(PIECE_BYTES, coll->reducer.unit);
    if (bytes / piece >= (size_t)coll->comm->size)
        scan_by_pipeline(coll, first, out, in, bytes, piece);
    else
        scan_by_doubling(coll, first, out, in, bytes);
}

static int begin(struct coll *coll, const struct reduction *call, MPI_Count writes,
                 struct operands *operands)
{
    if (coll->comm->local)
        return error_fail(MPI_ERR_COMM, "scans are not defined on an intercommunicator");
    return operands_begin(coll, call, call->count, writes, operands);
}

int coll_scan(struct coll *coll, struct reduction call)
{
    struct operands operands;
    int error = begin(coll, &call, call.count, &operands);
    if (error)
        return error;
    scan_from(coll, 0, operands.out, operands.in, operands.given.bytes);
    return operands_end(coll, &operands);
}

int coll_exscan(struct coll *coll, struct reduction call)
{
    bool has_result = coll->comm->rank > 0;
    struct operands operands;
    int error = begin(coll, &call, has_result || call.in == call.out ? call.count : 0, &operands);
    if (error)
        return error;
    size_t bytes = operands.given.bytes;
    void *shifted =
        has_result && operands.in == operands.out ? coll_scratch(coll, bytes) : operands.out;
    if (!pass_upward(coll, 0, 1, operands.in, shifted, bytes))
        return MPI_SUCCESS;
    scan_from(coll, 1, operands.out, shifted, bytes);
    return operands_end(coll, &operands);
}
