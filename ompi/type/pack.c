/* MPI_Pack and MPI_Unpack, in the native representation and in external32. */
#include "datatype/external.h"
#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <inttypes.h>
#include <stdlib.h>

static int check_comm(MPI_Comm handle)
{
    struct comm *comm;
    return comm_of(handle, &comm);
}

static int check_representation(const char *name)
{
    if (name && strcmp(name, "external32") == 0)
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_UNSUPPORTED_DATAREP,
                      "the data representation is \"%.64s\", but only \"external32\" is known",
                      name ? name : "");
}

/* Finds `bytes` at the position in the packed buffer, and moves the position past them. */
static int claim(const void *packed, MPI_Count size, struct integers position, size_t bytes,
                 struct dt_buffer *at)
{
    MPI_Count start = integers_get(position, 0);
    if (size < 0)
        return error_fail(MPI_ERR_COUNT, "the packed buffer's size is negative: %" PRId64, size);
    if (start < 0 || start > size)
        return error_fail(MPI_ERR_ARG,
                          "position %" PRId64 " is outside a packed buffer of %" PRId64 " bytes",
                          start, size);
    if (bytes > (size_t)(size - start))
        return error_fail(MPI_ERR_TRUNCATE,
                          "the data takes %zu bytes, but the packed buffer has %" PRId64
                          " after position %" PRId64,
                          bytes, size - start, start);
    if (bytes && (!packed || packed == MPI_IN_PLACE))
        return error_fail(MPI_ERR_BUFFER, "the packed buffer is null or MPI_IN_PLACE");
    integers_set(position, 0, start + (MPI_Count)bytes);
    struct type *owner;
    return type_buffer(address_add(packed, start), (MPI_Count)bytes, MPI_BYTE, at, &owner);
}

static int move(enum dt_direction direction, const struct dt_buffer *data,
                const struct dt_buffer *packed)
{
    bool packs = direction == DT_PACK;
    return dt_copy(packs ? packed : data, packs ? data : packed, data->bytes)
               ? MPI_SUCCESS
               : error_class_of(TERN_DEVICE);
}

static int move_native(enum dt_direction direction, const void *data, MPI_Count count,
                       MPI_Datatype datatype, const void *packed, MPI_Count size,
                       struct integers position, MPI_Comm comm)
{
    struct dt_buffer buffer;
    struct type *owner;
    struct dt_buffer at;
    int error = check_comm(comm);
    if (!error)
        error = type_buffer(data, count, datatype, &buffer, &owner);
    if (!error)
        error = claim(packed, size, position, buffer.bytes, &at);
    return error ? error : move(direction, &buffer, &at);
}

int api_pack(const void *inbuf, MPI_Count incount, MPI_Datatype datatype, void *outbuf,
             MPI_Count outsize, struct integers position, MPI_Comm comm)
{
    return move_native(DT_PACK, inbuf, incount, datatype, outbuf, outsize, position, comm);
}

int api_unpack(const void *inbuf, MPI_Count insize, struct integers position, void *outbuf,
               MPI_Count outcount, MPI_Datatype datatype, MPI_Comm comm)
{
    return move_native(DT_UNPACK, outbuf, outcount, datatype, inbuf, insize, position, comm);
}

void type_convert_scalars(struct dt_conversion *conversion, const struct type *type, size_t count)
{
    enum type_kind kind = type->element.kind;
    size_t parts = kind == TYPE_COMPLEX || kind == TYPE_LONG_DOUBLE_COMPLEX ? 2 : 1;
    struct dt_scalar scalar = {DT_BITS, type->size / parts, type->external_size / parts};
    if (kind == TYPE_SIGNED)
        scalar.encoding = DT_SIGNED;
    else if (kind == TYPE_LOGICAL)
        scalar.encoding = DT_LOGICAL;
    else if (kind == TYPE_LONG_DOUBLE || kind == TYPE_LONG_DOUBLE_COMPLEX)
        scalar.encoding = DT_LONG_DOUBLE;
    dt_convert(conversion, scalar, count * parts);
}

int type_convert_end(struct dt_conversion *conversion)
{
    dt_convert_end(conversion);
    if (conversion->failed)
        return error_class_of(TERN_DEVICE);
    if (conversion->overflowed)
        return error_fail(MPI_ERR_CONVERSION,
                          "a value does not fit external32, where a long has 4 bytes and a wchar_t "
                          "2; use a type of fixed size, such as MPI_INT64_T");
    return MPI_SUCCESS;
}

static void convert(struct dt_conversion *conversion, const struct type *type, size_t count)
{
    if (!count || !type->size)
        return;
    if (type->element.kind != TYPE_DERIVED && type->element.kind != TYPE_PAIR) {
        type_convert_scalars(conversion, type_named(type->basic), count * type->elements);
        return;
    }
    for (size_t parts = type_part_count(type); count; count--) {
        for (size_t i = 0; i < parts; i++) {
            struct type_part part = type_part(type, i);
            convert(conversion, part.type, part.count);
        }
    }
}

static int convert_all(enum dt_direction direction, const struct dt_buffer *data, void *external,
                       const struct type *type, size_t count)
{
    struct dt_conversion conversion;
    dt_convert_begin(&conversion, direction, data, external);
    convert(&conversion, type, count);
    return type_convert_end(&conversion);
}

static int convert_through_host(enum dt_direction direction, const struct dt_buffer *data,
                                const struct dt_buffer *packed, const struct type *type,
                                size_t count)
{
    char *host = calloc(1, data->bytes + packed->bytes);
    if (!host)
        return error_no_memory();
    struct dt_buffer native = dt_contiguous(host, data->bytes);
    struct dt_buffer external = dt_contiguous(host + data->bytes, packed->bytes);
    bool packs = direction == DT_PACK;
    int error = packs ? move(direction, data, &native) : move(direction, &external, packed);
    if (!error && !(error = convert_all(direction, &native, external.base, type, count)))
        error = packs ? move(direction, &external, packed) : move(direction, data, &native);
    free(host);
    return error;
}

static int move_external(enum dt_direction direction, const char *representation, const void *data,
                         MPI_Count count, MPI_Datatype datatype, const void *packed, MPI_Count size,
                         struct integers position)
{
    struct dt_buffer buffer;
    struct type *type, *owner;
    struct dt_buffer at;
    int error = check_representation(representation);
    if (!error)
        error = type_buffer(data, count, datatype, &buffer, &owner);
    if (!error)
        error = type_of(datatype, &type);
    if (error)
        return error;
    const MPI_Count start = integers_get(position, 0);
    if ((error = claim(packed, size, position, (size_t)count * type->external_size, &at)))
        return error;
    error = dt_is_on_device(&buffer) || dt_is_on_device(&at)
                ? convert_through_host(direction, &buffer, &at, type, (size_t)count)
                : convert_all(direction, &buffer, at.base, type, (size_t)count);
    if (error)
        integers_set(position, 0, start);
    return error;
}

int api_pack_external(const char *datarep, const void *inbuf, MPI_Count incount,
                      MPI_Datatype datatype, void *outbuf, MPI_Count outsize,
                      struct integers position)
{
    return move_external(DT_PACK, datarep, inbuf, incount, datatype, outbuf, outsize, position);
}

int api_unpack_external(const char datarep[], const void *inbuf, MPI_Count insize,
                        struct integers position, void *outbuf, MPI_Count outcount,
                        MPI_Datatype datatype)
{
    return move_external(DT_UNPACK, datarep, outbuf, outcount, datatype, inbuf, insize, position);
}

static int report_size(MPI_Count count, MPI_Datatype datatype, bool external, struct integers size)
{
    if (count < 0)
        return error_fail(MPI_ERR_COUNT, "the count is negative: %" PRId64, count);
    struct type *type;
    int error = type_of(datatype, &type);
    if (error)
        return error;
    MPI_Count bytes;
    if (__builtin_mul_overflow(count, external ? type->external_size : type->size, &bytes))
        bytes = MPI_UNDEFINED;
    integers_set(size, 0, bytes);
    return MPI_SUCCESS;
}

int api_pack_size(MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, struct integers size)
{
    int error = check_comm(comm);
    return error ? error : report_size(incount, datatype, false, size);
}

int api_pack_external_size(const char *datarep, MPI_Count incount, MPI_Datatype datatype,
                           struct integers size)
{
    int error = check_representation(datarep);
    return error ? error : report_size(incount, datatype, true, size);
}
