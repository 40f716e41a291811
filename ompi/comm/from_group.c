/* The constructors that have no parent. Every group is a part of the world, so they are the tagged
 * constructors on MPI_COMM_WORLD, with a tag made from the user's string. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/group.h"

/* FNV-1a, moved to the upper half of the tags, where programs' own are rare. */
static int tag_of(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return (int)(hash >> 2 | 1U << 30);
}

/* Gives a new communicator its handler and hints. An error goes to that handler too, which needs
 * some communicator to be called with. */
static int finish(int error, MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *made)
{
    if (!error && *made != MPI_COMM_NULL &&
        ((error = api_comm_set_errhandler(*made, errhandler)) ||
         (error = api_comm_set_info(*made, info))))
        api_comm_free(made);
    struct comm *carrier;
    if (error && comm_new(&comm_self, 1, 0, &carrier) == MPI_SUCCESS) {
        carrier->peers[0] = comm_own_peer(carrier);
        if (api_comm_set_errhandler(comm_handle(carrier), errhandler) == MPI_SUCCESS)
            error_blame(carrier);
        else
            error = MPI_ERR_ERRHANDLER;
        comm_release(carrier);
    }
    return error;
}

int api_comm_create_from_group(MPI_Group group, const char *stringtag, MPI_Info info,
                               MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    int error = api_comm_create_group(MPI_COMM_WORLD, group, tag_of(stringtag), newcomm);
    return finish(error, info, errhandler, newcomm);
}

static int find_remote_leader(MPI_Group remote_group, int leader, int *world_rank)
{
    const struct group *remote;
    int error = group_of(remote_group, &remote);
    if (error)
        return error;
    if (leader < 0 || leader >= remote->size)
        return error_fail(MPI_ERR_RANK, "the remote leader %d is not in a group of %d", leader,
                          remote->size);
    *world_rank = (int)remote->processes[leader];
    return MPI_SUCCESS;
}

int api_intercomm_create_from_groups(MPI_Group local_group, int local_leader,
                                     MPI_Group remote_group, int remote_leader,
                                     const char *stringtag, MPI_Info info,
                                     MPI_Errhandler errhandler, MPI_Comm *newintercomm)
{
    *newintercomm = MPI_COMM_NULL;
    if (remote_group == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    MPI_Comm local;
    int tag = tag_of(stringtag);
    int error = api_comm_create_group(MPI_COMM_WORLD, local_group, tag, &local);
    if (!error && local != MPI_COMM_NULL) {
        /* The remote group counts only at the leader, whose error the others learn of. */
        int leader = MPI_UNDEFINED;
        bool misled = comm_find(local)->rank == local_leader &&
                      find_remote_leader(remote_group, remote_leader, &leader) != MPI_SUCCESS;
        error =
            api_intercomm_create(local, local_leader, MPI_COMM_WORLD, leader, tag, newintercomm);
        api_comm_free(&local);
        if (misled)
            error = find_remote_leader(remote_group, remote_leader, &leader);
    }
    return finish(error, info, errhandler, newintercomm);
}
