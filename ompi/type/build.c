#include "ompi/type/build.h"

#include <inttypes.h>

struct type_map type_map_of(const struct type *type)
{
    dt_layout_retain(&type->layout);
    return (struct type_map){type->layout, type_marks_of(type)};
}

int type_scale(MPI_Count items, MPI_Count extent, MPI_Count *bytes)
{
    if (__builtin_mul_overflow(items, extent, bytes))
        return error_fail(MPI_ERR_VALUE_TOO_LARGE,
                          "%" PRId64 " times an extent of %" PRId64 " bytes overflows", items,
                          extent);
    return MPI_SUCCESS;
}

static int fail_bounds(void)
{
    return error_fail(MPI_ERR_VALUE_TOO_LARGE, "the new datatype's bounds overflow MPI_Aint");
}

int type_marks_add(struct type_marks *marks, struct type_marks item, MPI_Count count,
                   MPI_Count stride, MPI_Count displacement)
{
    if (!item.present || !count)
        return MPI_SUCCESS;
    ptrdiff_t reach, last, lb, ub;
    if (__builtin_mul_overflow(count - 1, stride, &reach) ||
        __builtin_add_overflow(displacement, reach, &last) ||
        __builtin_add_overflow(item.lb, reach < 0 ? last : displacement, &lb) ||
        __builtin_add_overflow(item.ub, reach < 0 ? displacement : last, &ub))
        return fail_bounds();
    marks->lb = marks->present && marks->lb < lb ? marks->lb : lb;
    marks->ub = marks->present && marks->ub > ub ? marks->ub : ub;
    marks->present = true;
    return MPI_SUCCESS;
}

int type_map_repeat(struct type_map *map, MPI_Count count, MPI_Count stride)
{
    struct type_map item = *map;
    *map = (struct type_map){0};
    item.layout.extent = stride;
    int error = type_marks_add(&map->marks, item.marks, count, stride, 0);
    if (!error)
        error = type_layout_error(dt_layout_repeat(&item.layout, (size_t)count, &map->layout));
    dt_layout_release(&item.layout);
    return error;
}

int type_map_resize(struct type_map *map, MPI_Count lb, MPI_Count extent)
{
    map->marks = (struct type_marks){.present = true, .lb = lb};
    return __builtin_add_overflow(lb, extent, &map->marks.ub) ? fail_bounds() : MPI_SUCCESS;
}

size_t type_part_count(const struct type *type)
{
    if (type->recipe.combiner == MPI_COMBINER_NAMED)
        return type->element.kind == TYPE_PAIR ? 2 : 0;
    return type->permanent ? 1 : type->recipe.type_count;
}

struct type_part type_part(const struct type *type, size_t index)
{
    const struct type_recipe *recipe = &type->recipe;
    if (recipe->combiner == MPI_COMBINER_NAMED)
        return (struct type_part){type_named(index ? type->element.index : type->element.value), 1};
    if (type->permanent)
        return (struct type_part){type_named(type->basic), 1};
    const struct type *part = recipe->types[index];
    if (!part->size)
        return (struct type_part){part, 0};
    if (recipe->combiner != MPI_COMBINER_STRUCT)
        return (struct type_part){part, type->size / part->size};
    return (struct type_part){part, (size_t)(recipe->large_count ? recipe->larges[1 + index]
                                                                 : recipe->integers[1 + index])};
}

/* None of these sums exceeds the type's size, so none overflows. */
static void sum_parts(struct type *type)
{
    const struct type *model = type->recipe.type_count ? type->recipe.types[0] : NULL;
    bool mixed = false;
    type->alignment = 1;
    for (size_t i = 0; i < type_part_count(type); i++) {
        struct type_part part = type_part(type, i);
        if (!part.count)
            continue;
        mixed |= model && type->elements && part.type->basic != model->basic;
        model = part.type;
        type->alignment = size_max(type->alignment, part.type->alignment);
        type->elements += part.count * part.type->elements;
        type->external_size += part.count * part.type->external_size;
    }
    type->basic = model && !mixed ? model->basic : MPI_DATATYPE_NULL;
    if (model && !mixed)
        type->element = model->element;
}

/* Without markers, the bounds are the data's, with padding for the strictest alignment. */
static int set_bounds(struct type *type, struct type_marks marks)
{
    type->true_lb = type->layout.offset;
    type->true_extent = (ptrdiff_t)type->layout.span;
    type->marked = marks.present;
    if (!marks.present) {
        marks.lb = type->true_lb;
        if (__builtin_add_overflow(marks.lb, size_round_up(type->layout.span, type->alignment),
                                   &marks.ub))
            return fail_bounds();
    }
    type->lb = marks.lb;
    if (__builtin_sub_overflow(marks.ub, marks.lb, &type->extent))
        return fail_bounds();
    type->layout.extent = type->extent;
    return MPI_SUCCESS;
}

int type_begin(const struct type_call *call, struct type **result)
{
    struct type *type = *result = type_allocate();
    if (!type)
        return error_no_memory();
    /* The arguments are checked before the object becomes valid, as a stale handle among them may
     * point to this reused memory. */
    int error = type_recipe_init(&type->recipe, call);
    object_init(&type->object, OBJECT_TYPE);
    atomic_init(&type->handles, 1);
    type->handle = (MPI_Datatype)type;
    for (size_t i = 0; i < type->recipe.type_count; i++)
        if (type->recipe.types[i]->depth >= type->depth)
            type->depth = type->recipe.types[i]->depth + 1;
    if (!error && type->depth > TYPE_DEPTH_MAX)
        error = error_fail(MPI_ERR_TYPE, "datatypes can be nested at most %d deep", TYPE_DEPTH_MAX);
    if (error)
        type_release(type);
    return error;
}

int type_finish(struct type *type, struct type_map *map, int error, MPI_Datatype *handle)
{
    type->layout = map->layout;
    type->size = map->layout.size;
    if (!error) {
        sum_parts(type);
        error = set_bounds(type, map->marks);
    }
    if (error)
        type_release(type);
    else
        *handle = type->handle;
    return error;
}
