/* MPI_Bcast. */
#include "ompi/coll/algorithms.h"

/* From this many bytes in all and for each rank, a tree's root would send too much. */
enum { SCATTER_FROM = 128 * 1024, SCATTER_SHARE_FROM = 1024 };

static void bcast_by_tree(struct coll *coll, struct dt_buffer data, int root)
{
    const struct comm *comm = coll->comm;
    struct tree tree = coll_tree(comm, root);
    if (tree.place) {
        coll_receive(coll, coll_around(comm, comm->rank, -tree.span), data);
        coll_wait(coll);
    }
    for (int64_t child = tree.span / 2, sent = 0; child > 0; child /= 2) {
        if (child < tree.remaining)
            coll_send(coll, coll_around(comm, comm->rank, child), data);
        if (++sent % COLL_WINDOW == 0)
            coll_wait(coll);
    }
    coll_wait(coll);
}

/* Shares are cut by bytes, not elements, because the processes' datatypes may differ. */
static void bcast_by_scatter(struct coll *coll, struct dt_buffer data, int root)
{
    struct dt_buffer view = coll_view(coll, data);
    struct shares shares = shares_even(data.bytes, 1, coll->comm->size);
    shares.layout = view.layout;
    shares_tree(coll, FROM_ROOT, &shares, view.base, root);
    shares_allgather(coll, &shares, view.base, root);
}

void bcast_within(struct coll *coll, struct dt_buffer data, int root)
{
    size_t ranks = (size_t)coll->comm->size;
    if (ranks > 4 && data.bytes >= SCATTER_FROM && data.bytes / ranks >= SCATTER_SHARE_FROM)
        bcast_by_scatter(coll, data, root);
    else
        bcast_by_tree(coll, data, root);
}

int coll_bcast(struct coll *coll, void *address, MPI_Count count, MPI_Datatype type, int root)
{
    struct comm *comm = coll->comm;
    struct dt_buffer data;
    int error = check_root(comm, root);
    if (error || root == MPI_PROC_NULL || (error = check_buffer(coll, address, count, type, &data)))
        return error;

    if (!comm->local) {
        bcast_within(coll, data, root);
    } else if (root == MPI_ROOT) {
        coll_send(coll, 0, data);
        coll_wait(coll);
    } else {
        if (comm->rank == 0)
            coll_receive(coll, root, data);
        coll_wait(coll);
        coll->comm = comm->local;
        bcast_within(coll, data, 0);
    }
    return MPI_SUCCESS;
}
