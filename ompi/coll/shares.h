/* A vector cut into one share for each rank, and the ways of moving shares about. Each
 * process has room for the whole vector, and a share is at the same offset in all of them. Unless
 * it says otherwise, a function takes a logarithmic number of rounds, for any number of ranks, and
 * moves no byte to a process twice. */
#ifndef TERN_OMPI_COLL_SHARES_H
#define TERN_OMPI_COLL_SHARES_H

#include "ompi/coll/coll.h"

struct shares {
    const size_t *starts; /* the offset of each share, and of the end; or null, and then: */
    size_t each, unit;    /* every share has `each` bytes, */
    size_t longer;        /* and this many at the front have `unit` more */
    /* That of a view whose base is given as the vector; shares_reduce needs it null. */
    const struct dt_layout *layout;
};

static inline struct shares shares_even(size_t bytes, size_t unit, int ranks)
{
    size_t units = bytes / unit;
    return (struct shares){
        .each = units / (size_t)ranks * unit, .unit = unit, .longer = units % (size_t)ranks};
}

static inline size_t shares_start(const struct shares *shares, int rank)
{
    if (shares->starts)
        return shares->starts[rank];
    return (size_t)rank * shares->each + size_min((size_t)rank, shares->longer) * shares->unit;
}

static inline struct dt_buffer shares_at(const struct shares *shares, const void *vector, int rank)
{
    size_t start = shares_start(shares, rank);
    return (struct dt_buffer){packed_at(vector, start), shares->layout,
                              shares_start(shares, rank + 1) - start};
}

/* Brings every process's own share to the root, or the reverse. */
void shares_tree(struct coll *coll, enum direction direction, const struct shares *shares,
                 void *vector, int root);

/* Brings every process's own share to all. The rank `complete`, unless it is MPI_PROC_NULL, has
 * them all already, and its vector is only read. */
void shares_allgather(struct coll *coll, const struct shares *shares, void *vector, int complete);

/* Reduces the vectors `in`, leaving this process's share of the result in `vector`, which may be
 * `in`. `spare` has room for the vector, and for twice this process's share. The operation must be
 * commutative for the rounds to be logarithmic. There are at least two ranks. */
void shares_reduce(struct coll *coll, const struct shares *shares, void *vector, const void *in,
                   void *spare);

/* As shares_reduce, but in rank order and with a round for each rank. `out` has room only for this
 * process's share and `spare` for two; `out` is that share of `in`, or lies outside `in`. Only `in`
 * can be a view. */
void shares_reduce_in_order(struct coll *coll, const struct shares *shares, void *out,
                            const void *in, void *spare);

#endif
