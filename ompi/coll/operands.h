/* The checks that all reductions share, and their buffers in packed form: whole where they are
 * small, and otherwise a segment at a time. */
#ifndef TERN_OMPI_COLL_OPERANDS_H
#define TERN_OMPI_COLL_OPERANDS_H

#include "ompi/coll/algorithms.h"

struct operands {
    struct dt_buffer given, result; /* the same buffer if the call is in place */
};

/* Checks a reduction that reads `reads` elements and writes `writes`, and binds its operation.
 * A buffer that this process doesn't use has a count of 0 and is null. */
static ALWAYS_INLINE int operands_check(struct coll *coll, const struct reduction *call,
                                        MPI_Count reads, MPI_Count writes,
                                        struct operands *operands)
{
    bool in_place = is_in_place(coll->comm, call->in);
    struct type *type;
    int error = check_buffer(coll, call->out, writes, call->type, &operands->result);
    if (error ||
        (error = check_buffer(coll, in_place ? call->out : call->in, reads, call->type,
                              &operands->given)) ||
        (!in_place && (error = check_distinct(operands->given, operands->result))) ||
        (error = type_of(call->type, &type)) ||
        (error = reducer_bind(&coll->reducer, call->op, type)))
        return error;

    if (UNLIKELY(runtime.settings.coll.is_reproducible)) {
        coll->placement = NULL;
        coll_use(coll, coll->comm);
    }
    if (UNLIKELY(!coll->reducer.kernel)) {
        coll_keep(coll, type);
        if (!reducer_take_stages(&coll->reducer, &coll->scratch, operands->given.bytes))
            coll_lack_memory(coll, (size_t)type->true_extent);
    }
    return MPI_SUCCESS;
}

/* These choose their algorithm, and check nothing. A reduction's result is empty but at the root,
 * which may be EVERY_RANK. */
void reduce_in_team(struct coll *coll, const struct operands *operands, int root);
void scan_in_team(struct coll *coll, const struct operands *operands, bool exclusive);

/* Leaves this process's chunk of the result in its place in the vector, which has `total` bytes. */
void reduce_scatter_in_place(struct coll *coll, const struct chunks *chunks, void *vector,
                             size_t total);

struct packed {
    const void *in;
    void *out; /* may be `in`; coll_unpack completes the result from it */
};

static ALWAYS_INLINE struct packed operands_pack(struct coll *coll, const struct operands *operands)
{
    const void *in = coll_pack(coll, operands->given);
    return (struct packed){in, coll_room_for(coll, operands->result)};
}

/* A walk over operands of one length, or with no result. Where the segments end depends on no
 * layout, so all processes agree on it. */
struct segments {
    const void *in; /* this segment of `given`, packed */
    void *out;      /* room for its result, even if none is wanted; may be `in` */
    size_t bytes;

    size_t start, most;
    struct dt_buffer given, result; /* views */
    void *in_room, *out_room;
};

struct segments segments_of(struct coll *coll, const struct operands *operands, size_t most);

/* Delivers the last segment's result and moves on; false at the end. A send from `out` may still be
 * outstanding, but none from `in`. */
bool segments_next(struct coll *coll, struct segments *segments);

/* A walk over a vector that each group of an intercommunicator reduces for the other. A short one
 * is a single segment, even if it is empty. */
struct inter_reduction {
    size_t start, bytes; /* of this segment */
    size_t most;

    struct comm *comm;
    struct dt_buffer given;
    bool has_begun;
    struct segments segments; /* these two if there are several */
    struct spares spares;
};

struct inter_reduction inter_reduction_begin(struct coll *coll, struct dt_buffer given);

/* Reduces the next segment in the local group, whose rank 0 sends it to the remote rank `peer`;
 * false at the end. The caller then waits, with the intercommunicator as `coll->comm`. */
bool inter_reduction_next(struct coll *coll, struct inter_reduction *walk, int peer);

#endif
