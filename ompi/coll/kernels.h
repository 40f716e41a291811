/* The predefined reduction operations, on packed elements of any alignment. */
#ifndef TERN_OMPI_COLL_KERNELS_H
#define TERN_OMPI_COLL_KERNELS_H

#include "ompi/type/type.h"

/* Sets out[i] = left[i] op right[i]. `out` is one of the operands, or overlaps neither. */
typedef void reduction_kernel(void *out, const void *left, const void *right, size_t bytes);

/* The fastest kernel that this processor can run; null if `op` is no predefined reduction, or is
 * not defined on the type's elements. */
reduction_kernel *kernel_find(MPI_Op op, const struct type *type);

/* Null for what is no predefined reduction. */
const char *kernel_op_name(MPI_Op op);

#endif
