/* Reduction operations. The algorithms reduce packed data only; a user's function is shown its
 * operands in the datatype's own layout. */
#ifndef TERN_OMPI_COLL_OP_H
#define TERN_OMPI_COLL_OP_H

#include "ompi/coll/kernels.h"
#include "ompi/coll/scratch.h"

/* An operation bound to a datatype. It doesn't refer to the MPI_Op, which may be freed. */
struct reducer {
    reduction_kernel *kernel; /* null for a user's operation */
    size_t unit;              /* the bytes that must be reduced together */
    bool commutative;

    /* For a user's operation only. */
    MPI_User_function *function;
    MPI_User_function_c *function_c; /* instead of `function` */
    struct type *type;               /* not referenced */
    bool dense;                      /* the type's layout is that of packed data */
    size_t batch;                    /* how many elements a stage holds */
    void *stages[2];                 /* room for operands in the type's layout */
};

int reducer_bind_user(struct reducer *reducer, MPI_Op op, struct type *type);
void reducer_apply_user(const struct reducer *reducer, void *out, const void *left,
                        const void *right, size_t bytes);

/* Checks that `op` is defined on `type`. */
static inline int reducer_bind(struct reducer *reducer, MPI_Op op, struct type *type)
{
    reducer->kernel = kernel_find(op, type);
    if (UNLIKELY(!reducer->kernel))
        return reducer_bind_user(reducer, op, type);
    reducer->unit = type->element.width;
    reducer->commutative = true;
    return MPI_SUCCESS;
}

/* Makes a user's operation ready for operands of up to `bytes`; false without memory. */
bool reducer_take_stages(struct reducer *reducer, struct scratch *scratch, size_t bytes);

/* As a reduction_kernel. The operands keep their order even if the operation is commutative, so
 * processes that combine the same operands get the same bits. */
static inline void reducer_apply(const struct reducer *reducer, void *out, const void *left,
                                 const void *right, size_t bytes)
{
    if (LIKELY(reducer->kernel))
        reducer->kernel(out, left, right, bytes);
    else
        reducer_apply_user(reducer, out, left, right, bytes);
}

#endif
