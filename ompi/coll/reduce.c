/* MPI_Allreduce, MPI_Reduce and MPI_Barrier, which is an allreduce of nothing. */
#include "ompi/coll/operands.h"

enum {
    STAR_UP_TO = 256, /* bytes */
    STAR_RANKS = 8,
    SHARES_FROM = 16 * 1024,
    ORDERED_SHARE_FROM = 4 * 1024, /* where a round for each rank starts to pay */
    SHARE_BYTES = 128 * 1024,      /* of a segment, so that it stays in the cache between steps */
    LEAST_SEGMENT = 1024 * 1024,   /* among few ranks, fewer steps gain more than the cache does */
};

/* ---- Small vectors ---- */

/* The ranks form `count` teams of consecutive ranks, each led by its first. */
struct teams {
    int64_t ranks;
    int shift; /* `count` is 2^shift */
};

static int leader_of(struct teams teams, int team)
{
    return (int)(team * teams.ranks >> teams.shift);
}

/* Tiny vectors gain by large teams: they cost the fewest messages, and a process that shares its
 * core has to run only once. Otherwise a team is one or two. */
static struct teams teams_for(int ranks, size_t bytes)
{
    struct teams teams = {.ranks = ranks};
    if (bytes <= STAR_UP_TO && ranks > 2)
        while ((int64_t)STAR_RANKS << teams.shift < ranks)
            teams.shift++;
    else
        while ((int64_t)2 << teams.shift <= ranks)
            teams.shift++;
    return teams;
}

/* Swaps partial results with a peer. Both combine them in rank order, and get the same bits. */
static ALWAYS_INLINE void combine_with(struct coll *coll, int peer, void *out, const void *mine,
                                       void *spare, size_t bytes)
{
    coll_send(coll, peer, dt_contiguous(mine, bytes));
    coll_receive(coll, peer, dt_contiguous(spare, bytes));
    coll_wait(coll);
    bool lower = coll->comm->rank < peer;
    coll_combine(coll, out, lower ? mine : spare, lower ? spare : mine, bytes);
}

/* Each leader reduces its team, the leaders do recursive doubling, and each tells its team. */
static NOINLINE void allreduce_by_teams(struct coll *coll, void *out, const void *in, size_t bytes)
{
    int rank = coll->comm->rank;
    struct teams teams = teams_for(coll->comm->size, bytes);
    int team = (int)(((((int64_t)rank + 1) << teams.shift) - 1) / teams.ranks);
    int leader = leader_of(teams, team), followers = leader_of(teams, team + 1) - leader - 1;
    if (rank != leader) {
        coll_send(coll, leader, dt_contiguous(in, bytes));
        coll_wait(coll);
        coll_receive(coll, leader, dt_contiguous(out, bytes));
        coll_wait(coll);
        return;
    }

    void *spare = coll_scratch(coll, size_max((size_t)followers, 1) * bytes);
    for (int i = 0; i < followers; i++)
        coll_receive(coll, rank + 1 + i, dt_contiguous(packed_at(spare, (size_t)i * bytes), bytes));
    coll_wait(coll);
    for (int i = 0; i < followers; i++, in = out)
        coll_combine(coll, out, in, packed_at(spare, (size_t)i * bytes), bytes);
    for (int bit = 0; bit < teams.shift; bit++, in = out)
        combine_with(coll, leader_of(teams, team ^ 1 << bit), out, in, spare, bytes);
    coll_move(coll, out, in, bytes);
    for (int i = 0; i < followers; i++)
        coll_send(coll, rank + 1 + i, dt_contiguous(out, bytes));
    coll_wait(coll);
}

/* A tree keeps rank order only if rank 0 is at its top. */
static void reduce_by_tree(struct coll *coll, void *out, const void *in, size_t bytes, int root)
{
    const struct comm *comm = coll->comm;
    int top = coll->reducer.commutative ? root : 0;
    struct tree tree = coll_tree(comm, top);
    if (tree.span > 1 && tree.remaining > 1) {
        void *partial = comm->rank == root ? out : coll_scratch(coll, bytes);
        void *spare = coll_scratch(coll, bytes);
        for (int64_t child = 1; child < tree.span && child < tree.remaining; child *= 2) {
            coll_receive(coll, coll_around(comm, comm->rank, child), dt_contiguous(spare, bytes));
            coll_wait(coll);
            coll_combine(coll, partial, in, spare, bytes);
            in = partial;
        }
    }
    if (comm->rank != top)
        coll_send(coll, coll_around(comm, comm->rank, -tree.span), dt_contiguous(in, bytes));
    else if (comm->rank != root)
        coll_send(coll, root, dt_contiguous(in, bytes));
    else
        coll_move(coll, out, in, bytes);
    coll_wait(coll);
    if (comm->rank == root && root != top) {
        coll_receive(coll, top, dt_contiguous(out, bytes));
        coll_wait(coll);
    }
}

/* ---- Large vectors ---- */

enum { EVERY_RANK = -1 };

static bool is_worth_sharing(const struct coll *coll, size_t bytes)
{
    if (bytes < SHARES_FROM)
        return false;
    size_t share = bytes / (size_t)coll->comm->size;
    return share >= coll->reducer.unit &&
           (coll->reducer.commutative || share >= ORDERED_SHARE_FROM);
}

static size_t segment_bytes(const struct coll *coll, int ranks)
{
    size_t share = size_max(SHARE_BYTES, LEAST_SEGMENT / (size_t)ranks);
    return size_round_up(share, coll->reducer.unit) * (size_t)ranks;
}

/* Reduces the current segment. `spare` has room for a segment and a unit. */
static void reduce_segment(struct coll *coll, const struct segments *segments, void *spare,
                           int root)
{
    struct shares shares = shares_even(segments->bytes, coll->reducer.unit, coll->comm->size);
    shares_reduce(coll, &shares, segments->out, segments->in, spare);
    if (root == EVERY_RANK)
        shares_allgather(coll, &shares, segments->out, MPI_PROC_NULL);
    else
        shares_tree(coll, TOWARD_ROOT, &shares, segments->out, root);
}

/* Segment by segment, each process reduces one share, and the shares are gathered. */
static NOINLINE void reduce_by_shares(struct coll *coll, const struct operands *operands, int root)
{
    struct segments segments = segments_of(coll, operands, segment_bytes(coll, coll->comm->size));
    void *spare = coll_scratch(coll, segments.most + coll->reducer.unit);
    while (segments_next(coll, &segments))
        reduce_segment(coll, &segments, spare, root);
}

/* ---- Within a group ---- */

/* The result is empty but at the root, which may be EVERY_RANK. */
static ALWAYS_INLINE void reduce_within(struct coll *coll, const struct operands *operands,
                                        int root)
{
    const struct comm *comm = coll->comm;
    size_t bytes = operands->given.bytes;
    if (UNLIKELY(comm->size == 1)) {
        coll_copy_unless_same(coll, operands->result, operands->given);
        return;
    }
    if (is_worth_sharing(coll, bytes)) {
        reduce_by_shares(coll, operands, root);
        return;
    }
    struct packed packed = operands_pack(coll, operands);
    if (root != EVERY_RANK)
        reduce_by_tree(coll, packed.out, packed.in, bytes, root);
    else if (comm->size == 2)
        combine_with(coll, 1 - comm->rank, packed.out, packed.in, coll_scratch(coll, bytes), bytes);
    else
        allreduce_by_teams(coll, packed.out, packed.in, bytes);
    coll_unpack(coll, operands->result, packed.out);
}

/* ---- Between two groups ---- */

/* Both groups cut a vector of `bytes` alike. */
static size_t crossing_bytes(const struct coll *coll, size_t bytes)
{
    const struct comm *comm = coll->comm;
    int ranks = comm->size > comm->peer_count ? comm->size : comm->peer_count;
    return bytes > LEAST_SEGMENT ? size_min(bytes, segment_bytes(coll, ranks)) : bytes;
}

struct crossing crossing_begin(struct coll *coll, struct dt_buffer given)
{
    struct crossing crossing = {
        .comm = coll->comm, .given = given, .most = crossing_bytes(coll, given.bytes)};
    if (crossing.most < given.bytes) {
        crossing.segments = segments_of(coll, &(struct operands){.given = given}, crossing.most);
        crossing.spare = coll_scratch(coll, crossing.most + coll->reducer.unit);
    }
    return crossing;
}

bool crossing_next(struct coll *coll, struct crossing *crossing, int peer)
{
    struct comm *comm = crossing->comm;
    struct dt_buffer given = crossing->given, reduced;
    crossing->start += crossing->bytes;
    if (crossing->has_begun && crossing->start == given.bytes)
        return false;
    crossing->has_begun = true;
    crossing->bytes = size_min(crossing->most, given.bytes - crossing->start);

    coll->comm = comm->local;
    if (crossing->most == given.bytes) {
        size_t bytes = comm->rank == 0 ? given.bytes : 0;
        reduced = dt_contiguous(coll_scratch(coll, bytes), bytes);
        reduce_within(coll, &(struct operands){given, reduced}, 0);
    } else {
        struct segments *segments = &crossing->segments;
        segments_next(coll, segments);
        if (comm->size > 1)
            reduce_segment(coll, segments, crossing->spare, 0);
        reduced = dt_contiguous(comm->size > 1 ? segments->out : segments->in, segments->bytes);
    }
    coll->comm = comm;
    if (comm->rank == 0)
        coll_send(coll, peer, reduced);
    return true;
}

static NOINLINE void allreduce_across(struct coll *coll, const struct operands *operands)
{
    struct comm *comm = coll->comm;
    struct dt_buffer result = coll_view(coll, operands->result);
    for (struct crossing crossing = crossing_begin(coll, operands->given);
         crossing_next(coll, &crossing, 0);) {
        if (comm->rank == 0)
            coll_receive(coll, 0, dt_view_part(result, crossing.start, crossing.bytes));
        coll_wait(coll);
    }
    coll->comm = comm->local;
    bcast_within(coll, operands->result, 0);
}

static void send_reduction(struct coll *coll, struct dt_buffer given, int root)
{
    for (struct crossing crossing = crossing_begin(coll, given);
         crossing_next(coll, &crossing, root);)
        coll_wait(coll);
}

static void receive_reduction(struct coll *coll, struct dt_buffer result)
{
    struct dt_buffer view = coll_view(coll, result);
    size_t most = crossing_bytes(coll, result.bytes), at = 0;
    do {
        coll_receive(coll, 0, dt_view_part(view, at, size_min(most, result.bytes - at)));
        coll_wait(coll);
        at += most;
    } while (at < result.bytes);
}

/* ---- The calls ---- */

static ALWAYS_INLINE void allreduce(struct coll *coll, const struct operands *operands)
{
    if (UNLIKELY(coll->comm->local))
        allreduce_across(coll, operands);
    else
        reduce_within(coll, operands, EVERY_RANK);
}

int coll_barrier(struct coll *coll)
{
    coll->reducer.commutative = true;
    allreduce(coll, &(struct operands){0});
    return MPI_SUCCESS;
}

int coll_allreduce(struct coll *coll, struct reduction call)
{
    struct operands operands;
    int error = operands_check(coll, &call, call.count, call.count, &operands);
    if (!error)
        allreduce(coll, &operands);
    return error;
}

int coll_reduce(struct coll *coll, struct reduction call, int root)
{
    const struct comm *comm = coll->comm;
    int error = check_root(comm, root);
    if (error || root == MPI_PROC_NULL)
        return error;
    bool leads = is_root(comm, root), gives = root != MPI_ROOT;
    if (!leads && call.in == MPI_IN_PLACE && call.count)
        return error_fail(MPI_ERR_BUFFER, "only the root, rank %d, may give MPI_IN_PLACE", root);
    call.in = gives ? call.in : NULL;
    call.out = leads ? call.out : NULL;
    struct operands operands;
    error = operands_check(coll, &call, gives ? call.count : 0, leads ? call.count : 0, &operands);
    if (error)
        return error;

    if (!comm->local)
        reduce_within(coll, &operands, root);
    else if (gives)
        send_reduction(coll, operands.given, root);
    else
        receive_reduction(coll, operands.result);
    return MPI_SUCCESS;
}

int coll_reduce_local(struct coll *coll, struct reduction call)
{
    if (call.in == MPI_IN_PLACE)
        return error_fail(MPI_ERR_BUFFER, "inbuf cannot be MPI_IN_PLACE");
    struct operands operands;
    int error = operands_check(coll, &call, call.count, call.count, &operands);
    if (error)
        return error;
    struct dt_buffer given = operands.given, result = operands.result;
    if (!given.layout && !result.layout) {
        coll_combine(coll, result.base, given.base, result.base, given.bytes);
        return MPI_SUCCESS;
    }
    size_t most = size_round_up(SHARE_BYTES, coll->reducer.unit);
    struct segments left = segments_of(coll, &(struct operands){.given = given}, most);
    struct segments right = segments_of(coll, &(struct operands){result, result}, most);
    while (segments_next(coll, &right) && segments_next(coll, &left))
        coll_combine(coll, right.out, left.in, right.in, right.bytes);
    return MPI_SUCCESS;
}
