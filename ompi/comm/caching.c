/* Attributes on communicators, under their present names and those of MPI 1. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/core/argument.h"
#include "ompi/core/error_code.h"

static int tag_limit = INT_MAX, io_rank = MPI_ANY_SOURCE, host_rank = MPI_PROC_NULL;
static int clock_is_global, application, universe;

void comm_open_attributes(void)
{
    const struct job *job = runtime.job;
    clock_is_global = job->exchange.local_count == job->exchange.size;
    application = job->application;
    universe = job->universe;
    if (universe >= 0 && universe < comm_world.size)
        universe = comm_world.size;
}

int comm_delete_predefined_attributes(void)
{
    int error = attribute_delete_all(&comm_self.attributes, MPI_COMM_SELF);
    return error ? error : attribute_delete_all(&comm_world.attributes, MPI_COMM_WORLD);
}

static bool is_predefined(int keyval)
{
    return keyval >= MPI_TAG_UB && keyval <= MPI_UNIVERSE_SIZE;
}

/* Null if the launcher did not say. */
static int *predefined_value(int keyval)
{
    switch (keyval) {
    case MPI_TAG_UB:
        return &tag_limit;
    case MPI_IO:
        return &io_rank;
    case MPI_HOST:
        return &host_rank;
    case MPI_WTIME_IS_GLOBAL:
        return &clock_is_global;
    case MPI_APPNUM:
        return application < 0 ? NULL : &application;
    case MPI_UNIVERSE_SIZE:
        return universe < 0 ? NULL : &universe;
    default:
        return &error_last_used_class;
    }
}

static int check_changeable(int keyval)
{
    if (is_predefined(keyval))
        return error_fail(MPI_ERR_KEYVAL, "key %d is predefined, and can only be read", keyval);
    return MPI_SUCCESS;
}

int api_comm_create_keyval(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete,
                           int *keyval, void *extra_state)
{
    struct attribute_callbacks callbacks = {
        .copy_comm = copy, .delete_comm = delete, .extra_state = extra_state};
    return attribute_create_key(ATTRIBUTE_COMM, callbacks, keyval);
}

int api_comm_free_keyval(int *keyval)
{
    int error = check_changeable(*keyval);
    return error ? error : attribute_free_key(ATTRIBUTE_COMM, keyval);
}

int api_comm_set_attr(MPI_Comm handle, int keyval, void *value)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error || (error = check_changeable(keyval)))
        return error;
    return attribute_set(&comm->attributes, ATTRIBUTE_COMM, handle, keyval, value);
}

int api_comm_get_attr(MPI_Comm handle, int keyval, void *value, int *flag)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error)
        return error;
    if (!is_predefined(keyval))
        return attribute_get(&comm->attributes, ATTRIBUTE_COMM, keyval, value, flag);
    if ((error = argument_check_pointer("attribute_val", value)))
        return error;
    int *found = predefined_value(keyval);
    if (found)
        memcpy(value, (const void *)&found, sizeof found);
    *flag = found != NULL;
    return MPI_SUCCESS;
}

int api_comm_delete_attr(MPI_Comm handle, int keyval)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error || (error = check_changeable(keyval)))
        return error;
    return attribute_delete(&comm->attributes, ATTRIBUTE_COMM, handle, keyval);
}

int api_keyval_create(MPI_Copy_function *copy, MPI_Delete_function *delete, int *keyval,
                      void *extra_state)
{
    return api_comm_create_keyval(copy, delete, keyval, extra_state);
}

int api_keyval_free(int *keyval)
{
    return api_comm_free_keyval(keyval);
}

int api_attr_put(MPI_Comm comm, int keyval, void *value)
{
    return api_comm_set_attr(comm, keyval, value);
}

int api_attr_get(MPI_Comm comm, int keyval, void *value, int *flag)
{
    return api_comm_get_attr(comm, keyval, value, flag);
}

int api_attr_delete(MPI_Comm comm, int keyval)
{
    return api_comm_delete_attr(comm, keyval);
}
