/* The checks that all reductions share, and their buffers in packed form. */
#ifndef TERN_OMPI_COLL_OPERANDS_H
#define TERN_OMPI_COLL_OPERANDS_H

#include "ompi/coll/algorithms.h"

struct operands {
    struct dt_buffer given, result; /* the same buffer if the call is in place */
    const void *in;                 /* `given`, packed */
    void *out;                      /* room for `result`, packed; `in` if the call is in place */
};

/* Checks a reduction that reads `reads` elements and writes `writes`, binds its operation, and
 * takes the first steps. A buffer that this process doesn't use has a count of 0 and is null. */
static ALWAYS_INLINE int operands_begin(struct coll *coll, const struct reduction *call,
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

    if (UNLIKELY(!coll->reducer.kernel)) {
        coll_keep(coll, type);
        if (!reducer_take_stages(&coll->reducer, &coll->scratch, operands->given.bytes))
            coll_lack_memory(coll, (size_t)type->true_extent);
    }
    void *packed = coll_pack(coll, operands->given);
    operands->in = packed;
    operands->out = in_place && reads == writes ? packed : coll_room_for(coll, operands->result);
    return MPI_SUCCESS;
}

static inline int operands_end(struct coll *coll, const struct operands *operands)
{
    coll_unpack(coll, operands->result, operands->out);
    return MPI_SUCCESS;
}

#endif
