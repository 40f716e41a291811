/* MPI_Allreduce, MPI_Reduce and MPI_Barrier, which is an allreduce of nothing. */
#include "ompi/coll/operands.h"

enum {
    LINEAR_UP_TO = 256, /* bytes */
    LINEAR_RANKS = 8,
    RABENSEIFNER_FROM = 16 * 1024,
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
static struct subgroups subgroups_for(int ranks, size_t bytes)
{
    struct subgroups subgroups = {.ranks = ranks};
    if (bytes <= LINEAR_UP_TO && ranks > 2)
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
    bool lower = coll->comm->rank < peer;
    coll_combine(coll, out, lower ? mine : spare, lower ? spare : mine, bytes);
}

/* Recursive doubling among the leaders. Before it, each leader reduces its subgroup linearly, and
 * afterwards sends it the result. */
static NOINLINE void allreduce_recursive_doubling(struct coll *coll, void *out, const void *in,
                                                  size_t bytes)
{
    int rank = coll->comm->rank;
    struct subgroups subgroups = subgroups_for(coll->comm->size, bytes);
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

    void *spare = coll_scratch(coll, size_max((size_t)others, 1) * bytes);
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
    const struct comm *comm = coll->comm;
    int top = coll->reducer.commutative ? root : 0;
    struct tree tree = coll_tree(comm, top);
    if (tree.span > 1 && tree.remaining > 1) {
        void *partial = comm->rank == root ? out : coll_scratch(coll, bytes);
        void *spare = coll_scratch(coll, bytes);
        for (int64_t child = 1; child < tree.span && child < tree.remaining; child *= 2) {
            coll_receive(coll, coll_rank_after(comm, comm->rank, child),
                         dt_contiguous(spare, bytes));
            coll_wait(coll);
            coll_combine(coll, partial, in, spare, bytes);
            in = partial;
        }
    }
    if (comm->rank != top)
        coll_send(coll, coll_rank_after(comm, comm->rank, -tree.span), dt_contiguous(in, bytes));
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

static bool rabenseifner_pays(const struct coll *coll, size_t bytes)
{
    if (bytes < RABENSEIFNER_FROM)
        return false;
    size_t chunk = bytes / (size_t)coll->comm->size;
    return chunk >= coll->reducer.unit &&
           (coll->reducer.commutative || chunk >= PAIRWISE_CHUNK_FROM);
}

static size_t segment_bytes(const struct coll *coll, int ranks)
{
    size_t chunk = size_max(CHUNK_BYTES, LEAST_SEGMENT / (size_t)ranks);
    return size_round_up(chunk, coll->reducer.unit) * (size_t)ranks;
}

/* Reduces the current segment. `spare` has room for a segment and a unit. */
static void reduce_segment(struct coll *coll, const struct segments *segments, void *spare,
                           int root)
{
    struct chunks chunks = chunks_even(segments->bytes, coll->reducer.unit, coll->comm->size);
    reduce_scatter_chunks(coll, &chunks, segments->out, segments->in, spare);
    if (root == EVERY_RANK) {
        chunks.mode = PML_FRESH;
        allgather_bruck(coll, &chunks, segments->out, MPI_PROC_NULL);
    } else {
        chunks_binomial(coll, TOWARD_ROOT, &chunks, segments->out, root);
    }
}

/* Rabenseifner's algorithm, a segment at a time: a reduce-scatter, and then a gather or allgather.
 */
static NOINLINE void reduce_rabenseifner(struct coll *coll, const struct operands *operands,
                                         int root)
{
    struct segments segments = segments_of(coll, operands, segment_bytes(coll, coll->comm->size));
    void *spare = coll_scratch(coll, segments.most + coll->reducer.unit);
    while (segments_next(coll, &segments))
        reduce_segment(coll, &segments, spare, root);
}

/* ---- Within a group ---- */

/* The result is empty but at the root, which may be EVERY_RANK. */
static ALWAYS_INLINE void reduce_intra(struct coll *coll, const struct operands *operands, int root)
{
    const struct comm *comm = coll->comm;
    size_t bytes = operands->given.bytes;
    if (UNLIKELY(comm->size == 1)) {
        coll_copy_unless_same(coll, operands->result, operands->given);
        return;
    }
    if (rabenseifner_pays(coll, bytes)) {
        reduce_rabenseifner(coll, operands, root);
        return;
    }
    struct packed packed = operands_pack(coll, operands);
    if (root != EVERY_RANK)
        reduce_binomial(coll, packed.out, packed.in, bytes, root);
    else if (comm->size == 2)
        combine_with(coll, 1 - comm->rank, packed.out, packed.in, coll_scratch(coll, bytes), bytes);
    else
        allreduce_recursive_doubling(coll, packed.out, packed.in, bytes);
    coll_unpack(coll, operands->result, packed.out);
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
    if (walk.most < given.bytes) {
        walk.segments = segments_of(coll, &(struct operands){.given = given}, walk.most);
        walk.spare = coll_scratch(coll, walk.most + coll->reducer.unit);
    }
    return walk;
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

    coll->comm = comm->local;
    if (walk->most == given.bytes) {
        size_t bytes = comm->rank == 0 ? given.bytes : 0;
        reduced = dt_contiguous(coll_scratch(coll, bytes), bytes);
        reduce_intra(coll, &(struct operands){given, reduced}, 0);
    } else {
        struct segments *segments = &walk->segments;
        segments_next(coll, segments);
        if (comm->size > 1)
            reduce_segment(coll, segments, walk->spare, 0);
        reduced = dt_contiguous(comm->size > 1 ? segments->out : segments->in, segments->bytes);
    }
    coll->comm = comm;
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
    coll->comm = comm->local;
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
        reduce_intra(coll, &operands, root);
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
