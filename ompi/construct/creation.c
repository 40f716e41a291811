/* The start of every constructor, and those in which each process knows its new group already. */
#include "ompi/construct/creation.h"

#include "ompi/construct/agree.h"
#include "ompi/core/argument.h"

int creation_begin(struct creation *creation, MPI_Comm parent, MPI_Info hints, MPI_Comm *made)
{
    *creation = (struct creation){.made = made};
    if (made)
        *made = MPI_COMM_NULL;
    int error = comm_of(parent, &creation->parent);
    if (error)
        return error;
    creation->tag = coll_next_tag(creation->parent, COLLECTIVE_BLOCKING);
    error = argument_check_pointer("newcomm", made);
    return error ? error : comm_read_assertions(hints, &creation->assertions);
}

int creation_begin_intra(struct creation *creation, MPI_Comm parent, MPI_Info hints, MPI_Comm *made)
{
    int error = creation_begin(creation, parent, hints, made);
    return error ? error : comm_of_intra(parent, &creation->parent);
}

int creation_new_comm(const struct creation *creation, struct group *group, struct comm **comm)
{
    const struct comm *parent = creation->parent;
    int error = comm_new(parent, parent->local, comm);
    if (error)
        return error;
    (*comm)->assertions = creation->assertions;
    if (group)
        comm_set_group(comm_local(*comm), group);
    if (group && parent->local)
        comm_set_group(*comm, parent->peers);
    return MPI_SUCCESS;
}

int creation_end(const struct creation *creation, int error, struct comm *comm)
{
    if (error || comm->peer_count)
        return comm_publish(comm, error, creation->made);
    comm_release(comm);
    return MPI_SUCCESS;
}

int creation_from_group(const struct creation *creation, int error, struct group *group)
{
    if (group && group_rank(group, runtime_own_process()) == MPI_UNDEFINED)
        group = NULL;
    struct context_agreement agreement = {.parent = creation->parent};
    if (!error)
        error = creation_new_comm(creation, group, &agreement.comm);
    struct coll coll;
    coll_init(&coll, creation->parent, creation->tag, NULL);
    coll_fail(&coll, error);
    agree_on_context(&coll, &agreement);
    return creation_end(creation, coll_end(&coll, error), agreement.comm);
}

int creation_check_subset(const struct group *group, const struct comm *comm)
{
    int rank = group_first_outside(group, comm->peers);
    if (rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_GROUP, "the group's rank %d (%s) is not in the communicator", rank,
                      runtime_name_of(group_process(group, rank)).text);
}
