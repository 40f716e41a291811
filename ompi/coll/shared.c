#include "ompi/coll/shared.h"

/* Programs count on a short broadcast to return at the root, as on a short send. */
enum { BCAST_LENDS_ABOVE = 64 << 10 };

static struct post_portion whole_of(size_t bytes, int reader)
{
    return (struct post_portion){reader, bytes, parts_whole(bytes)};
}

void bcast_shared(struct coll *coll, struct dt_buffer data, int root)
{
    coll_next_turn(coll);
    if (coll->team.rank != root) {
        coll_read(coll, root, whole_of(data.bytes, coll->team.rank), data);
        return;
    }
    coll_post(coll, coll_everybody(coll), data, parts_whole(data.bytes),
              PML_MAY_STREAM | PML_MAY_SEND | (data.bytes > BCAST_LENDS_ABOVE ? PML_MAY_LEND : 0));
    coll_wait(coll);
}

/* ---- Reducing ---- */

/* The others' parts join this process's own from the left, and then from the right. So operands
 * keep their order, nothing is copied, and the processes begin with different writers. */
static void fold_around_own(struct coll *coll, struct post_portion portion, void *out,
                            const void *own, void *spare)
{
    const struct team *team = &coll->team;
    coll_expect_posts(coll);
    for (int step = 1; step < team->size; step++, own = out) {
        bool is_left = step <= team->rank;
        coll_read_and_combine(coll, is_left ? team->rank - step : step, portion, spare,
                              (struct operand_step){out, own, is_left});
    }
}

void shared_reduce_stripes(struct coll *coll, const struct stripes *stripes, void *out,
                           const void *in, size_t bytes, void *spare)
{
    struct pml_readers owners = coll_readers(coll, stripes->first, stripes->step, stripes->count);
    size_t each = stripes->each, slice = each, at = 0;
    if (each * (size_t)stripes->count > COLL_POST_BYTES)
        slice = size_round_up(COLL_POST_BYTES / (size_t)stripes->count, coll->reducer.unit);
    do {
        struct pml_parts parts = {each, size_min(slice, each - at)};
        size_t left = bytes - size_min(at, bytes);
        coll_next_turn(coll);
        coll_post(coll, owners, dt_contiguous(packed_at(in, at), left), parts, PML_MAY_LEND);
        if (owners.own >= 0)
            fold_around_own(coll, (struct post_portion){owners.own, left, parts},
                            packed_at(out, at), packed_at(in, (size_t)owners.own * each + at),
                            spare);
        at += slice;
    } while (at < each);
    coll_wait(coll);
}

void shared_gather_stripes(struct coll *coll, const struct stripes *stripes,
                           struct dt_buffer vector, int root)
{
    int rank = coll->team.rank;
    int own = coll_readers(coll, stripes->first, stripes->step, stripes->count).own;
    struct pml_readers readers =
        root == EVERY_RANK ? coll_everybody(coll) : coll_readers(coll, root, 1, 1);
    size_t at = 0;
    do {
        coll_next_turn(coll);
        for (int turn = 0; turn < stripes->count; turn++) {
            int stripe = (turn + (own >= 0 ? own : rank)) % stripes->count;
            struct dt_buffer part = stripes_at(stripes, vector, stripe);
            size_t start = size_min(at, part.bytes);
            part = dt_view_part(part, start, size_min(COLL_POST_BYTES, part.bytes - start));
            if (stripe == own)
                coll_post(coll, readers, part, parts_whole(part.bytes),
                          PML_MAY_LEND | PML_MAY_SEND);
            else if (readers.own >= 0)
                coll_read(coll, stripes_owner(stripes, stripe), whole_of(part.bytes, readers.own),
                          part);
        }
        at += COLL_POST_BYTES;
    } while (at < stripes->each);
    coll_wait(coll);
}

/* All must get the same bits, so all combine strictly from left to right. */
void allreduce_shared_direct(struct coll *coll, void *out, const void *in, size_t bytes,
                             void *spare)
{
    const struct team *team = &coll->team;
    struct post_portion portion = whole_of(bytes, team->rank);
    void *sum = out == in ? packed_at(spare, bytes) : out;
    coll_next_turn(coll);
    coll_post(coll, coll_everybody(coll), dt_contiguous(in, bytes), portion.parts, PML_MAY_LEND);
    coll_expect_posts(coll);
    if (team->rank < 2)
        coll_read_and_combine(coll, 1 - team->rank, portion, spare,
                              (struct operand_step){sum, in, team->rank == 1});
    else
        coll_read(coll, 0, portion, dt_contiguous(sum, bytes));
    for (int writer = team->rank < 2 ? 2 : 1; writer < team->size; writer++)
        if (writer == team->rank)
            coll_combine(coll, sum, sum, in, bytes);
        else
            coll_read_and_combine(coll, writer, portion, spare,
                                  (struct operand_step){sum, sum, false});
    coll_wait(coll);
    coll_move(coll, out, sum, bytes);
}

void scan_shared(struct coll *coll, void *out, const void *in, size_t bytes, void *spare,
                 bool exclusive)
{
    const struct team *team = &coll->team;
    void *sum = out == in ? packed_at(spare, bytes) : out;
    const void *right = exclusive ? NULL : in;
    coll_next_turn(coll);
    coll_post(coll, coll_readers(coll, team->rank + 1, 1, team->size - team->rank - 1),
              dt_contiguous(in, bytes), parts_whole(bytes), PML_MAY_LEND);
    for (int writer = team->rank - 1; writer >= 0; writer--, right = sum) {
        struct post_portion portion = whole_of(bytes, team->rank - writer - 1);
        if (exclusive && writer == team->rank - 1)
            coll_read(coll, writer, portion, dt_contiguous(sum, bytes));
        else
            coll_read_and_combine(coll, writer, portion, spare,
                                  (struct operand_step){sum, right, true});
    }
    coll_wait(coll);
    if (!exclusive || team->rank > 0)
        coll_move(coll, out, right, bytes);
}

/* ---- Blocks ---- */

void allgather_shared(struct coll *coll, struct dt_buffer own, const struct block_list *all,
                      size_t largest)
{
    const struct team *team = &coll->team;
    if (largest > COLL_POST_BYTES) { /* the streams follow one another */
        coll_copy_unless_same(coll, all->at(all, team->rank), own);
        for (int root = 0; root < team->size; root++)
            bcast_shared(coll, root == team->rank ? own : all->at(all, root), root);
        return;
    }
    coll_next_turn(coll);
    coll_post(coll, coll_everybody(coll), own, parts_whole(own.bytes), PML_MAY_LEND);
    coll_expect_posts(coll);
    coll_copy_unless_same(coll, all->at(all, team->rank), own);
    for (int distance = 1; distance < team->size; distance++) {
        int writer = team_rank_after(team, team->rank, distance);
        struct dt_buffer block = all->at(all, writer);
        coll_read(coll, writer, whole_of(block.bytes, team->rank), block);
    }
    coll_wait(coll);
}

void alltoall_shared(struct coll *coll, struct dt_buffer sent, const struct blocks *received)
{
    const struct team *team = &coll->team;
    struct dt_buffer to = coll_view(coll, received->whole);
    size_t each = received->largest, slice = size_max(COLL_POST_BYTES / (size_t)team->size, 1);
    size_t at = 0;
    do {
        struct post_portion portion = {
            team->rank, sent.bytes - at, {each, size_min(slice, each - at)}};
        coll_next_turn(coll);
        coll_post(coll, coll_everybody(coll), dt_view_part(sent, at, portion.total), portion.parts,
                  PML_MAY_LEND);
        coll_expect_posts(coll);
        for (int distance = 0; distance < team->size; distance++) {
            int writer = team_rank_after(team, team->rank, distance);
            size_t start = (size_t)writer * each + at;
            struct dt_buffer part = dt_view_part(to, start, portion.parts.each);
            if (distance)
                coll_read(coll, writer, portion, part);
            else
                coll_copy(coll, part, dt_view_part(sent, start, part.bytes));
        }
        at += slice;
    } while (at < each);
    coll_wait(coll);
}
