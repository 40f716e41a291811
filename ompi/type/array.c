/* Subarrays and distributed arrays. Both take a selection along each dimension in turn. */
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <inttypes.h>

/* From `start` on, `blocks` runs of `length` items, `period` apart, and a last run of `rest`. */
struct selection {
    MPI_Count start, blocks, length, period, rest;
};

static enum tern_status select_items(const struct dt_layout *item, struct selection selection,
                                     struct dt_layout *result)
{
    struct dt_list list = {0};
    struct dt_layout run;
    enum tern_status status =
        dt_layout_repeat(item, selection.blocks ? (size_t)selection.length : 0, &run);
    if (status != TERN_OK)
        return status;
    run.extent = selection.blocks > 1 ? selection.period * item->extent : 0;
    status = dt_list_add(&list, &run, (size_t)selection.blocks, selection.start * item->extent);
    dt_layout_release(&run);
    if (status == TERN_OK && selection.rest)
        status =
            dt_list_add(&list, item, (size_t)selection.rest,
                        (selection.start + selection.blocks * selection.period) * item->extent);
    if (status == TERN_OK)
        return dt_list_finish(&list, result);
    dt_list_discard(&list);
    return status;
}

/* Turns the map into a selection from `size` copies of itself, with the bounds of them all. The
 * selection lies within them, so its offsets cannot overflow if their extent doesn't. */
static int add_dimension(struct type_map *map, MPI_Count size, struct selection selection)
{
    MPI_Count extent;
    struct dt_layout selected;
    int error = type_scale(size, map->layout.extent, &extent);
    if (!error)
        error = type_layout_error(select_items(&map->layout, selection, &selected));
    if (error)
        return error;
    dt_layout_release(&map->layout);
    map->layout = selected;
    map->layout.extent = extent;
    return type_map_resize(map, 0, extent);
}

static int check_shape(int ndims, int order)
{
    if (ndims < 1)
        return error_fail(MPI_ERR_ARG, "an array needs at least one dimension, not %d", ndims);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return error_fail(MPI_ERR_ARG, "order %d is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN",
                          order);
    return MPI_SUCCESS;
}

int api_type_create_subarray(int ndims, struct integers array_of_sizes,
                             struct integers array_of_subsizes, struct integers array_of_starts,
                             int order, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    size_t dimensions = (size_t)ndims;
    struct type_call call = {MPI_COMBINER_SUBARRAY,
                             type_is_large(array_of_sizes),
                             {{ARGUMENT_INTEGER, INTEGERS(&ndims), 1},
                              {ARGUMENT_COUNT, array_of_sizes, dimensions},
                              {ARGUMENT_COUNT, array_of_subsizes, dimensions},
                              {ARGUMENT_COUNT, array_of_starts, dimensions},
                              {ARGUMENT_INTEGER, INTEGERS(&order), 1}},
                             &oldtype,
                             1};
    struct type *type;
    int error = check_shape(ndims, order);
    if (!error)
        error = type_begin(&call, &type);
    if (error)
        return error;
    struct type_map map = type_map_of(type->recipe.types[0]);
    for (size_t step = 0; step < dimensions && !error; step++) {
        size_t i = order == MPI_ORDER_C ? dimensions - 1 - step : step;
        MPI_Count size = integers_get(array_of_sizes, i);
        struct selection part = {integers_get(array_of_starts, i),
                                 .rest = integers_get(array_of_subsizes, i)};
        if (part.rest < 0 || part.rest > size || part.start < 0 || part.start > size - part.rest)
            error = error_fail(MPI_ERR_ARG,
                               "dimension %zu has %" PRId64 " items, so %" PRId64
                               " of them cannot start at %" PRId64,
                               i, size, part.rest, part.start);
        else
            error = add_dimension(&map, size, part);
    }
    return type_finish(type, &map, error, newtype);
}

/* The share of one of `processes` along a dimension. Every distribution is a cyclic one. */
static int distribute(size_t dimension, MPI_Count size, int distribution, int argument,
                      int processes, int coordinate, struct selection *share)
{
    if (size < 1)
        return error_fail(MPI_ERR_ARG, "dimension %zu has %" PRId64 " items", dimension, size);
    MPI_Count even = (size - 1) / processes + 1, length = argument;
    if (distribution == MPI_DISTRIBUTE_NONE)
        length = size;
    else if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC)
        return error_fail(MPI_ERR_ARG, "dimension %zu has the unknown distribution %d", dimension,
                          distribution);
    else if (argument == MPI_DISTRIBUTE_DFLT_DARG)
        length = distribution == MPI_DISTRIBUTE_BLOCK ? even : 1;
    if (length < (distribution == MPI_DISTRIBUTE_BLOCK ? even : 1))
        return error_fail(MPI_ERR_ARG,
                          "blocks of %d items on %d processes don't cover the %" PRId64
                          " of dimension %zu",
                          argument, processes, size, dimension);
    MPI_Count whole = size / length;
    *share = (struct selection){.blocks = whole / processes + (coordinate < whole % processes),
                                .length = length,
                                .rest = coordinate == whole % processes ? size % length : 0};
    if (share->blocks || share->rest)
        share->start = coordinate * length;
    if (share->blocks + (share->rest > 0) > 1)
        share->period = processes * length;
    return MPI_SUCCESS;
}

static int check_grid(int size, int rank, size_t dimensions, const int processes[])
{
    MPI_Count product = 1;
    for (size_t i = 0; i < dimensions && product > 0 && product <= size; i++)
        product *= processes[i];
    if (product != size || size < 1)
        return error_fail(MPI_ERR_ARG, "the process grid does not have %d processes", size);
    if (rank < 0 || rank >= size)
        return error_fail(MPI_ERR_RANK, "rank %d is outside a grid of %d processes", rank, size);
    return MPI_SUCCESS;
}

int api_type_create_darray(int size, int rank, int ndims, struct integers array_of_gsizes,
                           const int array_of_distribs[], const int array_of_dargs[],
                           const int array_of_psizes[], int order, MPI_Datatype oldtype,
                           MPI_Datatype *newtype)
{
    size_t dimensions = (size_t)ndims;
    const int head[] = {size, rank, ndims};
    struct type_call call = {MPI_COMBINER_DARRAY,
                             type_is_large(array_of_gsizes),
                             {{ARGUMENT_INTEGER, INTEGERS(head), LENGTH_OF(head)},
                              {ARGUMENT_COUNT, array_of_gsizes, dimensions},
                              {ARGUMENT_INTEGER, INTEGERS(array_of_distribs), dimensions},
                              {ARGUMENT_INTEGER, INTEGERS(array_of_dargs), dimensions},
                              {ARGUMENT_INTEGER, INTEGERS(array_of_psizes), dimensions},
                              {ARGUMENT_INTEGER, INTEGERS(&order), 1}},
                             &oldtype,
                             1};
    struct type *type;
    int error = check_shape(ndims, order);
    if (!error)
        error = type_begin(&call, &type);
    if (error)
        return error;
    struct type_map map = type_map_of(type->recipe.types[0]);
    error = check_grid(size, rank, dimensions, array_of_psizes);
    int passed = 1; /* processes in the dimensions so far; the grid is row-major in either order */
    for (size_t step = 0; step < dimensions && !error; step++) {
        size_t i = order == MPI_ORDER_C ? dimensions - 1 - step : step;
        int later = order == MPI_ORDER_C ? passed : size / passed / array_of_psizes[i];
        passed *= array_of_psizes[i];
        struct selection share;
        error =
            distribute(i, integers_get(array_of_gsizes, i), array_of_distribs[i], array_of_dargs[i],
                       array_of_psizes[i], rank / later % array_of_psizes[i], &share);
        if (!error)
            error = add_dimension(&map, integers_get(array_of_gsizes, i), share);
    }
    return type_finish(type, &map, error, newtype);
}
