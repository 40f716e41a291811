/* The constructors, but for those of multidimensional arrays. */
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <inttypes.h>

static int check_count(MPI_Count count)
{
    return count < 0 ? error_fail(MPI_ERR_COUNT, "the count is negative: %" PRId64, count)
                     : MPI_SUCCESS;
}

static int check_length(MPI_Count length)
{
    return length < 0 ? error_fail(MPI_ERR_ARG, "a block length is negative: %" PRId64, length)
                      : MPI_SUCCESS;
}

/* MPI_Type_contiguous is a vector of single items, and reports only its count. */
static int create_strided(int combiner, bool large, MPI_Count count, MPI_Count length,
                          MPI_Count stride, MPI_Datatype old, MPI_Datatype *result)
{
    bool in_bytes = combiner == MPI_COMBINER_HVECTOR;
    size_t reported = combiner != MPI_COMBINER_CONTIGUOUS;
    struct type_call call = {
        combiner,
        large,
        {{ARGUMENT_COUNT, INTEGERS(&count), 1},
         {ARGUMENT_COUNT, INTEGERS(&length), reported},
         {in_bytes ? ARGUMENT_ADDRESS : ARGUMENT_COUNT, INTEGERS(&stride), reported}},
        &old,
        1};
    struct type *type;
    int error = count < 0 ? check_count(count) : check_length(length);
    if (!error)
        error = type_begin(&call, &type);
    if (error)
        return error;
    const struct type *item = type->recipe.types[0];
    struct type_map map = type_map_of(item);
    error = type_map_repeat(&map, count ? length : 0, item->extent);
    if (!error && !in_bytes && count > 1 && length)
        error = type_scale(stride, item->extent, &stride);
    if (!error)
        error = type_map_repeat(&map, count, stride);
    return type_finish(type, &map, error, result);
}

int api_type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return create_strided(MPI_COMBINER_CONTIGUOUS, false, count, 1, 1, oldtype, newtype);
}

int api_type_contiguous_c(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return create_strided(MPI_COMBINER_CONTIGUOUS, true, count, 1, 1, oldtype, newtype);
}

int api_type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype,
                    MPI_Datatype *newtype)
{
    return create_strided(MPI_COMBINER_VECTOR, false, count, blocklength, stride, oldtype, newtype);
}

int api_type_vector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                      MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return create_strided(MPI_COMBINER_VECTOR, true, count, blocklength, stride, oldtype, newtype);
}

int api_type_create_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
                            MPI_Datatype *newtype)
{
    return create_strided(MPI_COMBINER_HVECTOR, false, count, blocklength, stride, oldtype,
                          newtype);
}

int api_type_create_hvector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                              MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    return create_strided(MPI_COMBINER_HVECTOR, true, count, blocklength, stride, oldtype, newtype);
}

static int add_block(struct dt_list *list, struct type_marks *marks, const struct type *item,
                     MPI_Count length, MPI_Count displacement, bool in_bytes)
{
    int error = check_length(length);
    if (!error && !in_bytes && length)
        error = type_scale(displacement, item->extent, &displacement);
    if (!error)
        error = type_marks_add(marks, type_marks_of(item), length, item->extent, displacement);
    return error
               ? error
               : type_layout_error(dt_list_add(list, &item->layout, (size_t)length, displacement));
}

/* The indexed family and struct, which differ in what is given once for all blocks. */
static int create_listed(int combiner, bool large, MPI_Count count, struct integers lengths,
                         struct integers displacements, const MPI_Datatype *old,
                         MPI_Datatype *result)
{
    bool one_type = combiner != MPI_COMBINER_STRUCT;
    bool one_length =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_bytes = combiner != MPI_COMBINER_INDEXED && combiner != MPI_COMBINER_INDEXED_BLOCK;
    size_t blocks = (size_t)count;
    struct type_call call = {
        combiner,
        large,
        {{ARGUMENT_COUNT, INTEGERS(&count), 1},
         {ARGUMENT_COUNT, lengths, one_length ? 1 : blocks},
         {in_bytes ? ARGUMENT_ADDRESS : ARGUMENT_COUNT, displacements, blocks}},
        old,
        one_type ? 1 : blocks};
    struct type *type;
    int error = check_count(count);
    if (!error && one_length)
        error = check_length(integers_get(lengths, 0));
    if (!error)
        error = type_begin(&call, &type);
    if (error)
        return error;
    struct dt_list list = {0};
    struct type_map map = {0};
    for (size_t i = 0; i < blocks && !error; i++)
        error = add_block(&list, &map.marks, type->recipe.types[one_type ? 0 : i],
                          integers_get(lengths, one_length ? 0 : i), integers_get(displacements, i),
                          in_bytes);
    if (error)
        dt_list_discard(&list);
    else
        error = type_layout_error(dt_list_finish(&list, &map.layout));
    return type_finish(type, &map, error, result);
}

int api_type_indexed(MPI_Count count, struct integers array_of_blocklengths,
                     struct integers array_of_displacements, MPI_Datatype oldtype,
                     MPI_Datatype *newtype)
{
    return create_listed(MPI_COMBINER_INDEXED, type_is_large(array_of_blocklengths), count,
                         array_of_blocklengths, array_of_displacements, &oldtype, newtype);
}

int api_type_create_hindexed(MPI_Count count, struct integers array_of_blocklengths,
                             struct integers array_of_displacements, MPI_Datatype oldtype,
                             MPI_Datatype *newtype)
{
    return create_listed(MPI_COMBINER_HINDEXED, type_is_large(array_of_blocklengths), count,
                         array_of_blocklengths, array_of_displacements, &oldtype, newtype);
}

int api_type_create_indexed_block(MPI_Count count, MPI_Count blocklength,
                                  struct integers array_of_displacements, MPI_Datatype oldtype,
                                  MPI_Datatype *newtype)
{
    return create_listed(MPI_COMBINER_INDEXED_BLOCK, type_is_large(array_of_displacements), count,
                         INTEGERS(&blocklength), array_of_displacements, &oldtype, newtype);
}

int api_type_create_hindexed_block(int count, int blocklength,
                                   const MPI_Aint array_of_displacements[], MPI_Datatype oldtype,
                                   MPI_Datatype *newtype)
{
    return create_listed(MPI_COMBINER_HINDEXED_BLOCK, false, count, INTEGERS(&blocklength),
                         INTEGERS(array_of_displacements), &oldtype, newtype);
}

int api_type_create_hindexed_block_c(MPI_Count count, MPI_Count blocklength,
                                     const MPI_Count array_of_displacements[], MPI_Datatype oldtype,
                                     MPI_Datatype *newtype)
{
    return create_listed(MPI_COMBINER_HINDEXED_BLOCK, true, count, INTEGERS(&blocklength),
                         INTEGERS(array_of_displacements), &oldtype, newtype);
}

int api_type_create_struct(MPI_Count count, struct integers array_of_blocklengths,
                           struct integers array_of_displacements,
                           const MPI_Datatype array_of_types[], MPI_Datatype *newtype)
{
    return create_listed(MPI_COMBINER_STRUCT, type_is_large(array_of_blocklengths), count,
                         array_of_blocklengths, array_of_displacements, array_of_types, newtype);
}

static int create_resized(bool large, MPI_Datatype old, MPI_Count lb, MPI_Count extent,
                          MPI_Datatype *result)
{
    struct type_call call = {
        MPI_COMBINER_RESIZED,
        large,
        {{ARGUMENT_ADDRESS, INTEGERS(&lb), 1}, {ARGUMENT_ADDRESS, INTEGERS(&extent), 1}},
        &old,
        1};
    struct type *type;
    int error = type_begin(&call, &type);
    if (error)
        return error;
    struct type_map map = type_map_of(type->recipe.types[0]);
    error = type_map_resize(&map, lb, extent);
    return type_finish(type, &map, error, result);
}

int api_type_create_resized(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
                            MPI_Datatype *newtype)
{
    return create_resized(false, oldtype, lb, extent, newtype);
}

int api_type_create_resized_c(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
                              MPI_Datatype *newtype)
{
    return create_resized(true, oldtype, lb, extent, newtype);
}

int api_type_dup(MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct type_call call = {MPI_COMBINER_DUP, .types = &oldtype, .type_count = 1};
    struct type *type;
    int error = type_begin(&call, &type);
    if (error)
        return error;
    const struct type *original = type->recipe.types[0];
    struct type_map map = type_map_of(original);
    MPI_Datatype handle;
    error = type_finish(type, &map, MPI_SUCCESS, &handle);
    if (error)
        return error;
    type->committed = original->committed;
    error = attribute_copy_all(&original->attributes, oldtype, &type->attributes, handle);
    *newtype = error ? MPI_DATATYPE_NULL : handle;
    if (error)
        type_release(type);
    return error;
}
