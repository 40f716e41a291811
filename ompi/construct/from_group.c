/* The constructors that have no parent. They are the tagged constructors on the world's contexts,
 * under the user's string. */
#include "ompi/comm/raise.h"
#include "ompi/construct/inter.h"
#include "ompi/core/api.h"
#include "opal/job/client.h"
#include "pml/jobs.h"

#include <inttypes.h>
#include <stdio.h>

/* The tag only spares threads from receiving each other's messages. */
static struct mailbox_address address_of(enum mailbox_purpose purpose, const char *name)
{
    return (struct mailbox_address){&comm_world, purpose,
                                    (int)(job_hash(JOB_HASH_START, name) >> 33), name};
}

/* Stands in for the world where a group is not a part of it. Ranks are then those of the group, so
 * the name has to say which group that is. */
struct carrier {
    struct comm comm;
    char name[MPI_MAX_STRINGTAG_LEN + 24];
};

static struct mailbox_address address_in(struct carrier *carrier, struct group *group,
                                         enum mailbox_purpose purpose, const char *name)
{
    if (!group->is_mixed)
        return address_of(purpose, name);
    uint64_t hash = JOB_HASH_START;
    for (int rank = 0; rank < group->size; rank++) {
        struct pml_name member = pml_name_of(runtime.engine, group_process(group, rank));
        snprintf(carrier->name, sizeof carrier->name, "%" PRIx64 " %" PRIx32, member.job,
                 member.rank);
        hash = job_hash(hash, carrier->name);
    }
    snprintf(carrier->name, sizeof carrier->name, "%" PRIx64 " %s", hash, name);
    carrier->comm = (struct comm){.rank = group_rank(group, runtime_own_process()),
                                  .peer_count = group->size,
                                  .context = comm_world.context,
                                  .peer_context = comm_world.context,
                                  .peers = group,
                                  .sources = comm_world.sources,
                                  .session = &world_model,
                                  .errhandler = MPI_ERRORS_ARE_FATAL};
    struct mailbox_address address = address_of(purpose, carrier->name);
    address.comm = &carrier->comm;
    return address;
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
    struct carrier carrier;
    struct group *members;
    int error = group_of(group, &members);
    if (!error)
        error = tagged_create(address_in(&carrier, members, PURPOSE_NAMED_GROUP, stringtag), group,
                              newcomm);
    return finish(error, group, info, errhandler, newcomm);
}

/* The two leaders, in an order that both see alike. */
static int find_leaders(MPI_Group remote_group, int leader, uint32_t *process, struct group **pair)
{
    struct group *remote;
    int error = group_of(remote_group, &remote);
    if (error || (error = inter_check_leader("remote", leader, remote->size)))
        return error;
    uint32_t leaders[] = {runtime_own_process(), *process = group_process(remote, leader)};
    bool is_second = pml_precedes(runtime.engine, leaders[1], leaders[0]);
    struct group_builder builder = {0};
    group_append(&builder, leaders[is_second]);
    group_append(&builder, leaders[!is_second]);
    return group_finish(&builder, pair);
}

static int create_inter(const struct members *members, int local_leader, MPI_Group remote_group,
                        int remote_leader, const char *stringtag, MPI_Comm *made)
{
    struct bridge bridge = {0};
    struct carrier carrier;
    struct group *pair = NULL;
    uint32_t process = 0;
    int error = inter_check_leader("local", local_leader, members->size);
    if (error)
        return error;
    if (members->rank == local_leader &&
        !(error = find_leaders(remote_group, remote_leader, &process, &pair))) {
        bridge.address = address_in(&carrier, pair, PURPOSE_NAMED_LEADERS, stringtag);
        bridge.remote_leader = group_rank(bridge.address.comm->peers, process);
    }
    error = inter_create(members, local_leader, &bridge, error, made);
    group_release(pair);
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
    struct carrier carrier;
    struct group *group;
    int error = group_of(local_group, &group);
    if (error)
        return finish(error, local_group, info, errhandler, newintercomm);
    struct members members =
        members_of(address_in(&carrier, group, PURPOSE_NAMED_GROUP, stringtag), group);
    if (members.rank != MPI_UNDEFINED)
        error = create_inter(&members, local_leader, remote_group, remote_leader, stringtag,
                             newintercomm);
    return finish(error, local_group, info, errhandler, newintercomm);
}
