/* MPI_Allreduce, MPI_Reduce and MPI_Barrier, which is an allreduce of nothing. */
#include "ompi/coll/rules.h"
#include "ompi/coll/shared.h"
#include "ompi/coll/stages.h"

enum {
    LINEAR_RANKS = 8,
    PAIRWISE_CHUNK_FROM = 4 * 1024, /* where a round for each rank starts to pay */
    CHUNK_BYTES = 128 * 1024,       /* of a segment, so that it stays in the cache between steps */
    LEAST_SEGMENT = 1024 * 1024,    /* among few ranks, fewer steps gain more than the cache does */
};

/* ---- Small vectors ---- */

/* The ranks form 2^shift subgroups of consecutive ranks, each led by its first. */
struct subgroups {
    int64_t ranks;
    int shift;
};

static int leader_of(struct subgroups subgroups, int subgroup)
{
    return (int)(subgroup * subgroups.ranks >> subgroups.shift);
}

/* Tiny vectors gain by large subgroups: they cost the fewest messages, and a process that shares
 * its core has to run only once. Otherwise a subgroup is one or two. */
static struct subgroups subgroups_for(int ranks, enum algorithm algorithm)
{
    struct subgroups subgroups = {.ranks = ranks};
    if (algorithm == ALGORITHM_LINEAR_DOUBLING)
        while ((int64_t)LINEAR_RANKS << subgroups.shift < ranks)
            subgroups.shift++;
    else
        while ((int64_t)2 << subgroups.shift <= ranks)
            subgroups.shift++;
    return subgroups;
}

/* Swaps partial results with a peer. Both combine them in rank order, and get the same bits. */
static ALWAYS_INLINE void combine_with(struct coll *coll, int peer, void *out, const void *mine,
                                       void *spare, size_t bytes)
{
    coll_send(coll, peer, dt_contiguous(mine, bytes));
    coll_receive(coll, peer, dt_contiguous(spare, bytes));
    coll_wait(coll);
    bool lower = coll->team.rank < peer;
    coll_combine(coll, out, lower ? mine : spare, lower ? spare : mine, bytes);
}

/* Recursive doubling among the leaders. Before it, each leader reduces its subgroup linearly, and
 * afterwards sends it the result. */
static NOINLINE void allreduce_recursive_doubling(struct coll *coll, void *out, const void *in,
                                                  size_t bytes, enum algorithm algorithm)
{
    int rank = coll->team.rank;
    struct subgroups subgroups = subgroups_for(coll->team.size, algorithm);
    int subgroup = (int)(((((int64_t)rank + 1) << subgroups.shift) - 1) / subgroups.ranks);
    int leader = leader_of(subgroups, subgroup),
        others = leader_of(subgroups, subgroup + 1) - leader - 1;
    if (rank != leader) {
        coll_send(coll, leader, dt_contiguous(in, bytes));
        coll_wait(coll);
        coll_receive(coll, leader, dt_contiguous(out, bytes));
        coll_wait(coll);
        return;
    }

    void *spare = coll_spare(coll, size_max((size_t)others, 1) * bytes);
    for (int i = 0; i < others; i++)
        coll_receive(coll, rank + 1 + i, dt_contiguous(packed_at(spare, (size_t)i * bytes), bytes));
    coll_wait(coll);
    for (int i = 0; i < others; i++, in = out)
        coll_combine(coll, out, in, packed_at(spare, (size_t)i * bytes), bytes);
    for (int bit = 0; bit < subgroups.shift; bit++, in = out)
        combine_with(coll, leader_of(subgroups, subgroup ^ 1 << bit), out, in, spare, bytes);
    coll_move(coll, out, in, bytes);
    for (int i = 0; i < others; i++)
        coll_send(coll, rank + 1 + i, dt_contiguous(out, bytes));
    coll_wait(coll);
}

/* A tree keeps rank order only if rank 0 is at its top. */
static void reduce_binomial(struct coll *coll, void *out, const void *in, size_t bytes, int root)
{
    const struct team *team = &coll->team;
    int top = coll->reducer.commutative ? root : 0;
    struct tree tree = coll_tree(team, top);
    if (tree.span > 1 && tree.remaining > 1) {
        void *partial = team->rank == root ? out : coll_spare(coll, bytes);
        void *spare = coll_spare(coll, bytes);
        for (int64_t child = 1; child < tree.span && child < tree.remaining; child *= 2) {
            coll_receive(coll, team_rank_after(team, team->rank, child),
                         dt_contiguous(spare, bytes));
            coll_wait(coll);
            coll_combine(coll, partial, in, spare, bytes);
            in = partial;
        }
    }
    if (team->rank != top)
        coll_send(coll, team_rank_after(team, team->rank, -tree.span), dt_contiguous(in, bytes));
    else if (team->rank != root)
        coll_send(coll, root, dt_contiguous(in, bytes));
    else
        coll_move(coll, out, in, bytes);
    coll_wait(coll);
    if (team->rank == root && root != top) {
        coll_receive(coll, top, dt_contiguous(out, bytes));
        coll_wait(coll);
    }
}

/* ---- Large vectors ---- */

/* The pieces pass from the last rank, counted from the root, to the root. */
static NOINLINE void reduce_chain(struct coll *coll, const struct operands *operands, int root)
{
    const struct team *team = &coll->team;
    int before = team_rank_after(team, team->rank, 1), next = team_rank_after(team, team->rank, -1);
    size_t piece =
        size_round_up(chain_piece_bytes(coll, operands->given.bytes), coll->reducer.unit);
    struct segments segments = segments_of(coll, operands, piece);
    void *spare = before != root ? coll_spare(coll, segments.most) : NULL;
    while (segments_next(coll, &segments)) {
        if (before == root) {
            coll_send(coll, next, dt_contiguous(segments.in, segments.bytes));
            coll_wait(coll);
            continue;
        }
        coll_receive(coll, before, dt_contiguous(spare, segments.bytes));
        coll_wait(coll);
        coll_combine(coll, segments.out, segments.in, spare, segments.bytes);
        if (team->rank != root)
            coll_send(coll, next, dt_contiguous(segments.out, segments.bytes));
    }
    coll_wait(coll);
}

static size_t segment_bytes(const struct coll *coll, int ranks)
{
    size_t chunk = size_max(CHUNK_BYTES, LEAST_SEGMENT / (size_t)ranks);
    return size_round_up(chunk, coll->reducer.unit) * (size_t)ranks;
}

/* Rabenseifner's algorithm, a segment at a time: a reduce-scatter, and then a gather or allgather.
 */
static NOINLINE void reduce_rabenseifner(struct coll *coll, const struct operands *operands,
                                         int root)
{
    struct segments segments = segments_of(coll, operands, segment_bytes(coll, coll->team.size));
    void *spare = coll_spare(coll, segments.most + coll->reducer.unit);
    while (segments_next(coll, &segments)) {
        struct chunks chunks = chunks_even(segments.bytes, coll->reducer.unit, coll->team.size);
        reduce_scatter_chunks(coll, &chunks, segments.out, segments.in, spare);
        if (root == EVERY_RANK) {
            chunks.mode = PML_FRESH;
            allgather_bruck(coll, &chunks, segments.out, MPI_PROC_NULL);
        } else {
            chunks_binomial(coll, TOWARD_ROOT, &chunks, segments.out, root);
        }
    }
}

/* ---- Through shared memory ---- */

/* `spare` has room for two vectors. */
static void reduce_shared_packed(struct coll *coll, enum algorithm algorithm, struct packed packed,
                                 size_t bytes, void *spare, int root)
{
    struct stripes stripes = {root == EVERY_RANK ? 0 : root, 1, 1, bytes};
    int own = 0;
    if (algorithm == ALGORITHM_SHARED_DIRECT) {
        allreduce_shared_direct(coll, packed.out, packed.in, bytes, spare);
        return;
    }
    if (algorithm == ALGORITHM_SHARED_SCATTER) {
        stripes =
            stripes_cut((struct stripes){0, 1, coll->team.size, 0}, bytes, coll->reducer.unit);
        own = coll->team.rank;
    }
    struct dt_buffer result = dt_contiguous(packed.out, bytes);
    shared_reduce_stripes(coll, &stripes, stripes_at(&stripes, result, own).base, packed.in, bytes,
                          spare);
    if (root == EVERY_RANK || stripes.count > 1)
        shared_gather_stripes(coll, &stripes, result, root);
}

static NOINLINE void reduce_shared(struct coll *coll, enum algorithm algorithm,
                                   const struct operands *operands, int root)
{
    size_t bytes = operands->given.bytes;
    size_t most = size_min(COLL_POST_BYTES, runtime.settings.coll.segment_bytes);
    if (bytes <= most && algorithm != ALGORITHM_SHARED_SCATTER) {
        struct packed packed = operands_pack(coll, operands);
        reduce_shared_packed(coll, algorithm, packed, bytes, coll_spare(coll, 2 * bytes), root);
        coll_unpack(coll, operands->result, packed.out);
        return;
    }
    struct segments segments = segments_of(coll, operands, size_round_up(most, coll->reducer.unit));
    void *spare = coll_spare(coll, 2 * segments.most);
    while (segments_next(coll, &segments))
        reduce_shared_packed(coll, algorithm, (struct packed){segments.in, segments.out},
                             segments.bytes, spare, root);
}

/* ---- Within a team ---- */

static ALWAYS_INLINE unsigned unfit_to_reduce(const struct coll *coll, size_t bytes, int root)
{
    size_t ranks = (size_t)coll->team.size;
    unsigned unfit = bytes ? 0 : ONLY(CHAIN) | ONLY(SHARED_SCATTER);
    if (bytes < coll->reducer.unit * ranks)
        unfit |= ONLY(RABENSEIFNER);
    if (UNLIKELY(!coll->reducer.commutative))
        unfit |= unfit_for_order(coll) | (root ? ONLY(CHAIN) : 0) |
                 (bytes < PAIRWISE_CHUNK_FROM * ranks ? ONLY(RABENSEIFNER) : 0);
    return unfit;
}

static ALWAYS_INLINE void reduce_whole(struct coll *coll, enum algorithm algorithm,
                                       const struct operands *operands, int root)
{
    size_t bytes = operands->given.bytes;
    struct packed packed = operands_pack(coll, operands);
    if (root != EVERY_RANK)
        reduce_binomial(coll, packed.out, packed.in, bytes, root);
    else if (coll->team.size == 2)
        combine_with(coll, 1 - coll->team.rank, packed.out, packed.in, coll_spare(coll, bytes),
                     bytes);
    else
        allreduce_recursive_doubling(coll, packed.out, packed.in, bytes, algorithm);
    coll_unpack(coll, operands->result, packed.out);
}

static ALWAYS_INLINE void reduce_intra(struct coll *coll, const struct operands *operands, int root)
{
    size_t bytes = operands->given.bytes;
    if (UNLIKELY(coll->team.size == 1)) {
        coll_copy_unless_same(coll, operands->result, operands->given);
        return;
    }
    enum collective_kind collective = root != EVERY_RANK ? COLLECTIVE_REDUCE
                                      : bytes            ? COLLECTIVE_ALLREDUCE
                                                         : COLLECTIVE_BARRIER;
    enum algorithm algorithm =
        coll_choose(coll, collective, bytes, unfit_to_reduce(coll, bytes, root));
    if (algorithm_is_shared(algorithm))
        reduce_shared(coll, algorithm, operands, root);
    else if (algorithm == ALGORITHM_HIERARCHICAL)
        reduce_hierarchical(coll, operands, root);
    else if (algorithm == ALGORITHM_RABENSEIFNER)
        reduce_rabenseifner(coll, operands, root);
    else if (algorithm == ALGORITHM_CHAIN)
        reduce_chain(coll, operands, root);
    else
        reduce_whole(coll, algorithm, operands, root);
}

void reduce_in_team(struct coll *coll, const struct operands *operands, int root)
{
    reduce_intra(coll, operands, root);
}

/* ---- Between two groups ---- */

/* Both groups cut a vector of `bytes` alike. */
static size_t inter_segment_bytes(const struct coll *coll, size_t bytes)
{
    const struct comm *comm = coll->comm;
    int ranks = comm->size > comm->peer_count ? comm->size : comm->peer_count;
    return bytes > LEAST_SEGMENT ? size_min(bytes, segment_bytes(coll, ranks)) : bytes;
}

struct inter_reduction inter_reduction_begin(struct coll *coll, struct dt_buffer given)
{
    struct inter_reduction walk = {
        .comm = coll->comm, .given = given, .most = inter_segment_bytes(coll, given.bytes)};
    if (walk.most < given.bytes)
        walk.segments = segments_of(coll, &(struct operands){.given = given}, walk.most);
    return walk;
}

/* As a stage, so that every segment gets the same spare memory. */
static struct dt_buffer reduce_next_segment(struct coll *coll, struct inter_reduction *walk)
{
    struct segments *segments = &walk->segments;
    segments_next(coll, segments);
    struct operands operands = {
        dt_contiguous(segments->in, segments->bytes),
        dt_contiguous(segments->out, coll->team.rank == 0 ? segments->bytes : 0)};
    if (coll->team.size == 1)
        return operands.given;
    coll->spares = &walk->spares;
    coll_enter_stage(coll, &coll->team);
    reduce_in_team(coll, &operands, 0);
    coll->spares = NULL;
    return operands.result;
}

bool inter_reduction_next(struct coll *coll, struct inter_reduction *walk, int peer)
{
    struct comm *comm = walk->comm;
    struct dt_buffer given = walk->given, reduced;
    walk->start += walk->bytes;
    if (walk->has_begun && walk->start == given.bytes)
        return false;
    walk->has_begun = true;
    walk->bytes = size_min(walk->most, given.bytes - walk->start);

    coll_use(coll, comm->local);
    if (walk->most == given.bytes) {
        size_t bytes = comm->rank == 0 ? given.bytes : 0;
        reduced = dt_contiguous(coll_scratch(coll, bytes), bytes);
        reduce_in_team(coll, &(struct operands){given, reduced}, 0);
    } else {
        reduced = reduce_next_segment(coll, walk);
    }
    coll_use(coll, comm);
    if (comm->rank == 0)
        coll_send(coll, peer, reduced);
    return true;
}

static NOINLINE void allreduce_inter(struct coll *coll, const struct operands *operands)
{
    struct comm *comm = coll->comm;
    struct dt_buffer result = coll_view(coll, operands->result);
    for (struct inter_reduction walk = inter_reduction_begin(coll, operands->given);
         inter_reduction_next(coll, &walk, 0);) {
        if (comm->rank == 0)
            coll_receive(coll, 0, dt_view_part(result, walk.start, walk.bytes));
        coll_wait(coll);
    }
    coll_use(coll, comm->local);
    bcast_intra(coll, operands->result, 0);
}

static void send_reduction(struct coll *coll, struct dt_buffer given, int root)
{
    for (struct inter_reduction walk = inter_reduction_begin(coll, given);
         inter_reduction_next(coll, &walk, root);)
        coll_wait(coll);
}

static void receive_reduction(struct coll *coll, struct dt_buffer result)
{
    struct dt_buffer view = coll_view(coll, result);
    size_t most = inter_segment_bytes(coll, result.bytes), at = 0;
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
        allreduce_inter(coll, operands);
    else
        reduce_intra(coll, operands, EVERY_RANK);
}

int coll_barrier(struct coll *coll)
{
    coll->reducer.kernel = NULL;
    coll->reducer.unit = 1;
    coll->reducer.commutative = true;
    allreduce(coll, &(struct operands){0});
    return MPI_SUCCESS;
}

void allreduce_unchecked(struct coll *coll, void *out, const void *in, size_t bytes,
                         MPI_Datatype type, MPI_Op op)
{
    reducer_bind(&coll->reducer, op, type_named(type));
    allreduce(coll, &(struct operands){dt_contiguous(in, bytes), dt_contiguous(out, bytes)});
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
    bool is_the_root = is_root(comm, root), gives = root != MPI_ROOT;
    if (!is_the_root && call.in == MPI_IN_PLACE && call.count)
        return error_fail(MPI_ERR_BUFFER, "only the root, rank %d, may give MPI_IN_PLACE", root);
    call.in = gives ? call.in : NULL;
    call.out = is_the_root ? call.out : NULL;
    struct operands operands;
    error = operands_check(coll, &call, gives ? call.count : 0, is_the_root ? call.count : 0,
                           &operands);
    if (error)
        return error;

    if (!comm->local)
        reduce_in_team(coll, &operands, root);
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
    size_t most = size_round_up(CHUNK_BYTES, coll->reducer.unit);
    struct segments left = segments_of(coll, &(struct operands){.given = given}, most);
    struct segments right = segments_of(coll, &(struct operands){result, result}, most);
    while (segments_next(coll, &right) && segments_next(coll, &left))
        coll_combine(coll, right.out, left.in, right.in, right.bytes);
    return MPI_SUCCESS;
}
