/* MPI_Reduce_scatter and MPI_Reduce_scatter_block. */
#include "ompi/coll/rules.h"
#include "ompi/coll/stages.h"

static enum algorithm choose(const struct coll *coll, size_t total)
{
    bool can_halve = coll->reducer.commutative && coll->team.size > 1;
    return coll_choose(coll, COLLECTIVE_REDUCE_SCATTER, total / (size_t)coll->team.size,
                       unfit_for_order(coll) | (can_halve ? 0 : ONLY(RECURSIVE_HALVING)));
}

void reduce_scatter_in_place(struct coll *coll, const struct chunks *chunks, void *vector,
                             size_t total)
{
    struct dt_buffer own = chunks_at(chunks, vector, coll->team.rank);
    if (choose(coll, total) == ALGORITHM_RECURSIVE_HALVING)
        reduce_scatter_chunks(coll, chunks, vector, vector, coll_spare(coll, total));
    else
        reduce_scatter_pairwise(coll, chunks, own.base, vector, coll_spare(coll, 2 * own.bytes));
}

static void reduce_scatter_intra(struct coll *coll, struct chunks *chunks,
                                 const struct operands *operands, bool in_place)
{
    const struct comm *comm = coll->comm;
    size_t total = operands->given.bytes, own = operands->result.bytes;
    enum algorithm algorithm = choose(coll, total);
    void *result;
    if (algorithm == ALGORITHM_HIERARCHICAL) {
        reduce_scatter_hierarchical(coll, chunks, operands, in_place);
        return;
    }
    if (algorithm == ALGORITHM_RECURSIVE_HALVING) {
        const void *in = coll_pack(coll, operands->given);
        void *vector = coll_scratch(coll, total);
        reduce_scatter_chunks(coll, chunks, vector, in, coll_scratch(coll, total));
        result = chunks_at(chunks, vector, comm->rank).base;
    } else {
        struct dt_buffer in = coll_view(coll, operands->given);
        chunks->layout = in.layout;
        /* In place, the result goes where another rank's chunk still lies. */
        result = in_place ? coll_scratch(coll, own) : coll_room_for(coll, operands->result);
        reduce_scatter_pairwise(coll, chunks, result, in.base, coll_scratch(coll, 2 * own));
    }
    coll_copy_unless_same(coll, operands->result, dt_contiguous(result, own));
}

/* Rank 0 has the current segment of the result, and sends each rank its part of that. `first` is
 * the first rank whose chunk may overlap the segment. Returns the `first` for the next segment. */
static int scatter_segment(struct coll *coll, const struct chunks *chunks,
                           const struct inter_reduction *walk, const void *segment,
                           struct dt_buffer result, int first)
{
    const struct comm *comm = coll->comm;
    size_t end = walk->start + walk->bytes;
    int rank = first;
    for (; rank < comm->size && chunks_start(chunks, rank) < end; rank++) {
        size_t chunk = chunks_start(chunks, rank), from = size_max(chunk, walk->start);
        size_t to = size_min(chunks_start(chunks, rank + 1), end);
        if (to <= from)
            continue;
        struct dt_buffer part = dt_contiguous(packed_at(segment, from - walk->start), to - from);
        if (comm->rank == 0 && rank == 0)
            coll_copy(coll, dt_view_part(result, from - chunk, part.bytes), part);
        else if (comm->rank == 0)
            coll_send(coll, rank, part);
        else if (comm->rank == rank)
            coll_receive(coll, 0, dt_view_part(result, from - chunk, part.bytes));
        else
            continue;
        coll_wait(coll);
    }
    return rank - 1;
}

static void reduce_scatter_inter(struct coll *coll, const struct chunks *chunks,
                                 const struct operands *operands)
{
    struct comm *comm = coll->comm;
    struct inter_reduction walk = inter_reduction_begin(coll, operands->given);
    bool is_whole = walk.most == operands->given.bytes;
    struct dt_buffer result = coll_view(coll, operands->result);
    void *segment = is_whole || comm->rank == 0 ? coll_scratch(coll, walk.most) : NULL;
    for (int first = 0; inter_reduction_next(coll, &walk, 0);) {
        if (comm->rank == 0)
            coll_receive(coll, 0, dt_contiguous(segment, walk.bytes));
        coll_wait(coll);
        coll_use(coll, comm->local);
        if (is_whole) {
            chunks_binomial(coll, FROM_ROOT, chunks, segment, 0);
            coll_copy(coll, operands->result, chunks_at(chunks, segment, comm->rank));
        } else {
            first = scatter_segment(coll, chunks, &walk, segment, result, first);
        }
    }
}

/* Each rank's chunk is `counts` elements if that is given, else `call->count`. */
static int reduce_scatter(struct coll *coll, const struct reduction *call,
                          const struct integers *counts)
{
    const struct comm *comm = coll->comm;
    size_t ranks = (size_t)comm->size;
    MPI_Count total = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        MPI_Count count = counts ? integers_get(*counts, rank) : call->count;
        if (count < 0 || __builtin_add_overflow(total, count, &total))
            return error_fail(MPI_ERR_COUNT, "the count for rank %zu, %lld, is %s", rank,
                              (long long)count, count < 0 ? "negative" : "too large");
    }
    struct operands operands;
    MPI_Count own = counts ? integers_get(*counts, (size_t)comm->rank) : call->count;
    int error = operands_check(coll, call, total, own, &operands);
    if (error)
        return error;

    size_t element = total ? operands.given.bytes / (size_t)total : 0;
    size_t *starts = counts ? coll_scratch(coll, (ranks + 1) * sizeof *starts) : NULL;
    if (starts) {
        starts[0] = 0;
        for (size_t rank = 0; rank < ranks; rank++)
            starts[rank + 1] = starts[rank] + (size_t)integers_get(*counts, rank) * element;
    }
    struct chunks chunks = {.starts = starts, .each = operands.result.bytes};
    if (comm->local)
        reduce_scatter_inter(coll, &chunks, &operands);
    else
        reduce_scatter_intra(coll, &chunks, &operands, call->in == MPI_IN_PLACE);
    return MPI_SUCCESS;
}

int coll_reduce_scatter_block(struct coll *coll, struct reduction call)
{
    return reduce_scatter(coll, &call, NULL);
}

int coll_reduce_scatter(struct coll *coll, struct reduction call, struct integers counts)
{
    if (!counts.data)
        return error_fail(MPI_ERR_ARG, "recvcounts is a null pointer");
    return reduce_scatter(coll, &call, &counts);
}
