/* The constructors in which only some processes of a communicator take part. They cannot use its
 * collectives, and talk under the user's tag on a channel of their own. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/comm/group.h"

#include <stdlib.h>

struct line {
    const struct comm *comm;
    int tag;
    int to, from;
};

static int check_tag(int tag)
{
    return tag < 0 ? error_fail(MPI_ERR_TAG, "the tag is negative: %d", tag) : MPI_SUCCESS;
}

static int result_of(const struct pml_request *request)
{
    if (request->result.status == TERN_OK)
        return MPI_SUCCESS;
    pml_describe_error(runtime.engine, request);
    return error_class_of(request->result.status);
}

/* Sends one list and receives another. `*in_count` is the room, and then the length. After an
 * `error` it still takes part, as the other end waits, and says so with an empty list. */
static int swap_peers(int error, struct line line, const struct comm_peer *out, int out_count,
                      struct comm_peer *in, int *in_count)
{
    struct dt_buffer outgoing = dt_contiguous(out, error ? 0 : (size_t)out_count * sizeof *out);
    struct dt_buffer incoming = dt_contiguous(in, (size_t)*in_count * sizeof *in);
    struct pml_request send, receive;
    pml_receive(runtime.engine, &receive, &line.comm->sources,
                comm_pattern(line.comm, CHANNEL_CREATION, line.from, line.tag), &incoming);
    pml_send(runtime.engine, &send, line.comm->peers[line.to].process,
             comm_label(line.comm, CHANNEL_CREATION, line.to, line.tag), &outgoing, PML_STANDARD);
    pml_wait(runtime.engine, &send);
    pml_wait(runtime.engine, &receive);
    *in_count = (int)(receive.result.bytes / sizeof *in);
    if (error || (error = result_of(&send)) || (error = result_of(&receive)) || *in_count)
        return error;
    return error_fail(MPI_ERR_OTHER, "the operation has failed in rank %d", line.from);
}

/* Bruck's allgather among the parent's `ranks`: after each round, a member knows twice as many of
 * those that follow it. */
static int gather_members(const struct comm *parent, const int *ranks, int rank, int tag,
                          struct comm *comm)
{
    int64_t size = comm->size;
    struct comm_peer *known = calloc((size_t)size, sizeof *known);
    if (!known)
        return error_no_memory();
    known[0] = comm_own_peer(comm);
    int error = MPI_SUCCESS;
    for (int64_t have = 1; have < size; have *= 2) {
        struct line line = {parent, tag, ranks[(rank + size - have) % size],
                            ranks[(rank + have) % size]};
        int count = (int)(have < size - have ? have : size - have);
        error = swap_peers(error, line, known, count, known + have, &count);
    }
    for (int64_t i = 0; i < size && !error; i++) {
        int64_t member = (rank + i) % size;
        comm->peers[member] = known[i];
        if (known[i].process != parent->peers[ranks[member]].process)
            error =
                error_fail(MPI_ERR_GROUP, "the processes passed different groups with tag %d", tag);
    }
    free(known);
    return error;
}

int api_comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    *newcomm = MPI_COMM_NULL;
    struct comm *parent, *made;
    const struct group *members;
    int *ranks, error = comm_of_intra(comm, &parent);
    if (error || (error = group_of(group, &members)) || (error = check_tag(tag)) ||
        (error = group_ranks_in(members, parent, &ranks)))
        return error;
    int rank = group_find(members, runtime.job->exchange.rank);
    if (rank != MPI_UNDEFINED && !(error = comm_new(parent, members->size, 0, &made)))
        error = comm_publish(made, gather_members(parent, ranks, rank, tag, made), newcomm);
    free(ranks);
    return error;
}

static int check_leader(const char *which, int leader, const struct comm *comm)
{
    if (leader < 0 || leader >= comm->peer_count)
        return error_fail(MPI_ERR_RANK, "the %s leader %d is not in a communicator of %d", which,
                          leader, comm->peer_count);
    return MPI_SUCCESS;
}

static int check_disjoint(const struct comm *local, const struct comm_peer *remote, int count)
{
    struct group *group;
    int error = group_of_peers(local, &group);
    for (int rank = 0; rank < count && !error; rank++) {
        if (group_find(group, remote[rank].process) != MPI_UNDEFINED)
            error = error_fail(MPI_ERR_COMM, "world rank %u would be in both groups",
                               remote[rank].process);
    }
    group_free(group);
    return error;
}

/* The leaders' part: swaps the two groups' members, with the contexts of their local groups. */
static int meet(struct comm *comm, MPI_Comm peer_comm, int remote_leader, int tag, int local_error)
{
    struct comm *bridge;
    int error = comm_of(peer_comm, &bridge);
    if (error || (error = check_leader("remote", remote_leader, bridge)) ||
        (error = check_tag(tag)) ||
        (!local_error && (error = check_disjoint(comm->local, &bridge->peers[remote_leader], 1))) ||
        (error = swap_peers(local_error, (struct line){bridge, tag, remote_leader, remote_leader},
                            comm->local->peers, comm->local->size, comm->peers, &comm->peer_count)))
        return error;
    for (int rank = 0; rank < comm->peer_count; rank++)
        comm->peers[rank].context += comm->context - comm->local->context;
    return check_disjoint(comm->local, comm->peers, comm->peer_count);
}

/* Tells the local group what its leader learnt, be it an error. */
static int spread(struct comm *comm, MPI_Comm local_comm, int leader, int leaders_error)
{
    struct {
        int error, count;
        char words[STATUS_TEXT_MAX];
    } news = {leaders_error, comm->peer_count, ""};
    if (leaders_error)
        memcpy(news.words, status_text(), strlen(status_text()));
    int error = api_bcast(&news, sizeof news, MPI_BYTE, leader, local_comm);
    if (error)
        return error;
    if (news.error)
        return error_fail(news.error, "%s", news.words);
    comm->peer_count = news.count;
    return api_bcast(comm->peers, news.count * (MPI_Count)sizeof *comm->peers, MPI_BYTE, leader,
                     local_comm);
}

int api_intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                         int remote_leader, int tag, MPI_Comm *newintercomm)
{
    *newintercomm = MPI_COMM_NULL;
    struct comm *parent, *comm;
    int error = comm_of_intra(local_comm, &parent);
    if (error || (error = check_leader("local", local_leader, parent)) ||
        (error = comm_new(parent, parent->size, comm_world.size, &comm)))
        return error;
    struct comm_peer own = comm_own_peer(comm->local);
    error = api_allgather(&own, sizeof own, MPI_BYTE, comm->local->peers, sizeof own, MPI_BYTE,
                          local_comm);
    /* Even after an error, as others may not have had it. */
    if (parent->rank == local_leader)
        error = meet(comm, peer_comm, remote_leader, tag, error);
    int told = spread(comm, local_comm, local_leader, error);
    return comm_publish(comm, told ? told : error, newintercomm);
}
