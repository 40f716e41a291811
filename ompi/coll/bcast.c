/* MPI_Bcast. */
#include "ompi/coll/algorithms.h"

/* From this many bytes in all and for each rank, a tree's root would send too much. */
enum { SCATTER_FROM = 128 * 1024, SCATTER_CHUNK_FROM = 1024 };

/* Van de Geijn's algorithm: a binomial scatter, and then an allgather. Chunks are cut by bytes, not
 * elements, because the processes' datatypes may differ. */
static void bcast_scatter_allgather(struct coll *coll, struct dt_buffer data, int root)
{
    struct dt_buffer view = coll_view(coll, data);
    struct chunks chunks = chunks_even(data.bytes, 1, coll->comm->size);
    chunks.layout = view.layout;
    chunks_binomial(coll, FROM_ROOT, &chunks, view.base, root);
    allgather_bruck(coll, &chunks, view.base, root);
}

void bcast_intra(struct coll *coll, struct dt_buffer data, int root)
{
    size_t ranks = (size_t)coll->comm->size;
    if (ranks > 4 && data.bytes >= SCATTER_FROM && data.bytes / ranks >= SCATTER_CHUNK_FROM)
        bcast_scatter_allgather(coll, data, root);
    else
        bcast_binomial(coll, data, root);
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
        coll->comm = comm->local;
        bcast_intra(coll, data, 0);
    }
    return MPI_SUCCESS;
}
