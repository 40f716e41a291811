/* MPI_Scan and MPI_Exscan. */
#include "ompi/coll/rules.h"
#include "ompi/coll/shared.h"
#include "ompi/coll/stages.h"

enum { STRETCH_PIECES = 64 };

/* Sends to the rank `distance` above, and receives from that far below; false if there is none. */
static bool pass_upward(struct coll *coll, int first, int64_t distance, const void *leaving,
                        void *arriving, size_t bytes)
{
    const struct team *team = &coll->team;
    bool receives = team->rank - distance >= first;
    if (team->rank + distance < team->size)
        coll_send(coll, (int)(team->rank + distance), dt_contiguous(leaving, bytes));
    if (receives)
        coll_receive(coll, (int)(team->rank - distance), dt_contiguous(arriving, bytes));
    coll_wait(coll);
    return receives;
}

static void scan_recursive_doubling(struct coll *coll, int first, void *out, const void *in,
                                    size_t bytes)
{
    void *spare = coll_spare(coll, bytes);
    for (int64_t distance = 1; distance < coll->team.size - first; distance *= 2) {
        if (pass_upward(coll, first, distance, in, spare, bytes)) {
            coll_combine(coll, out, spare, in, bytes);
            in = out;
        }
    }
    coll_move(coll, out, in, bytes);
}

/* An exclusive scan is an inclusive one of the inputs, shifted by a rank, among the ranks from 1
 * up. */
static void scan_whole(struct coll *coll, const struct operands *operands, bool exclusive)
{
    size_t bytes = operands->given.bytes;
    struct packed packed = operands_pack(coll, operands);
    if (exclusive) {
        void *shifted = packed.in == packed.out ? coll_spare(coll, bytes) : packed.out;
        if (!pass_upward(coll, 0, 1, packed.in, shifted, bytes))
            return;
        packed.in = shifted;
    }
    scan_recursive_doubling(coll, exclusive, packed.out, packed.in, bytes);
    coll_unpack(coll, operands->result, packed.out);
}

static void scan_by_posts(struct coll *coll, const struct operands *operands, bool exclusive)
{
    size_t bytes = operands->given.bytes;
    struct packed packed = operands_pack(coll, operands);
    scan_shared(coll, packed.out, packed.in, bytes, coll_spare(coll, 2 * bytes), exclusive);
    if (!exclusive || coll->team.rank > 0)
        coll_unpack(coll, operands->result, packed.out);
}

/* Pieces may be sent eagerly, and would pile up at a slow rank. So a rank begins a stretch of them
 * only once the next has received the stretch before. Both post their ends of that notice at the
 * same piece, since its sender may have to wait for the receive. */
static void keep_in_step(struct coll *coll, const struct segments *segments)
{
    const struct team *team = &coll->team;
    if (!segments->start || segments->start % (STRETCH_PIECES * segments->most))
        return;
    if (team->rank > 0)
        coll_send(coll, team->rank - 1, dt_contiguous(NULL, 0));
    if (team->rank + 1 < team->size)
        coll_receive(coll, team->rank + 1, dt_contiguous(NULL, 0));
}

static void scan_pipelined_chain(struct coll *coll, const struct operands *operands, bool exclusive,
                                 size_t piece)
{
    const struct team *team = &coll->team;
    bool receives = team->rank > 0, sends = team->rank + 1 < team->size;
    /* The first rank of an exclusive scan has no result, and its buffer stays as it is. */
    struct operands walked = {operands->given,
                              exclusive && !receives ? (struct dt_buffer){0} : operands->result};
    struct segments segments = segments_of(coll, &walked, piece);
    void *lower = coll_spare(coll, piece), *onward = exclusive ? coll_spare(coll, piece) : NULL;
    while (segments_next(coll, &segments)) {
        void *inclusive = exclusive ? onward : segments.out;
        keep_in_step(coll, &segments);
        if (receives)
            coll_receive(coll, team->rank - 1, dt_contiguous(lower, segments.bytes));
        coll_wait(coll);
        if (!receives)
            coll_move(coll, inclusive, segments.in, segments.bytes);
        else if (sends || !exclusive)
            coll_combine(coll, inclusive, lower, segments.in, segments.bytes);
        if (sends)
            coll_send(coll, team->rank + 1, dt_contiguous(inclusive, segments.bytes));
        if (exclusive && receives)
            coll_move(coll, segments.out, lower, segments.bytes);
    }
    coll_wait(coll);
}

void scan_in_team(struct coll *coll, const struct operands *operands, bool exclusive)
{
    const struct split *split = coll->team.split;
    size_t bytes = operands->given.bytes;
    unsigned unfit =
        (bytes ? 0 : ONLY(CHAIN)) | (split && split->groups->members ? ONLY(HIERARCHICAL) : 0);
    enum algorithm algorithm = coll_choose(coll, COLLECTIVE_SCAN, bytes, unfit);
    if (algorithm == ALGORITHM_HIERARCHICAL)
        scan_hierarchical(coll, operands, exclusive);
    else if (algorithm == ALGORITHM_CHAIN)
        scan_pipelined_chain(coll, operands, exclusive,
                             size_round_up(chain_piece_bytes(coll, bytes), coll->reducer.unit));
    else if (algorithm == ALGORITHM_SHARED)
        scan_by_posts(coll, operands, exclusive);
    else
        scan_whole(coll, operands, exclusive);
}

static int scan(struct coll *coll, const struct reduction *call, bool exclusive)
{
    const struct comm *comm = coll->comm;
    if (comm->local)
        return error_fail(MPI_ERR_COMM, "scans are not defined on an intercommunicator");
    /* Rank 0 of an exclusive scan has no result, but is refused one buffer for both like the rest.
     */
    bool checks_result = !exclusive || comm->rank > 0 || call->in == call->out;
    struct operands operands;
    int error = operands_check(coll, call, call->count, checks_result ? call->count : 0, &operands);
    if (error)
        return error;
    scan_in_team(coll, &operands, exclusive);
    return MPI_SUCCESS;
}

int coll_scan(struct coll *coll, struct reduction call)
{
    return scan(coll, &call, false);
}

int coll_exscan(struct coll *coll, struct reduction call)
{
    return scan(coll, &call, true);
}
