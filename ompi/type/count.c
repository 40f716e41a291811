/* A status's bytes as a count of items, or of basic elements. */
#include "ompi/core/api.h"
#include "ompi/core/status.h"
#include "ompi/type/build.h"

#include <inttypes.h>

enum measure { IN_BYTES, IN_ELEMENTS };

static size_t measure(const struct type *type, enum measure unit)
{
    return unit == IN_BYTES ? type->size : type->elements;
}

/* Measures a prefix of the type's repeated signature in the other unit. MPI_UNDEFINED if it ends
 * within an element, or overflows. */
static MPI_Count remeasure(const struct type *type, size_t amount, enum measure from)
{
    enum measure to = from == IN_BYTES ? IN_ELEMENTS : IN_BYTES;
    MPI_Count total = 0, whole;
    while (amount) {
        if (!type->size ||
            __builtin_mul_overflow(amount / measure(type, from), measure(type, to), &whole) ||
            __builtin_add_overflow(total, whole, &total))
            return MPI_UNDEFINED;
        amount %= measure(type, from);
        if (amount && !type_part_count(type))
            return MPI_UNDEFINED;
        for (size_t i = 0; amount; i++) {
            struct type_part part = type_part(type, i);
            if (amount < part.count * measure(part.type, from)) {
                type = part.type;
                break;
            }
            amount -= part.count * measure(part.type, from);
            if (__builtin_add_overflow(total, part.count * measure(part.type, to), &total))
                return MPI_UNDEFINED;
        }
    }
    return total;
}

NOINLINE int type_check_received(const struct type *type, size_t bytes)
{
    if (remeasure(type, bytes, IN_BYTES) != MPI_UNDEFINED)
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_TYPE,
                      "a message of %zu bytes ends inside an element of the receive's datatype: "
                      "the two ends' datatypes do not match",
                      bytes);
}

static int check(const MPI_Status *status, MPI_Datatype datatype, struct type **type)
{
    if (status == MPI_STATUS_IGNORE)
        return error_fail(MPI_ERR_ARG, "the status is null or MPI_STATUS_IGNORE");
    return type_of(datatype, type);
}

int api_get_count(const MPI_Status *status, MPI_Datatype datatype, struct integers count)
{
    struct type *type;
    int error = check(status, datatype, &type);
    if (error)
        return error;
    MPI_Count bytes = status_bytes(status), size = (MPI_Count)type->size;
    integers_set(count, 0, !size ? 0 : bytes % size ? MPI_UNDEFINED : bytes / size);
    return MPI_SUCCESS;
}

int api_get_elements(const MPI_Status *status, MPI_Datatype datatype, struct integers count)
{
    struct type *type;
    int error = check(status, datatype, &type);
    if (!error)
        integers_set(count, 0, remeasure(type, (size_t)status_bytes(status), IN_BYTES));
    return error;
}

int api_get_elements_x(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    return api_get_elements(status, datatype, INTEGERS(count));
}

int api_status_set_elements(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    struct type *type;
    int error = check(status, datatype, &type);
    if (error)
        return error;
    MPI_Count bytes = count < 0 ? MPI_UNDEFINED : remeasure(type, (size_t)count, IN_ELEMENTS);
    if (bytes == MPI_UNDEFINED)
        return error_fail(MPI_ERR_COUNT, "no message has %" PRId64 " elements of this datatype",
                          count);
    status_set_bytes(status, bytes);
    return MPI_SUCCESS;
}

int api_status_set_elements_x(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    return api_status_set_elements(status, datatype, count);
}
