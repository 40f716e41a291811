/* MPI_Gather, MPI_Scatter and their v forms. */
#include "ompi/coll/rules.h"
#include "ompi/coll/stages.h"

void root_linear(struct coll *coll, enum direction direction, const struct blocks *all)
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

static enum algorithm choose(const struct coll *coll, enum direction direction, size_t mean,
                             unsigned unfit)
{
    return coll_choose(coll, direction == TOWARD_ROOT ? COLLECTIVE_GATHER : COLLECTIVE_SCATTER,
                       mean, unfit);
}

/* It takes memory only for the chunks that pass through it: a leaf, for its own. */
static void binomial_below_root(struct coll *coll, enum direction direction,
                                const struct chunks *chunks, struct dt_buffer own, int root)
{
    struct chunk_range range =
        chunks_range(coll, chunks, coll->team.rank, tree_size(coll_tree(&coll->team, root)));
    void *subtree = coll_spare(coll, range.runs[0].bytes + range.runs[1].bytes);
    struct dt_buffer slot = dt_contiguous(subtree, chunks_bytes(chunks, coll->team.rank));
    if (direction == TOWARD_ROOT)
        copy_own(coll, direction, slot, own);
    chunks_binomial_subtree(coll, direction, chunks, subtree, root);
    if (direction == FROM_ROOT)
        copy_own(coll, direction, slot, own);
}

void rooted_chunks(struct coll *coll, enum direction direction, const struct chunks *chunks,
                   void *vector, struct dt_buffer own, int root)
{
    const struct team *team = &coll->team;
    size_t mean = chunks_start(chunks, team->size) / (size_t)team->size;
    bool is_binomial = choose(coll, direction, mean, ONLY(HIERARCHICAL)) == ALGORITHM_BINOMIAL;
    if (team->rank != root) {
        if (is_binomial)
            binomial_below_root(coll, direction, chunks, own, root);
        else
            coll_with_parent(coll, direction, root, own);
        coll_wait(coll);
        return;
    }
    copy_own(coll, direction, chunks_at(chunks, vector, root), own);
    if (is_binomial)
        chunks_binomial(coll, direction, chunks, vector, root);
    for (int distance = 1; !is_binomial && distance < team->size; distance++) {
        int peer = team_rank_after(team, root, distance);
        coll_with_child(coll, direction, peer, chunks_at(chunks, vector, peer));
        if (distance % COLL_WINDOW == 0)
            coll_wait(coll);
    }
    coll_wait(coll);
}

static void rooted_binomial(struct coll *coll, enum direction direction, struct dt_buffer own,
                            const struct blocks *all, int root)
{
    int ranks = coll->team.size;
    if (coll->team.rank != root) {
        binomial_below_root(coll, direction, &(struct chunks){.each = own.bytes}, own, root);
        return;
    }
    struct chunks chunks = {.each = all->largest};
    void *packed = blocks_room(coll, all, ranks);
    if (direction == TOWARD_ROOT) {
        copy_own(coll, direction, chunks_at(&chunks, packed, root), own);
        chunks_binomial(coll, direction, &chunks, packed, root);
        blocks_unpack(coll, all, ranks, packed);
    } else {
        blocks_pack(coll, all, ranks, packed);
        chunks_binomial(coll, direction, &chunks, packed, root);
        copy_own(coll, direction, blocks_at(all, root), own);
    }
}

/* The hierarchical algorithm copies the root's whole buffer, unless that lies sorted at a leader.
 */
static unsigned unfit_for_memory(const struct coll *coll, size_t each, int root)
{
    enum { SHORT_BLOCK = 1024, MOST_COPIED = 64 << 20 };
    const struct split *split = coll->team.split;
    if (!split || each <= SHORT_BLOCK || each * (size_t)coll->team.size <= MOST_COPIED)
        return 0;
    bool is_copied =
        split->groups->members || split_leader_at(split, partition_seat(split->groups, root)) < 0;
    return is_copied ? ONLY(HIERARCHICAL) : 0;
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

    size_t each = is_the_root ? all->largest : mine.bytes;
    enum algorithm algorithm =
        comm->local || !blocks_are_regular(all)
            ? ALGORITHM_LINEAR
            : choose(coll, direction, each, unfit_for_memory(coll, each, root));
    if (algorithm == ALGORITHM_HIERARCHICAL)
        rooted_hierarchical(coll, direction, mine, all, each, root);
    else if (algorithm == ALGORITHM_BINOMIAL)
        rooted_binomial(coll, direction, mine, all, root);
    if (algorithm != ALGORITHM_LINEAR)
        return MPI_SUCCESS;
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
