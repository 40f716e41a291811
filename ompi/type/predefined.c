/* The named datatypes. Fortran's have the sizes that gfortran gives them. */
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <stdio.h>

// clang-format off
#define NAMED(handle, kind, type, external) \
    {#handle, handle, kind, sizeof(type), _Alignof(type), external}
#define SIZED(handle, kind, size) \
    {#handle, handle, kind, size, (kind) == TYPE_COMPLEX ? (size) / 2 : (size), size}
// clang-format on

static const struct scalar {
    const char *name;
    MPI_Datatype handle;
    enum type_kind kind;
    uint8_t size, alignment, external_size;
} scalars[] = {
    NAMED(MPI_AINT, TYPE_SIGNED, MPI_Aint, 8),
    NAMED(MPI_COUNT, TYPE_SIGNED, MPI_Count, 8),
    NAMED(MPI_OFFSET, TYPE_SIGNED, MPI_Offset, 8),
    NAMED(MPI_PACKED, TYPE_PACKED, char, 1),
    NAMED(MPI_BYTE, TYPE_BYTE, char, 1),
    NAMED(MPI_CHAR, TYPE_CHARACTER, char, 1),
    NAMED(MPI_CHARACTER, TYPE_CHARACTER, char, 1),
    NAMED(MPI_WCHAR, TYPE_CHARACTER, wchar_t, 2),
    NAMED(MPI_SIGNED_CHAR, TYPE_SIGNED, char, 1),
    NAMED(MPI_UNSIGNED_CHAR, TYPE_UNSIGNED, char, 1),
    NAMED(MPI_SHORT, TYPE_SIGNED, short, 2),
    NAMED(MPI_UNSIGNED_SHORT, TYPE_UNSIGNED, short, 2),
    NAMED(MPI_INT, TYPE_SIGNED, int, 4),
    NAMED(MPI_UNSIGNED, TYPE_UNSIGNED, int, 4),
    NAMED(MPI_LONG, TYPE_SIGNED, long, 4),
    NAMED(MPI_UNSIGNED_LONG, TYPE_UNSIGNED, long, 4),
    NAMED(MPI_LONG_LONG_INT, TYPE_SIGNED, long long, 8),
    NAMED(MPI_UNSIGNED_LONG_LONG, TYPE_UNSIGNED, long long, 8),
    NAMED(MPI_INT8_T, TYPE_SIGNED, int8_t, 1),
    NAMED(MPI_UINT8_T, TYPE_UNSIGNED, uint8_t, 1),
    NAMED(MPI_INT16_T, TYPE_SIGNED, int16_t, 2),
    NAMED(MPI_UINT16_T, TYPE_UNSIGNED, uint16_t, 2),
    NAMED(MPI_INT32_T, TYPE_SIGNED, int32_t, 4),
    NAMED(MPI_UINT32_T, TYPE_UNSIGNED, uint32_t, 4),
    NAMED(MPI_INT64_T, TYPE_SIGNED, int64_t, 8),
    NAMED(MPI_UINT64_T, TYPE_UNSIGNED, uint64_t, 8),
    NAMED(MPI_C_BOOL, TYPE_LOGICAL, bool, 1),
    NAMED(MPI_CXX_BOOL, TYPE_LOGICAL, bool, 1),
    NAMED(MPI_FLOAT, TYPE_REAL, float, 4),
    NAMED(MPI_REAL, TYPE_REAL, float, 4),
    NAMED(MPI_DOUBLE, TYPE_REAL, double, 8),
    NAMED(MPI_DOUBLE_PRECISION, TYPE_REAL, double, 8),
    NAMED(MPI_LONG_DOUBLE, TYPE_LONG_DOUBLE, long double, 16),
    NAMED(MPI_C_COMPLEX, TYPE_COMPLEX, float[2], 8),
    NAMED(MPI_CXX_FLOAT_COMPLEX, TYPE_COMPLEX, float[2], 8),
    NAMED(MPI_COMPLEX, TYPE_COMPLEX, float[2], 8),
    NAMED(MPI_C_DOUBLE_COMPLEX, TYPE_COMPLEX, double[2], 16),
    NAMED(MPI_CXX_DOUBLE_COMPLEX, TYPE_COMPLEX, double[2], 16),
    NAMED(MPI_DOUBLE_COMPLEX, TYPE_COMPLEX, double[2], 16),
    NAMED(MPI_C_LONG_DOUBLE_COMPLEX, TYPE_LONG_DOUBLE_COMPLEX, long double[2], 32),
    NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX, TYPE_LONG_DOUBLE_COMPLEX, long double[2], 32),
    NAMED(MPI_INTEGER, TYPE_SIGNED, int32_t, 4),
    NAMED(MPI_LOGICAL, TYPE_LOGICAL, int32_t, 4),
    SIZED(MPI_INTEGER1, TYPE_SIGNED, 1),
    SIZED(MPI_INTEGER2, TYPE_SIGNED, 2),
    SIZED(MPI_INTEGER4, TYPE_SIGNED, 4),
    SIZED(MPI_INTEGER8, TYPE_SIGNED, 8),
    SIZED(MPI_INTEGER16, TYPE_SIGNED, 16),
    SIZED(MPI_LOGICAL1, TYPE_LOGICAL, 1),
    SIZED(MPI_LOGICAL2, TYPE_LOGICAL, 2),
    SIZED(MPI_LOGICAL4, TYPE_LOGICAL, 4),
    SIZED(MPI_LOGICAL8, TYPE_LOGICAL, 8),
    SIZED(MPI_LOGICAL16, TYPE_LOGICAL, 16),
    SIZED(MPI_REAL2, TYPE_REAL, 2),
    SIZED(MPI_REAL4, TYPE_REAL, 4),
    SIZED(MPI_REAL8, TYPE_REAL, 8),
    SIZED(MPI_REAL16, TYPE_REAL, 16),
    SIZED(MPI_COMPLEX4, TYPE_COMPLEX, 4),
    SIZED(MPI_COMPLEX8, TYPE_COMPLEX, 8),
    SIZED(MPI_COMPLEX16, TYPE_COMPLEX, 16),
    SIZED(MPI_COMPLEX32, TYPE_COMPLEX, 32),
};

static const struct pair {
    const char *name;
    MPI_Datatype handle, value, index;
} pairs[] = {
    {"MPI_FLOAT_INT", MPI_FLOAT_INT, MPI_FLOAT, MPI_INT},
    {"MPI_DOUBLE_INT", MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT},
    {"MPI_LONG_INT", MPI_LONG_INT, MPI_LONG, MPI_INT},
    {"MPI_2INT", MPI_2INT, MPI_INT, MPI_INT},
    {"MPI_SHORT_INT", MPI_SHORT_INT, MPI_SHORT, MPI_INT},
    {"MPI_LONG_DOUBLE_INT", MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT},
    {"MPI_2REAL", MPI_2REAL, MPI_REAL, MPI_REAL},
    {"MPI_2DOUBLE_PRECISION", MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
    {"MPI_2INTEGER", MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER},
};

static struct type named[LENGTH_OF(scalars) + LENGTH_OF(pairs)];
static struct type *by_handle[TYPE_PREDEFINED_COUNT];
uint8_t type_dense_sizes[TYPE_PREDEFINED_COUNT];

struct type *type_named(MPI_Datatype handle)
{
    uintptr_t index = (uintptr_t)handle - TYPE_PREDEFINED_FIRST;
    return index < TYPE_PREDEFINED_COUNT ? by_handle[index] : NULL;
}

/* Completes a type that has its layout, alignment, elements and external size. */
static void publish(struct type *type, MPI_Datatype handle, const char *name)
{
    object_init(&type->object, OBJECT_TYPE);
    type->handle = type->basic = handle;
    type->size = type->element.width = type->layout.size;
    type->true_extent = (ptrdiff_t)type->layout.span;
    type->extent = (ptrdiff_t)size_round_up(type->layout.span, type->alignment);
    type->layout.extent = type->extent;
    type->committed = type->permanent = true;
    type->recipe.combiner = MPI_COMBINER_NAMED;
    (void)snprintf(type->name, sizeof type->name, "%s", name);

    uintptr_t index = (uintptr_t)handle - TYPE_PREDEFINED_FIRST;
    by_handle[index] = type;
    type_dense_sizes[index] = (size_t)type->extent == type->size ? (uint8_t)type->size : 0;
}

static enum tern_status describe_pair(struct type *type, const struct pair *pair)
{
    const struct type *value = type_named(pair->value), *index = type_named(pair->index);
    *type = (struct type){.element = {TYPE_PAIR, .value = pair->value, .index = pair->index},
                          .alignment = size_max(value->alignment, index->alignment),
                          .elements = 2,
                          .external_size = value->external_size + index->external_size};
    struct dt_list list = {0};
    enum tern_status status = dt_list_add(&list, &value->layout, 1, 0);
    if (status == TERN_OK)
        status = dt_list_add(&list, &index->layout, 1,
                             (ptrdiff_t)size_round_up(value->size, index->alignment));
    if (status == TERN_OK)
        return dt_list_finish(&list, &type->layout);
    dt_list_discard(&list);
    return status;
}

int type_open(void)
{
    struct type *type = named;
    for (const struct scalar *scalar = scalars; scalar < scalars + LENGTH_OF(scalars); scalar++) {
        *type = (struct type){.element.kind = scalar->kind,
                              .layout = dt_layout_block(scalar->size),
                              .alignment = scalar->alignment,
                              .elements = 1,
                              .external_size = scalar->external_size};
        publish(type++, scalar->handle, scalar->name);
    }
    for (const struct pair *pair = pairs; pair < pairs + LENGTH_OF(pairs); pair++) {
        enum tern_status status = describe_pair(type, pair);
        if (status != TERN_OK)
            return type_layout_error(status);
        publish(type++, pair->handle, pair->name);
    }
    return MPI_SUCCESS;
}

void type_close(void)
{
    type_close_fortran();
    for (struct type *type = named; type < named + LENGTH_OF(named); type++) {
        attribute_discard_all(&type->attributes);
        dt_layout_release(&type->layout);
        type->layout.node = NULL;
    }
    type_close_spares();
}

/* The standard's answer for a pair that has no type is MPI_DATATYPE_NULL. */
int api_type_get_value_index(MPI_Datatype value_type, MPI_Datatype index_type,
                             MPI_Datatype *pair_type)
{
    struct type *member;
    int error = type_of(value_type, &member);
    if (!error)
        error = type_of(index_type, &member);
    *pair_type = MPI_DATATYPE_NULL;
    for (size_t i = 0; i < LENGTH_OF(pairs); i++)
        if (pairs[i].value == value_type && pairs[i].index == index_type)
            *pair_type = pairs[i].handle;
    return error;
}
