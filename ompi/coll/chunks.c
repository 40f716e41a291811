#include "ompi/coll/chunks.h"

struct chunk_range chunks_range(const struct coll *coll, const struct chunks *chunks, int first,
                                int64_t ranks)
{
    int size = coll->team.size;
    size_t start = chunks_start(chunks, first);
    if (first + ranks <= size)
        return (struct chunk_range){chunks->layout,
                                    chunks->mode,
                                    1,
                                    {{start, chunks_start(chunks, (int)(first + ranks)) - start}}};
    return (struct chunk_range){chunks->layout,
                                chunks->mode,
                                2,
                                {{start, chunks_start(chunks, size) - start},
                                 {0, chunks_start(chunks, (int)(first + ranks - size))}}};
}

static struct dt_buffer run_in(const void *vector, const struct chunk_range *range, int i)
{
    return (struct dt_buffer){packed_at(vector, range->runs[i].start), range->layout,
                              range->runs[i].bytes};
}

void chunks_send(struct coll *coll, int peer, const void *vector, struct chunk_range range)
{
    for (int i = 0; i < range.count; i++)
        coll_send_as(coll, peer, run_in(vector, &range, i), range.mode);
}

void chunks_receive(struct coll *coll, int peer, void *vector, struct chunk_range range)
{
    for (int i = 0; i < range.count; i++)
        coll_receive(coll, peer, run_in(vector, &range, i));
}

/* The best length is the geometric mean of the bytes for each hop and of those that a link moves in
 * the time that a message costs. */
size_t chain_piece_bytes(const struct coll *coll, size_t bytes)
{
    enum { SHORTEST = 4 << 10, LONGEST = 128 << 10, WITHIN_HOST = 32 << 10 };
    size_t piece = coll->team.hosts > 1 ? LONGEST : WITHIN_HOST;
    while (coll->team.hosts > 1 && piece > SHORTEST &&
           piece / SHORTEST * piece * (size_t)(coll->team.size - 2) > bytes)
        piece /= 2;
    return size_min(piece, runtime.settings.coll.segment_bytes);
}
