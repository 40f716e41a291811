/* A type's size, bounds, name and attributes, and arithmetic on addresses. */
#include "ompi/core/api.h"
#include "ompi/core/name.h"
#include "ompi/type/type.h"

int api_type_size(MPI_Datatype datatype, struct integers size)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (!error)
        integers_set(size, 0, (MPI_Count)type->size);
    return error;
}

int api_type_size_x(MPI_Datatype datatype, MPI_Count *size)
{
    return api_type_size(datatype, INTEGERS(size));
}

int api_type_get_extent(MPI_Datatype datatype, struct integers lb, struct integers extent)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (!error) {
        integers_set(lb, 0, type->lb);
        integers_set(extent, 0, type->extent);
    }
    return error;
}

int api_type_get_extent_x(MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return api_type_get_extent(datatype, INTEGERS(lb), INTEGERS(extent));
}

int api_type_get_true_extent(MPI_Datatype datatype, struct integers true_lb,
                             struct integers true_extent)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (!error) {
        integers_set(true_lb, 0, type->true_lb);
        integers_set(true_extent, 0, type->true_extent);
    }
    return error;
}

int api_type_get_true_extent_x(MPI_Datatype datatype, MPI_Count *true_lb, MPI_Count *true_extent)
{
    return api_type_get_true_extent(datatype, INTEGERS(true_lb), INTEGERS(true_extent));
}

int api_type_set_name(MPI_Datatype datatype, const char *type_name)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (!error)
        name_set(type->name, type_name);
    return error;
}

int api_type_get_name(MPI_Datatype datatype, char *type_name, int *resultlen)
{
    struct type *type = NULL;
    int error = datatype == MPI_DATATYPE_NULL ? MPI_SUCCESS : type_of(datatype, &type);
    if (!error)
        *resultlen = name_get(type_name, type ? type->name : "MPI_DATATYPE_NULL");
    return error;
}

int api_type_create_keyval(MPI_Type_copy_attr_function *type_copy_attr_fn,
                           MPI_Type_delete_attr_function *type_delete_attr_fn, int *type_keyval,
                           void *extra_state)
{
    struct attribute_callbacks callbacks = {.copy_type = type_copy_attr_fn,
                                            .delete_type = type_delete_attr_fn,
                                            .extra_state = extra_state};
    return attribute_create_key(ATTRIBUTE_TYPE, callbacks, type_keyval);
}

int api_type_free_keyval(int *type_keyval)
{
    return attribute_free_key(ATTRIBUTE_TYPE, type_keyval);
}

int api_type_set_attr(MPI_Datatype datatype, int type_keyval, void *attribute_val)
{
    struct type *type;
    int error = type_of(datatype, &type);
    return error ? error
                 : attribute_set(&type->attributes, ATTRIBUTE_TYPE, datatype, type_keyval,
                                 attribute_val);
}

int api_type_get_attr(MPI_Datatype datatype, int type_keyval, void *attribute_val, int *flag)
{
    struct type *type;
    int error = type_of(datatype, &type);
    return error
               ? error
               : attribute_get(&type->attributes, ATTRIBUTE_TYPE, type_keyval, attribute_val, flag);
}

int api_type_delete_attr(MPI_Datatype datatype, int type_keyval)
{
    struct type *type;
    int error = type_of(datatype, &type);
    return error ? error
                 : attribute_delete(&type->attributes, ATTRIBUTE_TYPE, datatype, type_keyval);
}

int api_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

MPI_Aint api_aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

MPI_Aint api_aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
