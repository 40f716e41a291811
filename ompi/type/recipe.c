/* Remembers the call that made a type, and reports it as envelope and contents. */
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <inttypes.h>
#include <stdlib.h>

/* Appends an argument's values or, while the arrays are yet to be made, only counts them. */
static void record(struct type_recipe *recipe, bool large, const struct type_argument *argument)
{
    size_t *count = &recipe->integer_count;
    struct integers array = INTEGERS(recipe->integers);
    if (large && argument->kind != ARGUMENT_INTEGER) {
        count = &recipe->large_count;
        array = INTEGERS(recipe->larges);
    } else if (argument->kind == ARGUMENT_ADDRESS) {
        count = &recipe->address_count;
        array = INTEGERS(recipe->addresses);
    }
    for (size_t i = 0; array.data && i < argument->count; i++)
        integers_set(array, *count + i, integers_get(argument->values, i));
    if (__builtin_add_overflow(*count, argument->count, count))
        *count = SIZE_MAX;
}

static int fail_null_array(size_t count)
{
    return error_fail(MPI_ERR_ARG, "an array that should have %zu entries is null", count);
}

static void *array_new(size_t count, size_t size, bool *failed)
{
    void *array = count ? calloc(count, size) : NULL;
    *failed |= count && !array;
    return array;
}

int type_recipe_init(struct type_recipe *recipe, const struct type_call *call)
{
    struct type_recipe needed = {0};
    if (call->type_count && !call->types)
        return fail_null_array(call->type_count);
    for (size_t i = 0; i < LENGTH_OF(call->arguments); i++) {
        if (call->arguments[i].count && !call->arguments[i].values.data)
            return fail_null_array(call->arguments[i].count);
        record(&needed, call->large, &call->arguments[i]);
    }
    bool failed = false;
    recipe->combiner = call->combiner;
    recipe->integers = array_new(needed.integer_count, sizeof(int), &failed);
    recipe->addresses = array_new(needed.address_count, sizeof(MPI_Aint), &failed);
    recipe->larges = array_new(needed.large_count, sizeof(MPI_Count), &failed);
    recipe->types = array_new(call->type_count, sizeof(struct type *), &failed);
    if (failed)
        return error_no_memory();
    for (size_t i = 0; i < LENGTH_OF(call->arguments); i++)
        record(recipe, call->large, &call->arguments[i]);
    for (; recipe->type_count < call->type_count; recipe->type_count++) {
        int error = type_of(call->types[recipe->type_count], &recipe->types[recipe->type_count]);
        if (error)
            return error;
        type_retain(recipe->types[recipe->type_count]);
    }
    return MPI_SUCCESS;
}

void type_recipe_clear(struct type_recipe *recipe)
{
    for (size_t i = 0; i < recipe->type_count; i++)
        type_release(recipe->types[i]);
    free(recipe->integers);
    free(recipe->addresses);
    free(recipe->larges);
    free(recipe->types);
}

/* For the calls without an array of large counts. */
static int small_recipe_of(MPI_Datatype handle, const struct type_recipe **recipe)
{
    struct type *type;
    int error = type_of(handle, &type);
    if (error)
        return error;
    *recipe = &type->recipe;
    if (type->recipe.large_count || type->recipe.integer_count > INT_MAX)
        return error_fail(MPI_ERR_TYPE, "the datatype was made with large counts, which only the "
                                        "_c form of this call can report");
    return MPI_SUCCESS;
}

int api_type_get_envelope(MPI_Datatype datatype, int *num_integers, int *num_addresses,
                          int *num_datatypes, int *combiner)
{
    const struct type_recipe *recipe;
    int error = small_recipe_of(datatype, &recipe);
    if (error)
        return error;
    *num_integers = (int)recipe->integer_count;
    *num_addresses = (int)recipe->address_count;
    *num_datatypes = (int)recipe->type_count;
    *combiner = recipe->combiner;
    return MPI_SUCCESS;
}

int api_type_get_envelope_c(MPI_Datatype datatype, MPI_Count *num_integers,
                            MPI_Count *num_addresses, MPI_Count *num_large_counts,
                            MPI_Count *num_datatypes, int *combiner)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (error)
        return error;
    *num_integers = (MPI_Count)type->recipe.integer_count;
    *num_addresses = (MPI_Count)type->recipe.address_count;
    *num_large_counts = (MPI_Count)type->recipe.large_count;
    *num_datatypes = (MPI_Count)type->recipe.type_count;
    *combiner = type->recipe.combiner;
    return MPI_SUCCESS;
}

static bool lacks_room(const char *what, const void *array, MPI_Count room, size_t count)
{
    if (!count || (array && room >= (MPI_Count)count))
        return false;
    status_describe("the datatype's contents have %zu %s, but there is room for %" PRId64, count,
                    what, array ? room : 0);
    return true;
}

int api_type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                            MPI_Count max_large_counts, MPI_Count max_datatypes,
                            int array_of_integers[], MPI_Aint array_of_addresses[],
                            MPI_Count array_of_large_counts[], MPI_Datatype array_of_datatypes[])
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (error)
        return error;
    const struct type_recipe *recipe = &type->recipe;
    if (recipe->combiner == MPI_COMBINER_NAMED)
        return error_fail(MPI_ERR_TYPE, "a named predefined datatype has no contents");
    if (lacks_room("integers", array_of_integers, max_integers, recipe->integer_count) ||
        lacks_room("addresses", array_of_addresses, max_addresses, recipe->address_count) ||
        lacks_room("large counts", array_of_large_counts, max_large_counts, recipe->large_count) ||
        lacks_room("datatypes", array_of_datatypes, max_datatypes, recipe->type_count))
        return MPI_ERR_ARG;
    copy_bytes(array_of_integers, recipe->integers,
               recipe->integer_count * sizeof *array_of_integers);
    copy_bytes(array_of_addresses, recipe->addresses,
               recipe->address_count * sizeof *array_of_addresses);
    copy_bytes(array_of_large_counts, recipe->larges,
               recipe->large_count * sizeof *array_of_large_counts);
    for (size_t i = 0; i < recipe->type_count; i++) {
        struct type *part = recipe->types[i];
        if (!part->permanent)
            atomic_fetch_add(&part->handles, 1);
        type_retain(part);
        array_of_datatypes[i] = part->handle;
    }
    return MPI_SUCCESS;
}

int api_type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses,
                          int max_datatypes, int array_of_integers[], MPI_Aint array_of_addresses[],
                          MPI_Datatype array_of_datatypes[])
{
    const struct type_recipe *recipe;
    int error = small_recipe_of(datatype, &recipe);
    return error ? error
                 : api_type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes,
                                           array_of_integers, array_of_addresses, NULL,
                                           array_of_datatypes);
}
