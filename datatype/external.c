#include "datatype/external.h"

#include <endian.h>
#include <float.h>

#if LDBL_MANT_DIG == 113
typedef long double binary128;
#else
typedef __float128 binary128;
#endif

/* The x87 format leaves the rest of a long double undefined. */
enum { LONG_DOUBLE_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double) };

/* Copies one value from native byte order to big-endian, or back. */
static ALWAYS_INLINE void reorder(unsigned char *to, const unsigned char *from, size_t size)
{
    if (BYTE_ORDER == BIG_ENDIAN) {
        memcpy(to, from, size);
    } else if (size <= sizeof(uint64_t)) {
        uint64_t value = 0;
        size = size_min(size, sizeof value); /* spares a false warning at -O0 */
        memcpy(&value, from, size);
        value = __builtin_bswap64(value) >> (64 - 8 * size);
        memcpy(to, &value, size);
    } else {
        for (size_t i = 0; i < size; i++)
            to[i] = from[size - 1 - i];
    }
}

static ALWAYS_INLINE void reorder_all(unsigned char *to, const unsigned char *from, size_t size,
                                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        reorder(to + i * size, from + i * size, size);
}

/* The byte with which an integer is extended: its sign, or zero. */
static unsigned char padding_for(struct dt_scalar scalar, const unsigned char *external)
{
    return scalar.encoding == DT_SIGNED && external[0] & 0x80 ? 0xff : 0;
}

/* False if the value does not fit. */
static bool encode(struct dt_scalar scalar, unsigned char *external, const unsigned char *native)
{
    if (scalar.encoding == DT_LONG_DOUBLE) {
        long double value;
        memcpy(&value, native, sizeof value);
        binary128 wide = value;
        reorder(external, (const unsigned char *)&wide, sizeof wide);
        return true;
    }
    unsigned char big[16];
    const size_t dropped = scalar.size - scalar.external_size;
    reorder(big, native, scalar.size);
    memcpy(external, big + dropped, scalar.external_size);
    for (size_t i = 0; i < dropped; i++)
        if (big[i] != padding_for(scalar, external))
            return false;
    return true;
}

static void decode(struct dt_scalar scalar, unsigned char *native, const unsigned char *external)
{
    if (scalar.encoding == DT_LONG_DOUBLE) {
        binary128 wide;
        reorder((unsigned char *)&wide, external, sizeof wide);
        long double value = (long double)wide;
        memset(native, 0, sizeof value);
        memcpy(native, &value, LONG_DOUBLE_BYTES);
    } else if (scalar.encoding == DT_LOGICAL) {
        unsigned char big[16] = {0};
        for (size_t i = 0; i < scalar.external_size; i++)
            big[scalar.size - 1] |= external[i] != 0;
        reorder(native, big, scalar.size);
    } else {
        unsigned char big[16];
        memset(big, padding_for(scalar, external), sizeof big);
        memcpy(big + scalar.size - scalar.external_size, external, scalar.external_size);
        reorder(native, big, scalar.size);
    }
}

/* False if some value does not fit. */
static bool convert(enum dt_direction direction, struct dt_scalar scalar, unsigned char *native,
                    unsigned char *external, size_t count)
{
    unsigned char *to = direction == DT_PACK ? external : native;
    const unsigned char *from = direction == DT_PACK ? native : external;
    bool only_order = scalar.size == scalar.external_size && scalar.encoding != DT_LONG_DOUBLE &&
                      (scalar.encoding != DT_LOGICAL || direction == DT_PACK);
    bool fit = true;
    if (only_order && scalar.size == 8)
        reorder_all(to, from, 8, count);
    else if (only_order && scalar.size == 4)
        reorder_all(to, from, 4, count);
    else if (only_order && scalar.size == 2)
        reorder_all(to, from, 2, count);
    else if (only_order && scalar.size == 1)
        memcpy(to, from, count);
    else if (direction == DT_PACK)
        for (size_t i = 0; i < count; i++)
            fit &= encode(scalar, to + i * scalar.external_size, from + i * scalar.size);
    else
        for (size_t i = 0; i < count; i++)
            decode(scalar, to + i * scalar.size, from + i * scalar.external_size);
    return fit;
}

/* Moves the staged part of the stream up to the first byte that is not yet converted. */
static void advance(struct dt_conversion *conversion)
{
    if (conversion->direction == DT_UNPACK)
        conversion->failed |= !dt_unpack(&conversion->buffer, conversion->position,
                                         conversion->staged, conversion->used);
    conversion->position += conversion->used;
    conversion->used = 0;
    conversion->filled =
        size_min(sizeof conversion->staged, conversion->buffer.bytes - conversion->position);
    if (conversion->direction == DT_PACK)
        conversion->failed |= !dt_pack(&conversion->buffer, conversion->position,
                                       conversion->staged, conversion->filled);
}

void dt_convert_begin(struct dt_conversion *conversion, enum dt_direction direction,
                      const struct dt_buffer *buffer, void *external)
{
    conversion->direction = direction;
    conversion->buffer = *buffer;
    conversion->external = external;
    conversion->failed = conversion->overflowed = false;
    conversion->position = conversion->used = conversion->filled = 0;
}

void dt_convert(struct dt_conversion *conversion, struct dt_scalar scalar, size_t count)
{
    while (count) {
        if (conversion->filled - conversion->used < scalar.size)
            advance(conversion);
        size_t now = size_min(count, (conversion->filled - conversion->used) / scalar.size);
        conversion->overflowed |=
            !convert(conversion->direction, scalar, conversion->staged + conversion->used,
                     conversion->external, now);
        conversion->used += now * scalar.size;
        conversion->external += now * scalar.external_size;
        count -= now;
    }
}

void dt_convert_end(struct dt_conversion *conversion)
{
    advance(conversion);
}
