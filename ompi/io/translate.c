/* A type's layout in a file of another representation. Its constructors are called again, on
 * blocks of bytes in place of the predefined types. So distances that were given in items scale,
 * and those given in bytes stay, as the standard asks. */
#include "ompi/core/api.h"
#include "ompi/io/datarep.h"

#include <stdlib.h>

static int rebuild_array(const struct type_recipe *recipe, MPI_Datatype item, MPI_Datatype *result)
{
    const int *head = recipe->integers, order = head[recipe->integer_count - 1];
    bool large = recipe->large_count, distributed = recipe->combiner == MPI_COMBINER_DARRAY;
    ptrdiff_t dimensions = head[distributed ? 2 : 0];
    struct integers sizes[3];
    for (ptrdiff_t i = 0; i < (distributed ? 1 : 3); i++)
        sizes[i] = large ? INTEGERS(recipe->larges + i * dimensions)
                         : INTEGERS(head + (distributed ? 3 : 1) + i * dimensions);
    if (!distributed)
        return api_type_create_subarray(head[0], sizes[0], sizes[1], sizes[2], order, item, result);
    const int *rest = head + 3 + (large ? 0 : dimensions);
    return api_type_create_darray(head[0], head[1], head[2], sizes[0], rest, rest + dimensions,
                                  rest + 2 * dimensions, order, item, result);
}

/* `n` holds the constructor's numeric arguments, in order. */
static int rebuild(const struct type_recipe *recipe, const MPI_Count *n, const MPI_Datatype *items,
                   MPI_Datatype *result)
{
    switch (recipe->combiner) {
    case MPI_COMBINER_DUP:
        return api_type_dup(*items, result);
    case MPI_COMBINER_CONTIGUOUS:
        return api_type_contiguous_c(n[0], *items, result);
    case MPI_COMBINER_VECTOR:
        return api_type_vector_c(n[0], n[1], n[2], *items, result);
    case MPI_COMBINER_HVECTOR:
        return api_type_create_hvector_c(n[0], n[1], n[2], *items, result);
    case MPI_COMBINER_INDEXED:
        return api_type_indexed(n[0], INTEGERS(n + 1), INTEGERS(n + 1 + n[0]), *items, result);
    case MPI_COMBINER_HINDEXED:
        return api_type_create_hindexed(n[0], INTEGERS(n + 1), INTEGERS(n + 1 + n[0]), *items,
                                        result);
    case MPI_COMBINER_INDEXED_BLOCK:
        return api_type_create_indexed_block(n[0], n[1], INTEGERS(n + 2), *items, result);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return api_type_create_hindexed_block_c(n[0], n[1], n + 2, *items, result);
    case MPI_COMBINER_STRUCT:
        return api_type_create_struct(n[0], INTEGERS(n + 1), INTEGERS(n + 1 + n[0]), items, result);
    case MPI_COMBINER_RESIZED:
        return api_type_create_resized_c(*items, n[0], n[1], result);
    default:
        return rebuild_array(recipe, *items, result);
    }
}

static int translate(const struct datarep *datarep, const struct type *type, MPI_Datatype *result)
{
    if (type->permanent) {
        size_t size;
        int error = datarep_size(datarep, type, &size);
        return error ? error : api_type_contiguous_c((MPI_Count)size, MPI_BYTE, result);
    }
    const struct type_recipe *recipe = &type->recipe;
    MPI_Count *numbers = calloc(
        recipe->integer_count + recipe->address_count + recipe->large_count + 1, sizeof *numbers);
    MPI_Datatype *items = calloc(recipe->type_count + 1, sizeof(MPI_Datatype));
    int error = numbers && items ? MPI_SUCCESS : error_no_memory();
    size_t made = 0;
    while (!error && made < recipe->type_count &&
           !(error = translate(datarep, recipe->types[made], &items[made])))
        made++;
    if (!error) {
        MPI_Count *next = numbers;
        for (size_t i = 0; i < recipe->integer_count; i++)
            *next++ = recipe->integers[i];
        for (size_t i = 0; i < recipe->address_count; i++)
            *next++ = recipe->addresses[i];
        copy_bytes(next, recipe->larges, recipe->large_count * sizeof *next);
        error = rebuild(recipe, numbers, items, result);
    }
    while (made)
        api_type_free(&items[--made]);
    free(items);
    free(numbers);
    return error;
}

int datarep_layout(const struct datarep *datarep, const struct type *type, struct dt_layout *layout)
{
    MPI_Datatype translated = MPI_DATATYPE_NULL;
    if (datarep->kind != DATAREP_NATIVE) {
        struct type *in_file;
        int error = translate(datarep, type, &translated);
        if (error || (error = type_of(translated, &in_file)))
            return error;
        type = in_file;
    }
    *layout = type->layout;
    dt_layout_retain(layout);
    return translated == MPI_DATATYPE_NULL ? MPI_SUCCESS : api_type_free(&translated);
}
