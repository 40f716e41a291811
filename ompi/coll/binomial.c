/* Broadcast, gather and scatter along a binomial tree. */
#include "ompi/coll/algorithms.h"

void bcast_binomial(struct coll *coll, struct dt_buffer data, int root)
{
    const struct team *team = &coll->team;
    struct tree tree = coll_tree(team, root);
    if (tree.relative) {
        coll_receive(coll, team_rank_after(team, team->rank, -tree.span), data);
        coll_wait(coll);
    }
    for (int64_t child = tree.span / 2, sent = 0; child > 0; child /= 2) {
        if (child < tree.remaining)
            coll_send(coll, team_rank_after(team, team->rank, child), data);
        if (++sent % COLL_WINDOW == 0)
            coll_wait(coll);
    }
    coll_wait(coll);
}

/* The memory that a process has for a gather or scatter. It begins at offset `origin` of the
 * vector, and goes on with the vector's start after its end. */
struct tree_buffer {
    const struct chunks *chunks;
    void *memory;
    size_t origin;
};

/* Moves the chunks of `ranks` processes, from the one `offset` after this process on. */
static void move_subtree(struct coll *coll, bool sending, int peer, struct tree_buffer buffer,
                         int64_t offset, int64_t ranks)
{
    const struct team *team = &coll->team;
    struct chunk_range range =
        chunks_range(coll, buffer.chunks, team_rank_after(team, team->rank, offset), ranks);
    for (struct chunk_run *run = range.runs; run < range.runs + range.count; run++) {
        if (run->start < buffer.origin)
            run->start += chunks_start(buffer.chunks, team->size);
        run->start -= buffer.origin;
    }
    if (sending)
        chunks_send(coll, peer, buffer.memory, range);
    else
        chunks_receive(coll, peer, buffer.memory, range);
    coll_wait(coll);
}

static void gather_or_scatter(struct coll *coll, enum direction direction,
                              struct tree_buffer buffer, int root)
{
    const struct team *team = &coll->team;
    struct tree tree = coll_tree(team, root);
    int64_t ranks = tree_size(tree);
    int parent = tree.relative ? team_rank_after(team, team->rank, -tree.span) : root;
    if (direction == FROM_ROOT && tree.relative)
        move_subtree(coll, false, parent, buffer, 0, ranks);
    for (int64_t turn = 1; turn < tree.span; turn *= 2) {
        /* The largest subtree takes longest, so a scatter begins with it and a gather ends with it.
         */
        int64_t child = direction == FROM_ROOT ? tree.span / 2 / turn : turn;
        if (child < ranks)
            move_subtree(coll, direction == FROM_ROOT, team_rank_after(team, team->rank, child),
                         buffer, child, child < ranks - child ? child : ranks - child);
    }
    if (direction == TOWARD_ROOT && tree.relative)
        move_subtree(coll, true, parent, buffer, 0, ranks);
}

void chunks_binomial(struct coll *coll, enum direction direction, const struct chunks *chunks,
                     void *vector, int root)
{
    gather_or_scatter(coll, direction, (struct tree_buffer){chunks, vector, 0}, root);
}

void chunks_binomial_subtree(struct coll *coll, enum direction direction,
                             const struct chunks *chunks, void *subtree, int root)
{
    struct tree_buffer buffer = {chunks, subtree, chunks_start(chunks, coll->team.rank)};
    gather_or_scatter(coll, direction, buffer, root);
}
