/* What the constructors share: type maps, with the standard's rules for their bounds, and the step
 * from a type map to a type. Private to ompi/type/. */
#ifndef TERN_OMPI_TYPE_BUILD_H
#define TERN_OMPI_TYPE_BUILD_H

#include "ompi/core/integers.h"
#include "ompi/type/type.h"

/* The outermost of the bound markers that resizing has put in a type map, if there are any. */
struct type_marks {
    bool present;
    ptrdiff_t lb, ub;
};

/* A map holds a reference to its layout, also after a call on it has failed. */
struct type_map {
    struct dt_layout layout;
    struct type_marks marks;
};

struct type_map type_map_of(const struct type *type);

/* Turns the map into `count` copies of itself, `stride` bytes apart. */
int type_map_repeat(struct type_map *map, MPI_Count count, MPI_Count stride);

/* Replaces the map's markers. */
int type_map_resize(struct type_map *map, MPI_Count lb, MPI_Count extent);

/* Widens `marks` by those of `count` copies of `item`, `stride` apart from `displacement` on. */
int type_marks_add(struct type_marks *marks, struct type_marks item, MPI_Count count,
                   MPI_Count stride, MPI_Count displacement);

static inline struct type_marks type_marks_of(const struct type *type)
{
    return (struct type_marks){type->marked, type->lb, type->lb + type->extent};
}

/* A distance in items, as bytes. */
int type_scale(MPI_Count items, MPI_Count extent, MPI_Count *bytes);

static inline int type_layout_error(enum tern_status status)
{
    return status == TERN_OK         ? MPI_SUCCESS
           : status == TERN_OVERFLOW ? MPI_ERR_VALUE_TOO_LARGE
                                     : MPI_ERR_NO_MEM;
}

/* The array in which MPI_Type_get_contents reports an argument. After a constructor's _c form, the
 * last two kinds are among the large counts. */
enum type_argument_kind { ARGUMENT_INTEGER, ARGUMENT_COUNT, ARGUMENT_ADDRESS };

struct type_argument {
    enum type_argument_kind kind;
    struct integers values;
    size_t count;
};

/* A constructor's call, with its numeric arguments in order. */
struct type_call {
    int combiner;
    bool large;
    struct type_argument arguments[8];
    const MPI_Datatype *types;
    size_t type_count;
};

/* Whether an array of counts came through a _c form. */
static inline bool type_is_large(struct integers counts)
{
    return counts.width != sizeof(int);
}

/* Checks the call's arrays and types, and stores a copy of it. */
int type_recipe_init(struct type_recipe *recipe, const struct type_call *call);
void type_recipe_clear(struct type_recipe *recipe);

/* A constructor begins a type, which has only its recipe, and must then finish it. */
int type_begin(const struct type_call *call, struct type **result);

/* Takes over the map. If `error` is one, or another comes up, frees the type and returns that. */
int type_finish(struct type *type, struct type_map *map, int error, MPI_Datatype *handle);

/* A zeroed type, or null. */
struct type *type_allocate(void);

/* For type_close: these free the memory of freed types, and MPI_Type_create_f90_real's types. */
void type_close_spares(void);
void type_close_fortran(void);

#endif
