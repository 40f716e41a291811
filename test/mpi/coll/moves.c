#include "test/mpi/coll/moves.h"

/* The blocks of one buffer, in elements of its datatype. */
struct blocks {
    int count, counts[MOST_RANKS], displacements[MOST_RANKS], offsets[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    int items[MOST_RANKS], places[MOST_RANKS]; /* the same, in items */
};

enum pattern { GATHER, SCATTER, ALLGATHER, ALLTOALL };

static enum layout layout_for(const struct trial *trial, unsigned which)
{
    return (enum layout)((trial->draw + (unsigned)world_rank * (trial->draw / 7 + which)) %
                         LAYOUTS);
}

static int items_between(const struct trial *trial, enum pattern pattern, bool varied, int from,
                         int to)
{
    int key = pattern == SCATTER ? to : pattern == ALLTOALL ? from + to : from;
    if (!varied)
        return trial->items;
    return (key + (int)trial->draw) % 5 == 0 ? 0 : trial->items + key % 3;
}

static struct item item_between(enum pattern pattern, int from, int to, int index)
{
    return item_for(from, pattern == ALLGATHER ? 0 : to, index);
}

/* Blocks of the v and w calls lie in reverse order with gaps, or in some trials packed in order. */
static void lay_out(const struct trial *trial, struct buffer *buffer, struct blocks *blocks,
                    int count, bool varied)
{
    bool scattered = varied && trial->draw % 3;
    int end = 0;
    for (int turn = 0; turn < count; turn++) {
        int i = scattered ? count - 1 - turn : turn;
        blocks->places[i] = end + scattered;
        end = blocks->places[i] + blocks->items[i];
    }
    buffer_create(buffer, layout_for(trial, buffer == &trial->send), end);
    blocks->count = blocks->items[0] * buffer->per_item;
    for (int i = 0; i < count; i++) {
        blocks->counts[i] = blocks->items[i] * buffer->per_item;
        blocks->displacements[i] = blocks->places[i] * buffer->per_item;
        blocks->offsets[i] = blocks->places[i] * buffer->extent;
        blocks->types[i] = buffer->type;
    }
}

/* Makes this process's send or receive buffer, if the pattern gives it one. */
static void prepare_side(struct trial *trial, enum pattern pattern, bool varied, bool sending,
                         struct blocks *blocks)
{
    struct buffer *buffer = sending ? &trial->send : &trial->receive;
    bool rooted = pattern == GATHER || pattern == SCATTER;
    bool single = pattern == SCATTER ? !sending : pattern != ALLTOALL && sending;
    *blocks = (struct blocks){.count = -1};
    buffer->type = MPI_DATATYPE_NULL;
    if (rooted && (single ? trial->root < 0 : world_rank != trial->world_root))
        return;
    if (trial->in_place && (rooted ? single && world_rank == trial->world_root : sending)) {
        buffer->address = MPI_IN_PLACE;
        return;
    }

    int count = single ? 1 : trial->peer_count;
    const int *others = single ? &trial->world_root : trial->peers;
    for (int i = 0; i < count; i++)
        blocks->items[i] = items_between(trial, pattern, varied, sending ? world_rank : others[i],
                                         sending ? others[i] : world_rank);
    lay_out(trial, buffer, blocks, count, varied && !single);
    for (int i = 0; i < count; i++) {
        bool holds_input =
            sending || (trial->in_place && !single && (pattern == ALLTOALL || i == trial->rank));
        for (int k = 0; k < blocks->items[i]; k++) {
            int place = blocks->places[i] + k;
            if (holds_input)
                buffer_put(buffer, place, item_between(pattern, world_rank, others[i], k));
            if (!sending)
                buffer_expect(buffer, place, item_between(pattern, others[i], world_rank, k));
        }
    }
}

static struct blocks out, in;

static void prepare(struct trial *trial, enum pattern pattern, bool varied)
{
    prepare_side(trial, pattern, varied, true, &out);
    prepare_side(trial, pattern, varied, false, &in);
}

#define SEND t->send.address, out.count, t->send.type
#define SEND_V t->send.address, out.counts, out.displacements, t->send.type
#define SEND_W t->send.address, out.counts, out.offsets, out.types
#define RECEIVE t->receive.address, in.count, t->receive.type
#define RECEIVE_V t->receive.address, in.counts, in.displacements, t->receive.type
#define RECEIVE_W t->receive.address, in.counts, in.offsets, in.types

void trial_bcast(struct trial *t)
{
    struct buffer *buffer = &t->receive;
    buffer_create(buffer, layout_for(t, 0), t->items);
    for (int k = 0; k < t->items && t->root != MPI_PROC_NULL; k++)
        (world_rank == t->world_root ? buffer_put : buffer_expect)(buffer, k, item_for(1, 0, k));
    COLLECTIVE(t, Bcast, Ibcast, buffer->address, t->items * buffer->per_item, buffer->type,
               t->root);
}

void trial_gather(struct trial *t)
{
    prepare(t, GATHER, false);
    COLLECTIVE(t, Gather, Igather, SEND, RECEIVE, t->root);
    prepare(t, GATHER, true);
    COLLECTIVE(t, Gatherv, Igatherv, SEND, RECEIVE_V, t->root);
}

void trial_scatter(struct trial *t)
{
    prepare(t, SCATTER, false);
    COLLECTIVE(t, Scatter, Iscatter, SEND, RECEIVE, t->root);
    prepare(t, SCATTER, true);
    COLLECTIVE(t, Scatterv, Iscatterv, SEND_V, RECEIVE, t->root);
}

void trial_allgather(struct trial *t)
{
    prepare(t, ALLGATHER, false);
    COLLECTIVE(t, Allgather, Iallgather, SEND, RECEIVE);
    prepare(t, ALLGATHER, true);
    COLLECTIVE(t, Allgatherv, Iallgatherv, SEND, RECEIVE_V);
}

void trial_alltoall(struct trial *t)
{
    prepare(t, ALLTOALL, false);
    COLLECTIVE(t, Alltoall, Ialltoall, SEND, RECEIVE);
    prepare(t, ALLTOALL, true);
    COLLECTIVE(t, Alltoallv, Ialltoallv, SEND_V, RECEIVE_V);
    prepare(t, ALLTOALL, true);
    COLLECTIVE(t, Alltoallw, Ialltoallw, SEND_W, RECEIVE_W);
}
