/* Attributes on communicators, under their present names and those of MPI 1. */
#include "ompi/comm/assembly.h"
#include "ompi/core/api.h"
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
    size_t running = (size_t)comm_world.size + (size_t)(comm_parent ? comm_parent->peer_count : 0);
    if (universe >= 0)
        universe = (int)size_min(size_max((size_t)universe, running), INT_MAX);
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

int api_comm_create_keyval(MPI_Comm_copy_attr_function *comm_copy_attr_fn,
                           MPI_Comm_delete_attr_function *comm_delete_attr_fn, int *comm_keyval,
                           void *extra_state)
{
    struct attribute_callbacks callbacks = {.copy_comm = comm_copy_attr_fn,
                                            .delete_comm = comm_delete_attr_fn,
                                            .extra_state = extra_state};
    return attribute_create_key(ATTRIBUTE_COMM, callbacks, comm_keyval);
}

int api_comm_free_keyval(int *comm_keyval)
{
    int error = check_changeable(*comm_keyval);
    return error ? error : attribute_free_key(ATTRIBUTE_COMM, comm_keyval);
}

int api_comm_set_attr(MPI_Comm comm, int comm_keyval, void *attribute_val)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error || (error = check_changeable(comm_keyval)))
        return error;
    return attribute_set(&self->attributes, ATTRIBUTE_COMM, comm, comm_keyval, attribute_val);
}

int api_comm_get_attr(MPI_Comm comm, int comm_keyval, void *attribute_val, int *flag)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error)
        return error;
    if (!is_predefined(comm_keyval))
        return attribute_get(&self->attributes, ATTRIBUTE_COMM, comm_keyval, attribute_val, flag);
    if ((error = argument_check_pointer("attribute_val", attribute_val)))
        return error;
    int *found = predefined_value(comm_keyval);
    if (found)
        memcpy(attribute_val, (const void *)&found, sizeof found);
    *flag = found != NULL;
    return MPI_SUCCESS;
}

int api_comm_delete_attr(MPI_Comm comm, int comm_keyval)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error || (error = check_changeable(comm_keyval)))
        return error;
    return attribute_delete(&self->attributes, ATTRIBUTE_COMM, comm, comm_keyval);
}

int api_keyval_create(MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
                      void *extra_state)
{
    return api_comm_create_keyval(copy_fn, delete_fn, keyval, extra_state);
}

int api_keyval_free(int *keyval)
{
    return api_comm_free_keyval(keyval);
}

int api_attr_put(MPI_Comm comm, int keyval, void *attribute_val)
{
    return api_comm_set_attr(comm, keyval, attribute_val);
}

int api_attr_get(MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return api_comm_get_attr(comm, keyval, attribute_val, flag);
}

int api_attr_delete(MPI_Comm comm, int keyval)
{
    return api_comm_delete_attr(comm, keyval);
}
