/* The leaders swap the lists of their groups' processes and contexts, and pass them on. Between
 * jobs a process's index means nothing, so the groups then hold a meeting: see bml/meeting.h. */
#include "ompi/construct/inter.h"

#include "ompi/core/api.h"
#include "ompi/core/failure.h"
#include "pml/jobs.h"

#include <stdlib.h>

/* In place of a list's first process: the groups have to meet. */
static const uint32_t UNKNOWN_PROCESS = UINT32_MAX;

struct crossing {
    const struct members *members;
    int leader;
    struct bridge *bridge; /* null unless this process is to use it */
    struct bml_meeting meeting;
    int error; /* of the meeting's last round */
};

int inter_check_leader(const char *which, int leader, int size)
{
    if (leader < 0 || leader >= size)
        return error_fail(MPI_ERR_RANK, "the %s leader %d is not in a group of %d", which, leader,
                          size);
    return MPI_SUCCESS;
}

static int check_outside(const struct members *members, uint32_t process)
{
    if (group_rank(members->group, process) == MPI_UNDEFINED)
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_COMM, "%s would be in both groups", runtime_name_of(process).text);
}

static int swap(struct bridge *bridge, int error, struct mail local, struct mail *remote)
{
    if (bridge->swap)
        return bridge->swap(bridge, error, local, remote);
    local.rank = remote->rank = bridge->remote_leader;
    return mailbox_exchange(&bridge->address, error, local, remote);
}

/* ---- The lists ---- */

static bool leaves_the_job(const struct crossing *crossing)
{
    const struct bridge *bridge = crossing->bridge;
    return bridge->swap || crossing->members->group->is_mixed ||
           runtime_is_foreign(comm_process(bridge->address.comm, bridge->remote_leader));
}

/* The leaders' part. */
static int swap_lists(const struct crossing *crossing, int error, struct mail local,
                      struct mail *remote)
{
    bool must_meet = leaves_the_job(crossing);
    if (!error && must_meet)
        ((struct comm_peer *)local.data)->process = UNKNOWN_PROCESS;
    if ((error = swap(crossing->bridge, error, local, remote)))
        return error;
    struct comm_peer *peers = remote->data;
    if (remote->bytes < sizeof *peers)
        return error_fail(MPI_ERR_OTHER, "the other group has no members");
    if (must_meet)
        peers->process = UNKNOWN_PROCESS;
    for (size_t rank = 0;
         !error && peers->process != UNKNOWN_PROCESS && rank < remote->bytes / sizeof *peers;
         rank++)
        error = check_outside(crossing->members, peers[rank].process);
    return error;
}

/* The list has the contexts of the remote group's local communicators. */
static int set_remote_peers(struct comm *comm, struct mail list)
{
    struct comm_peer *peers = list.data;
    int count = (int)(list.bytes / sizeof *peers);
    for (int rank = 0; rank < count; rank++)
        peers[rank].context += comm->context - comm->local->context;
    return comm_set_peers(comm, peers, count);
}

/* ---- The meeting ---- */

static enum tern_status allgather(struct bml_meeting *meeting, enum tern_status status,
                                  struct modex_blob own, struct modex_blob groups[2])
{
    struct crossing *crossing = CONTAINER_OF(meeting, struct crossing, meeting);
    struct mail local = {0}, remote = {0};
    int error =
        members_concatenate(crossing->members, status ? error_class_of(status) : MPI_SUCCESS,
                            (struct mail){.data = own.data, .bytes = own.bytes}, &local);
    if (crossing->bridge)
        error = swap(crossing->bridge, error, local, &remote);
    crossing->error = members_bcast(crossing->members, crossing->leader, error, &remote);
    groups[MEETING_NEAR] = (struct modex_blob){local.data, local.bytes};
    groups[MEETING_FAR] = (struct modex_blob){remote.data, remote.bytes};
    return crossing->error ? TERN_FAILED : TERN_OK;
}

static int meet(struct crossing *crossing, struct comm *comm, struct mail list)
{
    struct bml_meeting *meeting = &crossing->meeting;
    struct comm_peer *peers = list.data;
    *meeting = (struct bml_meeting){.rank = (uint32_t)crossing->members->rank,
                                    .allgather = allgather,
                                    .is_in_use = group_any_has};
    group_set_first_foreign(runtime.job->exchange.size);
    enum tern_status status = pml_meet(runtime.engine, meeting);
    int error = crossing->error ? crossing->error : status ? error_class_of(status) : MPI_SUCCESS;
    if (!error && meeting->count != list.bytes / sizeof *peers)
        error = error_fail(MPI_ERR_OTHER, "the other group has given two sizes");
    for (uint32_t rank = 0; !error && rank < meeting->count; rank++)
        peers[rank].process = meeting->processes[rank];
    if (!error)
        error = set_remote_peers(comm, list);
    struct failure failure = {0}; /* closing a junction may set another message */
    failure_note(&failure, error);
    pml_end_meeting(runtime.engine, meeting);
    return failure_recall(&failure);
}

/* ---- The constructors ---- */

int inter_create(const struct members *members, int leader, struct bridge *bridge, int error,
                 MPI_Comm *made)
{
    /* A remote leader that is a member would never answer. */
    bool swaps =
        members->rank == leader && !error &&
        (bridge->swap || !(error = check_outside(members, comm_process(bridge->address.comm,
                                                                       bridge->remote_leader))));
    struct crossing crossing = {
        .members = members, .leader = leader, .bridge = swaps ? bridge : NULL};
    struct comm *comm = NULL;
    struct mail local = {0}, remote = {0};
    if (!error)
        error = comm_new(members->address.comm, true, &comm);
    error = members_become_peers(members, error, comm ? comm->local : NULL, &local);
    if (swaps)
        error = swap_lists(&crossing, error, local, &remote);
    if (!(error = members_bcast(members, leader, error, &remote)) && comm)
        error = ((struct comm_peer *)remote.data)->process == UNKNOWN_PROCESS
                    ? meet(&crossing, comm, remote)
                    : set_remote_peers(comm, remote);
    free(local.data);
    free(remote.data);
    return comm_publish(comm, error, made);
}

int api_intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                         int remote_leader, int tag, MPI_Comm *newintercomm)
{
    struct creation creation;
    int error = creation_begin_intra(&creation, local_comm, MPI_INFO_NULL, newintercomm);
    if (error || (error = inter_check_leader("local", local_leader, creation.parent->size)))
        return error;
    struct comm *peer = creation.parent; /* only the leader has a peer_comm */
    if (creation.parent->rank == local_leader && !(error = comm_of(peer_comm, &peer)) &&
        !(error = inter_check_leader("remote", remote_leader, peer->peer_count)))
        error = tagged_check_tag(tag);
    struct members members = inter_members_of(&creation);
    struct bridge bridge = {.address = {peer, PURPOSE_LEADERS, tag, ""},
                            .remote_leader = remote_leader};
    return inter_create(&members, local_leader, &bridge, error, newintercomm);
}
