/* Algorithms for a team that shares memory. A process writes its data once, for all its readers,
 * and they copy or combine it from there. */
#ifndef TERN_OMPI_COLL_SHARED_H
#define TERN_OMPI_COLL_SHARED_H

#include "ompi/coll/blocks.h"
#include "ompi/coll/post.h"

void bcast_shared(struct coll *coll, struct dt_buffer data, int root);

/* Gives each stripe's owner the reduction of that stripe of the vectors `in`, at `out`. That may be
 * its stripe of `in`. `spare` has room for a stripe, or for COLL_POST_BYTES and a unit. */
void shared_reduce_stripes(struct coll *coll, const struct stripes *stripes, void *out,
                           const void *in, size_t bytes, void *spare);

/* Brings each stripe of the vector, which is contiguous or a view, from its owner to the root. That
 * may be EVERY_RANK. */
void shared_gather_stripes(struct coll *coll, const struct stripes *stripes,
                           struct dt_buffer vector, int root);

/* Every process combines all the vectors. `spare` has room for two. */
void allreduce_shared_direct(struct coll *coll, void *out, const void *in, size_t bytes,
                             void *spare);

/* Each process combines the vectors of those before it. `spare` has room for two. */
void scan_shared(struct coll *coll, void *out, const void *in, size_t bytes, void *spare,
                 bool exclusive);

/* `own` may be this process's block of `all`. */
void allgather_shared(struct coll *coll, struct dt_buffer own, const struct block_list *all,
                      size_t largest);

/* `sent` is contiguous or a view, and has a block as long as those received for each rank. */
void alltoall_shared(struct coll *coll, struct dt_buffer sent, const struct blocks *received);

#endif
