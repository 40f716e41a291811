/* A vector cut into one chunk for each rank, and the algorithms that move and reduce chunks. Long
 * broadcasts and reductions are built from these.
 *
 * Unless it says otherwise, a function needs room for the whole vector in every process, takes a
 * logarithmic number of rounds for any number of ranks, and moves no byte to a process twice. */
#ifndef TERN_OMPI_COLL_CHUNKS_H
#define TERN_OMPI_COLL_CHUNKS_H

#include "ompi/coll/coll.h"

struct chunks {
    const size_t *starts; /* the offset of each chunk, and of the end; or null, and then: */
    size_t each, unit;    /* every chunk has `each` bytes, */
    size_t longer;        /* and this many at the front have `unit` more */
    /* That of a view whose base is given as the vector; reduce_scatter_chunks needs it null. */
    const struct dt_layout *layout;
    unsigned mode; /* of their sends: see coll_send_as */
};

static inline struct chunks chunks_even(size_t bytes, size_t unit, int ranks)
{
    size_t units = bytes / unit;
    return (struct chunks){
        .each = units / (size_t)ranks * unit, .unit = unit, .longer = units % (size_t)ranks};
}

static inline size_t chunks_start(const struct chunks *chunks, int rank)
{
    if (chunks->starts)
        return chunks->starts[rank];
    return (size_t)rank * chunks->each + size_min((size_t)rank, chunks->longer) * chunks->unit;
}

static inline size_t chunks_bytes(const struct chunks *chunks, int rank)
{
    return chunks_start(chunks, rank + 1) - chunks_start(chunks, rank);
}

static inline struct dt_buffer chunks_at(const struct chunks *chunks, const void *vector, int rank)
{
    size_t start = chunks_start(chunks, rank);
    return (struct dt_buffer){packed_at(vector, start), chunks->layout,
                              chunks_start(chunks, rank + 1) - start};
}

/* ---- Stripes: a vector cut among some of the ranks ---- */

/* Their owners are `step` apart from `first`. Each has `each` bytes, as far as the vector goes. */
struct stripes {
    int first, step, count;
    size_t each;
};

static inline struct stripes stripes_cut(struct stripes stripes, size_t bytes, size_t unit)
{
    size_t count = (size_t)stripes.count;
    stripes.each = count == 1 ? bytes : size_round_up((bytes + count - 1) / count, unit);
    return stripes;
}

static inline int stripes_owner(const struct stripes *stripes, int stripe)
{
    return stripes->first + stripe * stripes->step;
}

/* `vector` is contiguous or a view. */
static inline struct dt_buffer stripes_at(const struct stripes *stripes, struct dt_buffer vector,
                                          int stripe)
{
    size_t start = size_min((size_t)stripe * stripes->each, vector.bytes);
    return dt_view_part(vector, start, size_min(stripes->each, vector.bytes - start));
}

/* The length of the pieces that pass along a chain of the team's processes. Shorter ones fill the
 * chain sooner, and longer ones cost fewer messages. */
size_t chain_piece_bytes(const struct coll *coll, size_t bytes);

/* ---- chunks.c ---- */

/* The chunks of consecutive ranks, modulo the size: two runs of bytes if they pass the last rank.
 * Each run travels as one message. */
struct chunk_range {
    const struct dt_layout *layout;
    unsigned mode;
    int count;
    struct chunk_run {
        size_t start, bytes;
    } runs[2];
};

struct chunk_range chunks_range(const struct coll *coll, const struct chunks *chunks, int first,
                                int64_t ranks);
void chunks_send(struct coll *coll, int peer, const void *vector, struct chunk_range range);
void chunks_receive(struct coll *coll, int peer, void *vector, struct chunk_range range);

/* ---- binomial.c ---- */

/* Binomial gather or scatter: brings every process's own chunk to the root, or the reverse. */
void chunks_binomial(struct coll *coll, enum direction direction, const struct chunks *chunks,
                     void *vector, int root);

/* The same for a process other than the root that has room only for its subtree: its own chunk,
 * followed by those of the others in tree_size. The other processes may use either function. */
void chunks_binomial_subtree(struct coll *coll, enum direction direction,
                             const struct chunks *chunks, void *subtree, int root);

/* ---- bruck.c ---- */

/* Brings every process's own chunk to all. The rank `complete`, unless it is MPI_PROC_NULL, has
 * them all already, and its vector is only read. */
void allgather_bruck(struct coll *coll, const struct chunks *chunks, void *vector, int complete);

/* ---- halving.c ---- */

/* Reduces the vectors `in`, leaving this process's chunk of the result in `vector`, which may be
 * `in`. `spare` has room for the vector, and for twice this process's chunk. There are at least two
 * ranks. It uses recursive halving if the operation is commutative, and else pairwise exchange. */
void reduce_scatter_chunks(struct coll *coll, const struct chunks *chunks, void *vector,
                           const void *in, void *spare);

/* Pairwise exchange, which keeps rank order and takes a round for each rank. `out` has room only
 * for this process's chunk and `spare` for two; `out` is that chunk of `in`, or lies outside `in`.
 * Only `in` can be a view. */
void reduce_scatter_pairwise(struct coll *coll, const struct chunks *chunks, void *out,
                             const void *in, void *spare);

#endif
