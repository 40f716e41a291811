/* Open MPI's datatypes as the engine's buffers. */
#ifndef TERN_OPENMPI_TYPES_H
#define TERN_OPENMPI_TYPES_H

#include "contrib/openmpi/adapter.h"

void types_close(void);

/* If `data` gets a layout, the caller keeps the type alive while it uses that. */
NOINLINE int types_describe(struct dt_buffer *data, const void *buf, size_t count,
                            ompi_datatype_t *type);

/* The fast path of types_describe, for a dense type. It makes no call, so `data` can stay in
 * registers. After false, call types_describe. */
static ALWAYS_INLINE bool types_describe_dense(struct dt_buffer *data, const void *buf,
                                               size_t count, const ompi_datatype_t *type)
{
    enum { DENSE = OPAL_DATATYPE_FLAG_CONTIGUOUS | OPAL_DATATYPE_FLAG_NO_GAPS };
    *data = dt_contiguous(address_add(buf, type->super.true_lb), count * type->super.size);
    return LIKELY((type->super.flags & DENSE) == DENSE && (count | type->super.size) <= INT32_MAX);
}

#endif
