/* The collectives, each written once for its blocking, nonblocking and persistent forms.
 *
 * Each checks its arguments and returns their error before taking any step; errors of the steps go
 * to `coll`. rules.h chooses the algorithms. */
#ifndef TERN_OMPI_COLL_ALGORITHMS_H
#define TERN_OMPI_COLL_ALGORITHMS_H

#include "ompi/coll/blocks.h"

/* ---- Moving data. `own` is BLOCKS_SAME ---- */

int coll_bcast(struct coll *coll, void *address, MPI_Count count, MPI_Datatype type, int root);
int coll_gather(struct coll *coll, struct blocks own, struct blocks all, int root);
int coll_scatter(struct coll *coll, struct blocks all, struct blocks own, int root);
int coll_allgather(struct coll *coll, struct blocks own, struct blocks all);
int coll_alltoall(struct coll *coll, struct blocks sent, struct blocks received);
int coll_neighbours(struct coll *coll, struct blocks sent, struct blocks received);

/* ---- Reducing ---- */

struct reduction {
    const void *in; /* or MPI_IN_PLACE */
    void *out;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
};

int coll_barrier(struct coll *coll);
int coll_allreduce(struct coll *coll, struct reduction call);
int coll_reduce(struct coll *coll, struct reduction call, int root);
int coll_reduce_local(struct coll *coll, struct reduction call);
int coll_scan(struct coll *coll, struct reduction call);
int coll_exscan(struct coll *coll, struct reduction call);
int coll_reduce_scatter_block(struct coll *coll, struct reduction call);
int coll_reduce_scatter(struct coll *coll, struct reduction call, struct integers counts);

/* ---- Parts of other algorithms ---- */

/* These check nothing. The last sends no empty block, so both sides must agree on those. */
void allgather_blocks(struct coll *coll, struct dt_buffer own, const struct blocks *all);
void alltoall_regular(struct coll *coll, const struct blocks *sent, const struct blocks *received);
void alltoall_bruck(struct coll *coll, const struct blocks *sent, const struct blocks *received);
void alltoall_sparse(struct coll *coll, const struct blocks *sent, const struct blocks *received);

/* For a predefined operation and type, in host memory of the library's own. */
void allreduce_unchecked(struct coll *coll, void *out, const void *in, size_t bytes,
                         MPI_Datatype type, MPI_Op op);

/* The root's side of the linear algorithm, with one message for each peer. An intracommunicator's
 * root skips itself. The caller waits. */
void root_linear(struct coll *coll, enum direction direction, const struct blocks *all);

/* Gathers or scatters a vector that only the root has. `own` may be the root's chunk of it. */
void rooted_chunks(struct coll *coll, enum direction direction, const struct chunks *chunks,
                   void *vector, struct dt_buffer own, int root);

/* Allgathers in place: of a vector of `total` bytes, and of blocks with these sizes. */
void allgather_chunks(struct coll *coll, const struct chunks *chunks, void *vector, size_t total);
void allgather_list(struct coll *coll, const struct block_list *all, size_t mean, size_t largest);

/* Within the team. The first chooses the algorithm. */
void bcast_intra(struct coll *coll, struct dt_buffer data, int root);
void bcast_binomial(struct coll *coll, struct dt_buffer data, int root);

#endif
