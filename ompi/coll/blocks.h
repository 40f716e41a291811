/* The checked buffer arguments of collectives. Checking keeps their types alive for the steps. */
#ifndef TERN_OMPI_COLL_BLOCKS_H
#define TERN_OMPI_COLL_BLOCKS_H

#include "ompi/coll/chunks.h"
#include "ompi/core/integers.h"

enum blocks_form {
    BLOCKS_REGULAR, /* `count` of `type` each, one after another */
    BLOCKS_SAME,    /* as BLOCKS_REGULAR, but every block is the first */
    BLOCKS_V,       /* `counts` of `type`, at `displacements` extents */
    BLOCKS_W,       /* `counts` of `types`, at `displacements` bytes */
};

/* A buffer with one block for each peer. It refers to the caller's arrays, so it lasts only for
 * the call; the blocks taken from it last as long as the operation. */
struct blocks {
    enum blocks_form form;
    const void *address;
    MPI_Count count;
    struct integers counts, displacements;
    MPI_Datatype type;
    const MPI_Datatype *types;

    /* Set by blocks_check. */
    ptrdiff_t unit;        /* of displacements, in bytes */
    size_t total, largest; /* in bytes */
    struct dt_buffer first;
    struct dt_buffer whole; /* set by blocks_check_whole */
};

static inline struct blocks blocks_regular(const void *address, MPI_Count count, MPI_Datatype type)
{
    return (struct blocks){BLOCKS_REGULAR, address, .count = count, .type = type};
}

static inline struct blocks blocks_same(const void *address, MPI_Count count, MPI_Datatype type)
{
    return (struct blocks){BLOCKS_SAME, address, .count = count, .type = type};
}

static inline struct blocks blocks_v(const void *address, struct integers counts,
                                     struct integers displacements, MPI_Datatype type)
{
    return (struct blocks){BLOCKS_V, address, .counts = counts, .displacements = displacements,
                           .type = type};
}

static inline struct blocks blocks_w(const void *address, struct integers counts,
                                     struct integers displacements, const MPI_Datatype *types)
{
    return (struct blocks){BLOCKS_W, address, .counts = counts, .displacements = displacements,
                           .types = types};
}

/* `count` blocks of `each` bytes, in host memory of the library's own. They need no check. */
static inline struct blocks blocks_packed(const void *address, size_t each, int count)
{
    return (struct blocks){BLOCKS_REGULAR,
                           address,
                           .count = (MPI_Count)each,
                           .unit = 1,
                           .total = each * (size_t)count,
                           .largest = each,
                           .first = dt_contiguous(address, each)};
}

static inline bool blocks_are_regular(const struct blocks *blocks)
{
    return blocks->form == BLOCKS_REGULAR || blocks->form == BLOCKS_SAME;
}

int blocks_check(struct coll *coll, struct blocks *blocks, int count);
struct dt_buffer blocks_at(const struct blocks *blocks, int index);

/* After that, for BLOCKS_REGULAR: finds all the blocks as one buffer. */
int blocks_check_whole(struct coll *coll, struct blocks *blocks, int count);

/* A block for each rank of the team, from whatever this is a part of. */
struct block_list {
    struct dt_buffer (*at)(const struct block_list *list, int rank);
};

/* How the first `count` blocks lie when packed one after another. */
struct chunks blocks_chunks(struct coll *coll, const struct blocks *blocks, int count);

/* The blocks' own memory if they lie packed already, else scratch; and the copies between the
 * blocks and that, which do nothing in the first case. */
void *blocks_room(struct coll *coll, const struct blocks *blocks, int count);
void blocks_pack(struct coll *coll, const struct blocks *blocks, int count, void *packed);
void blocks_unpack(struct coll *coll, const struct blocks *blocks, int count, const void *packed);

static ALWAYS_INLINE int check_buffer(struct coll *coll, const void *address, MPI_Count count,
                                      MPI_Datatype type, struct dt_buffer *buffer)
{
    struct type *owner;
    int error = type_buffer(address, count, type, buffer, &owner);
    if (LIKELY(!error))
        coll_keep(coll, owner);
    return error;
}

/* Refuses a send buffer that is the receive buffer. */
static inline int check_distinct(struct dt_buffer sent, struct dt_buffer received)
{
    if (UNLIKELY(sent.base == received.base) && sent.layout == received.layout && sent.bytes &&
        received.bytes)
        return error_fail(MPI_ERR_BUFFER,
                          "the send and receive buffers are the same, at %p: use "
                          "MPI_IN_PLACE",
                          sent.base);
    return MPI_SUCCESS;
}

/* Checks the buffer for this process's own block, which is `all`'s if that is given in place.
 * `all` has been checked, or is null. */
int check_own(struct coll *coll, const struct blocks *own, const struct blocks *all,
              struct dt_buffer *buffer);

int check_root(const struct comm *comm, int root);

static inline bool is_root(const struct comm *comm, int root)
{
    return root == (comm->local ? MPI_ROOT : comm->rank);
}

/* On an intercommunicator, MPI_IN_PLACE is left for the buffer's check to refuse. */
static inline bool is_in_place(const struct comm *comm, const void *address)
{
    return address == MPI_IN_PLACE && !comm->local;
}

#endif
