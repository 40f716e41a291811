#include "ompi/coll/chunks.h"

struct chunk_range chunks_range(const struct coll *coll, const struct chunks *chunks, int first,
                                int64_t ranks)
{
    int size = coll->comm->size;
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
