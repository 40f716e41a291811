/* Finding Fortran's numeric types by size, or by precision and range. */
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <float.h>
#include <pthread.h>
#include <stdlib.h>

static const struct {
    int range;
    MPI_Datatype integer;
} integer_kinds[] = {{2, MPI_INTEGER1},
                     {4, MPI_INTEGER2},
                     {9, MPI_INTEGER4},
                     {18, MPI_INTEGER8},
                     {38, MPI_INTEGER16}};

static const struct {
    int precision, range;
    MPI_Datatype real, complex;
} real_kinds[] = {
    {6, 37, MPI_REAL4, MPI_COMPLEX8},
    {15, 307, MPI_REAL8, MPI_COMPLEX16},
#if LDBL_MANT_DIG == 64
    {18, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
#endif
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
};

/* These types are predefined: one request always gets one handle, which is never freed. */
struct unnamed {
    struct unnamed *next;
    int precision, range;
    struct type type;
};

static struct unnamed *unnamed_types;
static pthread_mutex_t unnamed_mutex = PTHREAD_MUTEX_INITIALIZER;

static int find_or_add(int combiner, int precision, int range, MPI_Datatype model,
                       MPI_Datatype *result)
{
    struct unnamed *entry = unnamed_types;
    while (entry && (entry->type.recipe.combiner != combiner || entry->precision != precision ||
                     entry->range != range))
        entry = entry->next;
    if (!entry) {
        entry = malloc(sizeof *entry);
        if (!entry)
            return error_no_memory();
        const struct type *like = type_named(model);
        *entry = (struct unnamed){unnamed_types, precision, range,
                                  .type = {.size = like->size,
                                           .extent = like->extent,
                                           .true_extent = like->true_extent,
                                           .handle = (MPI_Datatype)&entry->type,
                                           .basic = model,
                                           .element = like->element,
                                           .layout = like->layout,
                                           .committed = true,
                                           .permanent = true,
                                           .alignment = like->alignment,
                                           .elements = 1,
                                           .external_size = like->external_size}};
        object_init(&entry->type.object, OBJECT_TYPE);
        object_tally(OBJECT_TYPE, -1); /* the program cannot free it */
        struct type_call call = {combiner, .arguments = {{ARGUMENT_INTEGER, INTEGERS(&precision),
                                                          combiner != MPI_COMBINER_F90_INTEGER},
                                                         {ARGUMENT_INTEGER, INTEGERS(&range), 1}}};
        int error = type_recipe_init(&entry->type.recipe, &call);
        if (error) {
            free(entry);
            return error;
        }
        unnamed_types = entry;
    }
    *result = entry->type.handle;
    return MPI_SUCCESS;
}

static int create_unnamed(int combiner, int precision, int range, MPI_Datatype model,
                          MPI_Datatype *result)
{
    pthread_mutex_lock(&unnamed_mutex);
    int error = find_or_add(combiner, precision, range, model, result);
    pthread_mutex_unlock(&unnamed_mutex);
    return error;
}

void type_close_fortran(void)
{
    while (unnamed_types) {
        struct unnamed *entry = unnamed_types;
        unnamed_types = entry->next;
        attribute_discard_all(&entry->type.attributes);
        type_recipe_clear(&entry->type.recipe);
        object_end(&entry->type.object);
        free(entry);
    }
}

int api_type_create_f90_integer(int r, MPI_Datatype *newtype)
{
    for (size_t i = 0; i < LENGTH_OF(integer_kinds); i++)
        if (r <= integer_kinds[i].range)
            return create_unnamed(MPI_COMBINER_F90_INTEGER, 0, r, integer_kinds[i].integer,
                                  newtype);
    return error_fail(MPI_ERR_ARG, "no Fortran integer has %d digits", r);
}

/* MPI_UNDEFINED is negative, so every kind satisfies it. */
static int create_floating(int combiner, int precision, int range, MPI_Datatype *result)
{
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return error_fail(MPI_ERR_ARG, "the precision and the range are both MPI_UNDEFINED");
    for (size_t i = 0; i < LENGTH_OF(real_kinds); i++)
        if (precision <= real_kinds[i].precision && range <= real_kinds[i].range)
            return create_unnamed(combiner, precision, range,
                                  combiner == MPI_COMBINER_F90_REAL ? real_kinds[i].real
                                                                    : real_kinds[i].complex,
                                  result);
    return error_fail(MPI_ERR_ARG, "no Fortran real has a precision of %d and a range of %d",
                      precision, range);
}

int api_type_create_f90_real(int p, int r, MPI_Datatype *newtype)
{
    return create_floating(MPI_COMBINER_F90_REAL, p, r, newtype);
}

int api_type_create_f90_complex(int p, int r, MPI_Datatype *newtype)
{
    return create_floating(MPI_COMBINER_F90_COMPLEX, p, r, newtype);
}

int api_type_match_size(int typeclass, int size, MPI_Datatype *datatype)
{
    static const struct {
        int typeclass;
        MPI_Datatype types[6];
    } classes[] = {
        {MPI_TYPECLASS_INTEGER,
         {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPI_TYPECLASS_REAL, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
    };
    for (size_t i = 0; i < LENGTH_OF(classes); i++) {
        for (const MPI_Datatype *type = classes[i].types; *type; type++) {
            if (classes[i].typeclass == typeclass && type_named(*type)->extent == size) {
                *datatype = *type;
                return MPI_SUCCESS;
            }
        }
    }
    return error_fail(MPI_ERR_ARG, "type class %d has no datatype of %d bytes", typeclass, size);
}
