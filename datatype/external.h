/* Converts between a buffer of any layout and external32: big-endian, without padding, and with
 * sizes that don't depend on the machine. Memory use is bounded, and only the bytes that the
 * layout selects are written. */
#ifndef TERN_DATATYPE_EXTERNAL_H
#define TERN_DATATYPE_EXTERNAL_H

#include "datatype/convertor.h"
#include "datatype/kernels.h"

enum dt_encoding {
    DT_BITS,        /* unsigned integers, and floating point that is IEEE here too */
    DT_SIGNED,      /* two's complement */
    DT_LOGICAL,     /* in external32, any set bit means true */
    DT_LONG_DOUBLE, /* in external32, IEEE binary128 */
};

/* Sizes are at most 16. */
struct dt_scalar {
    enum dt_encoding encoding;
    size_t size, external_size;
};

/* The caller names the scalars of the buffer's stream, in order, until all of it is converted. */
struct dt_conversion {
    enum dt_direction direction;
    struct dt_buffer buffer;
    unsigned char *external; /* the next byte of the external32 data */
    size_t position;         /* in the stream, of staged[0] */
    size_t used, filled;     /* bytes of `staged` that are converted, and that may be */
    bool failed;             /* as dt_pack may */
    bool overflowed;         /* an integer did not fit its narrower external32 size */
    unsigned char staged[4096];
};

void dt_convert_begin(struct dt_conversion *conversion, enum dt_direction direction,
                      const struct dt_buffer *buffer, void *external);

/* Skips the start of the stream. Call it before any dt_convert. */
static inline void dt_convert_skip(struct dt_conversion *conversion, size_t bytes)
{
    conversion->position += bytes;
}

void dt_convert(struct dt_conversion *conversion, struct dt_scalar scalar, size_t count);
void dt_convert_end(struct dt_conversion *conversion);

#endif
