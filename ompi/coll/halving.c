/* Reduce-scatter of chunks: recursive halving, and pairwise exchange where order matters. */
#include "ompi/coll/chunks.h"

/* Recursive halving, for any number of ranks. Each process holds partial results for a range of
 * chunks that begins with its own. In each round it sends the far half of that range to the process
 * whose chunk comes first there. */
static void reduce_scatter_halving(struct coll *coll, const struct chunks *chunks, void *vector,
                                   const void *in, void *spare)
{
    const struct team *team = &coll->team;
    for (int held = team->size, kept; held > 1; held = kept) {
        int handed = held / 2;
        kept = held - handed;
        int ahead = team_rank_after(team, team->rank, kept);
        struct chunk_range near = chunks_range(coll, chunks, team->rank, handed);
        void *arrived = in == vector ? spare : vector;

        chunks_send(coll, ahead, in, chunks_range(coll, chunks, ahead, handed));
        chunks_receive(coll, team_rank_after(team, team->rank, -kept), arrived, near);
        if (kept > handed && in != vector) {
            int middle = team_rank_after(team, team->rank, handed);
            coll_copy(coll, chunks_at(chunks, vector, middle), chunks_at(chunks, in, middle));
        }
        coll_wait(coll);
        for (int i = 0; i < near.count; i++) {
            size_t start = near.runs[i].start;
            coll_combine(coll, packed_at(vector, start),
                         packed_at(spare == arrived ? spare : in, start), packed_at(vector, start),
                         near.runs[i].bytes);
        }
        in = vector;
    }
}

void reduce_scatter_chunks(struct coll *coll, const struct chunks *chunks, void *vector,
                           const void *in, void *spare)
{
    if (coll->reducer.commutative)
        reduce_scatter_halving(coll, chunks, vector, in, spare);
    else
        reduce_scatter_pairwise(coll, chunks, chunks_at(chunks, vector, coll->team.rank).base, in,
                                spare);
}

/* Contributions arrive from ever lower ranks, and then from the last rank downwards, so each joins
 * one of two partial results from the left. */
void reduce_scatter_pairwise(struct coll *coll, const struct chunks *chunks, void *out,
                             const void *in, void *spare)
{
    const struct team *team = &coll->team;
    struct dt_buffer own = chunks_at(chunks, in, team->rank);
    const void *lower = coll_pack(coll, own);
    void *upper = packed_at(spare, own.bytes);

    for (int distance = 1; distance < team->size; distance++) {
        int to = team_rank_after(team, team->rank, distance);
        int from = team_rank_after(team, team->rank, -distance);
        bool begins_upper = from == team->size - 1;
        coll_send(coll, to, chunks_at(chunks, in, to));
        coll_receive(coll, from, dt_contiguous(begins_upper ? upper : spare, own.bytes));
        coll_wait(coll);
        if (from < team->rank) {
            coll_combine(coll, out, spare, lower, own.bytes);
            lower = out;
        } else if (!begins_upper) {
            coll_combine(coll, upper, spare, upper, own.bytes);
        }
    }
    if (team->rank < team->size - 1)
        coll_combine(coll, out, lower, upper, own.bytes);
    else
        coll_move(coll, out, lower, own.bytes);
}
