/* A type's size, bounds, name and attributes, and arithmetic on addresses. */
#include "ompi/api/api.h"
#include "ompi/type/type.h"

#include <pthread.h>

static pthread_mutex_t names_mutex = PTHREAD_MUTEX_INITIALIZER;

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

int api_type_get_true_extent(MPI_Datatype datatype, struct integers lb, struct integers extent)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (!error) {
        integers_set(lb, 0, type->true_lb);
        integers_set(extent, 0, type->true_extent);
    }
    return error;
}

int api_type_get_true_extent_x(MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return api_type_get_true_extent(datatype, INTEGERS(lb), INTEGERS(extent));
}

int api_type_set_name(MPI_Datatype datatype, const char *name)
{
    struct type *type;
    int error = type_of(datatype, &type);
    if (error)
        return error;
    size_t length = strnlen(name, sizeof type->name - 1);
    while (length && name[length - 1] == ' ')
        length--;
    pthread_mutex_lock(&names_mutex);
    memcpy(type->name, name, length);
    type->name[length] = '\0';
    pthread_mutex_unlock(&names_mutex);
    return MPI_SUCCESS;
}

int api_type_get_name(MPI_Datatype datatype, char *name, int *length)
{
    struct type *type = NULL;
    int error = datatype == MPI_DATATYPE_NULL ? MPI_SUCCESS : type_of(datatype, &type);
    if (error)
        return error;
    pthread_mutex_lock(&names_mutex);
    *length = (int)(stpcpy(name, type ? type->name : "MPI_DATATYPE_NULL") - name);
    pthread_mutex_unlock(&names_mutex);
    return MPI_SUCCESS;
}

int api_type_create_keyval(MPI_Type_copy_attr_function *copy, MPI_Type_delete_attr_function *delete,
                           int *keyval, void *extra_state)
{
    struct attribute_callbacks callbacks = {
        .copy_type = copy, .delete_type = delete, .extra_state = extra_state};
    return attribute_create_key(ATTRIBUTE_TYPE, callbacks, keyval);
}

int api_type_free_keyval(int *keyval)
{
    return attribute_free_key(ATTRIBUTE_TYPE, keyval);
}

int api_type_set_attr(MPI_Datatype datatype, int keyval, void *value)
{
    struct type *type;
    int error = type_of(datatype, &type);
    return error ? error
                 : attribute_set(&type->attributes, ATTRIBUTE_TYPE, datatype, keyval, value);
}

int api_type_get_attr(MPI_Datatype datatype, int keyval, void *value, int *flag)
{
    struct type *type;
    int error = type_of(datatype, &type);
    return error ? error : attribute_get(&type->attributes, ATTRIBUTE_TYPE, keyval, value, flag);
}

int api_type_delete_attr(MPI_Datatype datatype, int keyval)
{
    struct type *type;
    int error = type_of(datatype, &type);
    return error ? error : attribute_delete(&type->attributes, ATTRIBUTE_TYPE, datatype, keyval);
}

int api_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

MPI_Aint api_aint_add(MPI_Aint base, MPI_Aint displacement)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)displacement);
}

MPI_Aint api_aint_diff(MPI_Aint address, MPI_Aint base)
{
    return (MPI_Aint)((uintptr_t)address - (uintptr_t)base);
}
