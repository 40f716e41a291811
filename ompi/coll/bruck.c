/* Bruck's algorithms for allgather and all-to-all. In round k, each process exchanges messages with
 * those 2^k ranks before and after it, so any number of ranks takes a logarithmic number of rounds.
 */
#include "ompi/coll/algorithms.h"

/* Each round doubles the number of chunks that a process holds, from its own on. They are received
 * at their final offsets, so no rotation is needed at the end. */
void allgather_bruck(struct coll *coll, const struct chunks *chunks, void *vector, int complete)
{
    const struct team *team = &coll->team;
    for (int64_t held = 1; held < team->size; held *= 2) {
        int64_t ranks = held < team->size - held ? held : team->size - held;
        int ahead = team_rank_after(team, team->rank, held);
        int behind = team_rank_after(team, team->rank, -held);
        if (behind != complete)
            chunks_send(coll, behind, vector, chunks_range(coll, chunks, team->rank, ranks));
        if (team->rank != complete)
            chunks_receive(coll, ahead, vector, chunks_range(coll, chunks, ahead, ranks));
        coll_wait(coll);
    }
}

/* Copies the slots whose number has `bit` set to a message, or back. Returns the message. */
static struct dt_buffer copy_slots(struct coll *coll, void *slots, size_t block, size_t bit,
                                   void *message, bool filling)
{
    size_t ranks = (size_t)coll->team.size, filled = 0;
    for (size_t slot = bit; slot < ranks; slot += 2 * bit) {
        size_t bytes = size_min(bit, ranks - slot) * block;
        void *run = packed_at(slots, slot * block), *part = packed_at(message, filled);
        coll_move(coll, filling ? part : run, filling ? run : part, bytes);
        filled += bytes;
    }
    return dt_contiguous(message, filled);
}

/* Among a power of two of ranks, the hops are a hypercube's. Those go both ways, and so
 * connect half as many pairs. */
static int rank_after_hops(const struct team *team, int64_t hops, int direction)
{
    return team->size & (team->size - 1) ? team_rank_after(team, team->rank, direction * hops)
                                         : team->rank ^ (int)hops;
}

/* Slot i holds a block that makes one hop for each bit of i. */
void alltoall_bruck(struct coll *coll, const struct blocks *sent, const struct blocks *received)
{
    const struct team *team = &coll->team;
    struct chunks chunks = {.each = received->largest};
    void *slots = coll_scratch(coll, received->total);
    void *leaving = coll_scratch(coll, received->total);
    void *arriving = packed_at(leaving, received->total / 2);

    for (int slot = 0; slot < team->size; slot++)
        coll_copy(coll, chunks_at(&chunks, slots, slot),
                  blocks_at(sent, rank_after_hops(team, slot, 1)));
    for (int64_t bit = 1; bit < team->size; bit *= 2) {
        struct dt_buffer message = copy_slots(coll, slots, chunks.each, (size_t)bit, leaving, true);
        coll_send(coll, rank_after_hops(team, bit, 1), message);
        coll_receive(coll, rank_after_hops(team, bit, -1), dt_contiguous(arriving, message.bytes));
        coll_wait(coll);
        copy_slots(coll, slots, chunks.each, (size_t)bit, arriving, false);
    }
    for (int slot = 0; slot < team->size; slot++)
        coll_copy(coll, blocks_at(received, rank_after_hops(team, slot, -1)),
                  chunks_at(&chunks, slots, slot));
}
