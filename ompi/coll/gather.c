/* MPI_Gather, MPI_Scatter, MPI_Allgather and their v forms. */
#include "ompi/coll/algorithms.h"

enum {
    BINOMIAL_RANKS_FROM = 9,
    BINOMIAL_BLOCK_UP_TO = 1024,
    RING_BLOCK_FROM = 32 * 1024,      /* the mean over the ranks */
    SEPARATE_BLOCK_FROM = 128 * 1024, /* the same; each is worth a broadcast of its own */
};

/* The root's side of the linear algorithm, with one message for each peer. An intracommunicator's
 * root skips itself. */
static void root_linear(struct coll *coll, enum direction direction, const struct blocks *all)
{
    const struct comm *comm = coll->comm;
    for (int peer = 0, started = 0; peer < comm->peer_count; peer++) {
        if (!comm->local && peer == comm->rank)
            continue;
        /* The caller may have one transfer of its own outstanding. */
        if (++started % COLL_WINDOW == 0)
            coll_wait(coll);
        coll_with_child(coll, direction, peer, blocks_at(all, peer));
    }
}

/* Moves this process's block between its own buffer and its slot among all the blocks. */
static void copy_own(struct coll *coll, enum direction direction, struct dt_buffer slot,
                     struct dt_buffer own)
{
    coll_copy_unless_same(coll, direction == TOWARD_ROOT ? slot : own,
                          direction == TOWARD_ROOT ? own : slot);
}

static void binomial_at_root(struct coll *coll, enum direction direction, struct dt_buffer own,
                             const struct blocks *all)
{
    const struct comm *comm = coll->comm;
    struct chunks chunks = {.each = all->largest};
    void *packed = blocks_room(coll, all, comm->size);
    if (direction == TOWARD_ROOT) {
        copy_own(coll, direction, chunks_at(&chunks, packed, comm->rank), own);
        chunks_binomial(coll, direction, &chunks, packed, comm->rank);
        blocks_unpack(coll, all, comm->size, packed);
    } else {
        blocks_pack(coll, all, comm->size, packed);
        chunks_binomial(coll, direction, &chunks, packed, comm->rank);
        copy_own(coll, direction, blocks_at(all, comm->rank), own);
    }
}

/* It takes memory only for the blocks that pass through it: a leaf, for its own. */
static void binomial_below_root(struct coll *coll, enum direction direction, struct dt_buffer own,
                                int root)
{
    struct chunks chunks = {.each = own.bytes};
    void *subtree = coll_scratch(coll, (size_t)tree_size(coll_tree(coll->comm, root)) * own.bytes);
    if (direction == TOWARD_ROOT)
        copy_own(coll, direction, dt_contiguous(subtree, own.bytes), own);
    chunks_binomial_subtree(coll, direction, &chunks, subtree, root);
    if (direction == FROM_ROOT)
        copy_own(coll, direction, dt_contiguous(subtree, own.bytes), own);
}

/* Checks the buffer for this process's own block, which is `all`'s if that is given in place.
 * `all` has been checked, or is null. */
static int check_own(struct coll *coll, const struct blocks *own, const struct blocks *all,
                     struct dt_buffer *buffer)
{
    const struct comm *comm = coll->comm;
    if (all && is_in_place(comm, own->address)) {
        *buffer = blocks_at(all, comm->rank);
        return MPI_SUCCESS;
    }
    int error = check_buffer(coll, own->address, own->count, own->type, buffer);
    return error || !all || comm->local ? error
                                        : check_distinct(*buffer, blocks_at(all, comm->rank));
}

static int rooted(struct coll *coll, enum direction direction, const struct blocks *own,
                  struct blocks *all, int root)
{
    const struct comm *comm = coll->comm;
    bool is_the_root = is_root(comm, root);
    struct dt_buffer mine = {0};
    int error = check_root(comm, root);
    if (!error && is_the_root)
        error = blocks_check(coll, all, comm->peer_count);
    if (!error && root >= 0)
        error = check_own(coll, own, is_the_root ? all : NULL, &mine);
    if (error || root == MPI_PROC_NULL)
        return error;

    if (!comm->local && blocks_are_regular(all) && comm->size >= BINOMIAL_RANKS_FROM &&
        (is_the_root ? all->largest : mine.bytes) <= BINOMIAL_BLOCK_UP_TO) {
        if (is_the_root)
            binomial_at_root(coll, direction, mine, all);
        else
            binomial_below_root(coll, direction, mine, root);
        return MPI_SUCCESS;
    }
    coll_deliver(coll, COLL_DIRECT);
    if (is_the_root)
        root_linear(coll, direction, all);
    else
        coll_with_parent(coll, direction, root, mine);
    if (is_the_root && !comm->local)
        copy_own(coll, direction, blocks_at(all, root), mine);
    coll_wait(coll);
    return MPI_SUCCESS;
}

int coll_gather(struct coll *coll, struct blocks own, struct blocks all, int root)
{
    return rooted(coll, TOWARD_ROOT, &own, &all, root);
}

int coll_scatter(struct coll *coll, struct blocks all, struct blocks own, int root)
{
    return rooted(coll, FROM_ROOT, &own, &all, root);
}

static void allgather_ring(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    const struct comm *comm = coll->comm;
    int ahead = coll_rank_after(comm, comm->rank, 1),
        behind = coll_rank_after(comm, comm->rank, -1);
    struct dt_buffer passed = own;
    for (int distance = 1; distance < comm->size; distance++) {
        coll_send(coll, ahead, passed);
        passed = blocks_at(all, coll_rank_after(comm, comm->rank, -distance));
        coll_receive(coll, behind, passed);
        coll_wait(coll);
    }
    copy_own(coll, TOWARD_ROOT, blocks_at(all, comm->rank), own);
}

static void allgather_packed_bruck(struct coll *coll, struct dt_buffer own,
                                   const struct blocks *all)
{
    const struct comm *comm = coll->comm;
    struct chunks chunks = blocks_chunks(coll, all, comm->size);
    void *packed = blocks_room(coll, all, comm->size);
    copy_own(coll, TOWARD_ROOT, chunks_at(&chunks, packed, comm->rank), own);
    allgather_bruck(coll, &chunks, packed, MPI_PROC_NULL);
    blocks_unpack(coll, all, comm->size, packed);
}

/* Rank 0 of each group gathers the other group's blocks, and broadcasts them. */
static void allgather_inter(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    struct comm *comm = coll->comm;
    coll_send(coll, 0, own);
    if (comm->rank == 0)
        root_linear(coll, TOWARD_ROOT, all);
    coll_wait(coll);

    coll->comm = comm->local;
    if (all->total / (size_t)comm->peer_count >= SEPARATE_BLOCK_FROM) {
        for (int peer = 0; peer < comm->peer_count; peer++)
            bcast_intra(coll, blocks_at(all, peer), 0);
        return;
    }
    void *packed = blocks_room(coll, all, comm->peer_count);
    if (comm->rank == 0)
        blocks_pack(coll, all, comm->peer_count, packed);
    bcast_intra(coll, dt_contiguous(packed, all->total), 0);
    if (comm->rank != 0)
        blocks_unpack(coll, all, comm->peer_count, packed);
}

void allgather_blocks(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    const struct comm *comm = coll->comm;
    if (comm->local)
        allgather_inter(coll, own, all);
    else if (comm->size <= 2 || all->total / (size_t)comm->size >= RING_BLOCK_FROM)
        allgather_ring(coll, own, all);
    else
        allgather_packed_bruck(coll, own, all);
}

int coll_allgather(struct coll *coll, struct blocks own, struct blocks all)
{
    struct dt_buffer mine;
    int error = blocks_check(coll, &all, coll->comm->peer_count);
    if (!error && !(error = check_own(coll, &own, &all, &mine)))
        allgather_blocks(coll, mine, &all);
    return error;
}
