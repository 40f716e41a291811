/* MPI_Bcast. */
#include "ompi/coll/rules.h"
#include "ompi/coll/shared.h"
#include "ompi/coll/stages.h"

/* Van de Geijn's algorithm: a binomial scatter, and then an allgather. Chunks are cut by bytes, not
 * elements, because the processes' datatypes may differ. */
static void bcast_scatter_allgather(struct coll *coll, struct dt_buffer data, int root)
{
    struct dt_buffer view = coll_view(coll, data);
    struct chunks chunks = chunks_even(data.bytes, 1, coll->team.size);
    chunks.layout = view.layout;
    chunks_binomial(coll, FROM_ROOT, &chunks, view.base, root);
    allgather_bruck(coll, &chunks, view.base, root);
}

/* Each process passes one piece on while it receives the next. */
static void bcast_chain(struct coll *coll, struct dt_buffer data, int root)
{
    const struct team *team = &coll->team;
    int next = team_rank_after(team, team->rank, 1);
    struct dt_buffer view = coll_view(coll, data);
    size_t most = chain_piece_bytes(coll, data.bytes), at = 0;
    do {
        struct dt_buffer piece = dt_view_part(view, at, size_min(most, data.bytes - at));
        if (team->rank != root)
            coll_receive(coll, team_rank_after(team, team->rank, -1), piece);
        coll_wait(coll);
        if (next != root)
            coll_send(coll, next, piece);
        at += most;
    } while (at < data.bytes);
    coll_wait(coll);
}

void bcast_intra(struct coll *coll, struct dt_buffer data, int root)
{
    if (coll->team.size == 1)
        return;
    switch (coll_choose(coll, COLLECTIVE_BCAST, data.bytes, 0)) {
    case ALGORITHM_SHARED:
        bcast_shared(coll, data, root);
        break;
    case ALGORITHM_HIERARCHICAL:
        bcast_hierarchical(coll, data, root);
        break;
    case ALGORITHM_CHAIN:
        bcast_chain(coll, data, root);
        break;
    case ALGORITHM_SCATTER_ALLGATHER:
        bcast_scatter_allgather(coll, data, root);
        break;
    default:
        bcast_binomial(coll, data, root);
    }
}

int coll_bcast(struct coll *coll, void *address, MPI_Count count, MPI_Datatype type, int root)
{
    struct comm *comm = coll->comm;
    struct dt_buffer data;
    int error = check_root(comm, root);
    if (error || root == MPI_PROC_NULL || (error = check_buffer(coll, address, count, type, &data)))
        return error;

    if (!comm->local) {
        bcast_intra(coll, data, root);
    } else if (root == MPI_ROOT) {
        coll_send(coll, 0, data);
        coll_wait(coll);
    } else {
        if (comm->rank == 0)
            coll_receive(coll, root, data);
        coll_wait(coll);
        coll_use(coll, comm->local);
        bcast_intra(coll, data, 0);
    }
    return MPI_SUCCESS;
}
