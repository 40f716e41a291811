/* The constructors that have no parent. Every group is a part of the world, so they are the tagged
 * constructors on MPI_COMM_WORLD, under the user's string. */
#include "ompi/comm/raise.h"
#include "ompi/construct/creation.h"
#include "ompi/construct/tagged.h"
#include "ompi/core/api.h"

/* The tag is FNV-1a of the string. It only spares threads from receiving each other's messages. */
static struct mailbox_address address_of(enum mailbox_purpose purpose, const char *name)
{
    uint32_t hash = 2166136261U;
    for (const char *next = name; *next; next++)
        hash = (hash ^ (unsigned char)*next) * 16777619U;
    return (struct mailbox_address){&comm_world, purpose, (int)(hash >> 1), name};
}

static void move_to_session(struct comm *comm, struct session *session)
{
    comm->session = session_retain(session); /* it was the world model, which counts nothing */
    if (comm->local)
        comm->local->session = session_retain(session);
}

/* Gives a new communicator its group's session, its handler and its hints. An error goes to that
 * handler too, which needs some communicator to be called with. */
static int finish(int error, MPI_Group group, MPI_Info info, MPI_Errhandler errhandler,
                  MPI_Comm *made)
{
    if (!error && *made != MPI_COMM_NULL)
        move_to_session(comm_find(*made), group_session(group));
    if (!error && *made != MPI_COMM_NULL &&
        ((error = api_comm_set_errhandler(*made, errhandler)) ||
         (error = api_comm_set_info(*made, info))))
        api_comm_free(made);
    struct comm *carrier;
    if (error && comm_new(&comm_self, false, &carrier) == MPI_SUCCESS) {
        comm_set_group(carrier, comm_self.peers);
        carrier->peer_context = carrier->context;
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
    *newcomm = MPI_COMM_NULL;
    int error = tagged_create(address_of(PURPOSE_NAMED_GROUP, stringtag), group, newcomm);
    return finish(error, group, info, errhandler, newcomm);
}

static int find_remote_leader(MPI_Group remote_group, int leader, int *world_rank)
{
    struct group *remote;
    int error = group_of(remote_group, &remote);
    if (!error && !(error = tagged_check_leader("remote", leader, remote->size)))
        *world_rank = (int)group_process(remote, leader);
    return error;
}

int api_intercomm_create_from_groups(MPI_Group local_group, int local_leader,
                                     MPI_Group remote_group, int remote_leader,
                                     const char *stringtag, MPI_Info info,
                                     MPI_Errhandler errhandler, MPI_Comm *newintercomm)
{
    *newintercomm = MPI_COMM_NULL;
    if (remote_group == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    struct members members;
    int error =
        members_of_handle(address_of(PURPOSE_NAMED_GROUP, stringtag), local_group, &members);
    if (error)
        return finish(error, local_group, info, errhandler, newintercomm);
    if (members.rank != MPI_UNDEFINED &&
        !(error = tagged_check_leader("local", local_leader, members.group->size))) {
        struct bridge bridge = {.address = address_of(PURPOSE_NAMED_LEADERS, stringtag)};
        if (members.rank == local_leader)
            error = find_remote_leader(remote_group, remote_leader, &bridge.remote_leader);
        error = tagged_create_inter(&members, local_leader, bridge, error, newintercomm);
    }
    return finish(error, local_group, info, errhandler, newintercomm);
}
