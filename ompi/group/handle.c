/* MPI_Group, and the calls that only read a group. Each handle is an object of its own that refers
 * to a shared group, so a handle that is freed twice or never is noticed like any other. */
#include "ompi/group/handle.h"

#include "ompi/core/api.h"
#include "ompi/core/argument.h"

#include <stdlib.h>

struct group_handle {
    struct object object;
    int session;         /* as MPI_Session_toint gives it, which fits in the padding; 0 for none */
    struct group *group; /* referenced */
};

static struct group empty = {.references = 1, .stride = 1};

int group_of(MPI_Group handle, struct group **group)
{
    const struct group_handle *object = object_of(handle, OBJECT_GROUP);
    *group = object ? object->group : &empty;
    if (object || handle == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    if (handle == MPI_GROUP_NULL)
        return error_fail(MPI_ERR_GROUP, "the group is MPI_GROUP_NULL");
    return error_fail(MPI_ERR_GROUP, "%p is not a group, or was freed", (void *)handle);
}

int group_pair_of(MPI_Group handle1, MPI_Group handle2, struct group **first, struct group **second)
{
    int error = group_of(handle1, first);
    return error ? error : group_of(handle2, second);
}

struct session *group_session(MPI_Group handle)
{
    const struct group_handle *object = object_of(handle, OBJECT_GROUP);
    struct session *session = object && object->session
                                  ? object_of(api_session_fromint(object->session), OBJECT_SESSION)
                                  : NULL;
    return session ? session : &world_model;
}

int group_publish(struct group *group, struct session *session, MPI_Group *handle)
{
    bool is_empty = group->size == 0;
    struct group_handle *object = is_empty ? NULL : malloc(sizeof *object);
    if (!object) {
        group_release(group);
        *handle = is_empty ? MPI_GROUP_EMPTY : MPI_GROUP_NULL;
        return is_empty ? MPI_SUCCESS : error_no_memory();
    }
    object_init(&object->object, OBJECT_GROUP);
    object->group = group;
    object->session = session == &world_model ? 0 : api_session_toint((MPI_Session)session);
    *handle = (MPI_Group)object;
    return MPI_SUCCESS;
}

int api_group_free(MPI_Group *group)
{
    int error = group_of(*group, &(struct group *){0});
    if (error)
        return error;
    struct group_handle *object = object_of(*group, OBJECT_GROUP);
    if (object) {
        group_release(object->group);
        object_end(&object->object);
        free(object);
    }
    *group = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}

int group_check_rank(const struct group *group, int64_t rank)
{
    if (rank < 0 || rank >= group->size)
        return error_fail(MPI_ERR_RANK, "rank %lld is not in a group of %d", (long long)rank,
                          group->size);
    return MPI_SUCCESS;
}

int api_group_size(MPI_Group group, int *size)
{
    struct group *self;
    int error = group_of(group, &self);
    if (!error)
        *size = self->size;
    return error;
}

int api_group_rank(MPI_Group group, int *rank)
{
    struct group *self;
    int error = group_of(group, &self);
    if (!error)
        *rank = group_rank(self, runtime_own_process());
    return error;
}

int api_group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
                              int ranks2[])
{
    struct group *from, *to;
    int error = group_pair_of(group1, group2, &from, &to);
    if (error || (error = argument_check_array("ranks1", ranks1, n)) ||
        (error = argument_check_array("ranks2", ranks2, n)))
        return error;
    for (int i = 0; i < n && !error; i++) {
        if (ranks1[i] == MPI_PROC_NULL)
            ranks2[i] = MPI_PROC_NULL;
        else if (!(error = group_check_rank(from, ranks1[i])))
            ranks2[i] = group_rank(to, group_process(from, ranks1[i]));
    }
    return error;
}

int api_group_compare(MPI_Group group1, MPI_Group group2, int *result)
{
    struct group *first, *second;
    int error = group_pair_of(group1, group2, &first, &second);
    if (!error)
        *result = group_compare(first, second);
    return error;
}
