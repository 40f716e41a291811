/* MPI_Alltoall, its v and w forms, and the neighbourhood collectives. */
#include "ompi/coll/rules.h"
#include "ompi/coll/shared.h"
#include "ompi/coll/stages.h"
#include "ompi/comm/topology.h"
#include "pml/jobs.h"

enum { SWAP_BYTES = 512 * 1024 };

/* Among this many ranks, the v and w forms leave their empty blocks out, so that a sparse exchange
 * connects few pairs. Among fewer, sending them is the cheaper way to check the counts. */
enum { SPARSE_RANKS_FROM = 17 };

/* A process without memory for so many takes shorter rounds, which fit in with the others'. */
enum { DISTANCES_PER_ROUND = 32 };

enum empty_blocks { EMPTY_SENT, EMPTY_SKIPPED };

static bool travels(struct dt_buffer block, enum empty_blocks empty)
{
    return block.bytes || empty == EMPTY_SENT;
}

/* The linear algorithm: at each distance, every process sends ahead and receives from behind. A
 * round has many distances, since each wait lasts as long as the slowest partner takes. On an
 * intercommunicator, ranks are counted modulo the size of the larger group. */
static void alltoall_linear(struct coll *coll, const struct blocks *sent,
                            const struct blocks *received, enum empty_blocks empty)
{
    const struct comm *comm = coll->comm;
    int64_t modulus = comm->size > comm->peer_count ? comm->size : comm->peer_count;
    int64_t width = modulus > COLL_WINDOW / 2 && coll_reserve(coll, 2 * (size_t)DISTANCES_PER_ROUND)
                        ? DISTANCES_PER_ROUND
                        : COLL_WINDOW / 2;
    coll_deliver(coll, blocks_are_regular(received) ? COLL_DIRECT : COLL_DIRECT_SPARSE);
    for (int64_t first = comm->local ? 0 : 1; first < modulus; first += width) {
        int64_t end = first + width < modulus ? first + width : modulus;
        struct dt_buffer block;
        for (int64_t distance = first; distance < end; distance++) {
            int from = (int)((comm->rank + modulus - distance) % modulus);
            if (from < comm->peer_count && travels(block = blocks_at(received, from), empty))
                coll_receive(coll, from, block);
        }
        for (int64_t distance = first; distance < end; distance++) {
            int to = (int)((comm->rank + distance) % modulus);
            if (to < comm->peer_count && travels(block = blocks_at(sent, to), empty))
                coll_send(coll, to, block);
        }
        if (end < modulus)
            coll_wait(coll);
    }
    if (!comm->local)
        coll_copy(coll, blocks_at(received, comm->rank), blocks_at(sent, comm->rank));
    coll_wait(coll);
}

static void swap_block(struct coll *coll, int partner, struct dt_buffer block, void *spare)
{
    struct dt_buffer view = block.bytes > SWAP_BYTES ? coll_view(coll, block) : block;
    size_t at = 0;
    do {
        struct dt_buffer piece = dt_view_part(view, at, size_min(SWAP_BYTES, block.bytes - at));
        coll_copy(coll, dt_contiguous(spare, piece.bytes), piece);
        coll_send(coll, partner, dt_contiguous(spare, piece.bytes));
        coll_receive(coll, partner, piece);
        coll_wait(coll);
        at += piece.bytes;
    } while (at < block.bytes);
}

/* Pairwise exchange: in each round the processes pair off and swap a block. */
static void alltoall_in_place(struct coll *coll, const struct blocks *blocks,
                              enum empty_blocks empty)
{
    const struct comm *comm = coll->comm;
    void *spare = coll_scratch(coll, size_min(blocks->largest, SWAP_BYTES));
    for (int round = 0; round < comm->size; round++) {
        int partner = team_rank_after(&coll->team, round, -comm->rank);
        struct dt_buffer block = blocks_at(blocks, partner);
        if (partner != comm->rank && travels(block, empty))
            swap_block(coll, partner, block, spare);
    }
}

/* The finaliser of SplitMix64, applied to the pair. */
static uint64_t digest_of_block(uint32_t from, uint32_t to)
{
    uint64_t word = (uint64_t)from << 32 | to;
    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

/* A block that is not empty enters one digest at its sender and again at its receiver. So all
 * cancel out, unless one side takes a block for empty. */
static void check_empty_blocks(struct coll *coll, const struct blocks *sent,
                               const struct blocks *received)
{
    struct comm *comm = coll->comm;
    struct {
        uint64_t own, groups[2]; /* local, remote */
    } *digests = coll_scratch(coll, sizeof *digests);
    if (!digests)
        return; /* only while recording, which then fails */
    digests->own = digests->groups[1] = 0;
    /* A process is named by its rank and its group, as its index differs between jobs. */
    uint32_t side = comm->local && pml_precedes(runtime.engine, comm_process(comm, 0),
                                                comm_process(comm->local, 0));
    uint32_t self = 2 * (uint32_t)comm->rank + side;
    for (int peer = 0; peer < comm->peer_count; peer++) {
        uint32_t other = 2 * (uint32_t)peer + (comm->local && !side);
        if (other != self && blocks_at(sent, peer).bytes)
            digests->own ^= digest_of_block(self, other);
        if (other != self && blocks_at(received, peer).bytes)
            digests->own ^= digest_of_block(other, self);
    }
    struct comm *const groups[] = {comm->local ? comm->local : comm, comm};
    for (int i = 0; i < (comm->local ? 2 : 1); i++) {
        coll_use(coll, groups[i]);
        coll_allreduce(coll, (struct reduction){&digests->own, &digests->groups[i], 1, MPI_UINT64_T,
                                                MPI_BXOR});
    }
    coll_use(coll, comm);
    coll_compare(coll, digests->groups);
}

/* In place, the shared algorithm needs a copy of all the blocks. */
static enum algorithm choose(const struct coll *coll, const struct blocks *blocks, bool in_place)
{
    if (coll->comm->local || !blocks_are_regular(blocks))
        return ALGORITHM_LINEAR;
    return coll_choose(coll, COLLECTIVE_ALLTOALL, blocks->largest,
                       in_place && blocks->total > SWAP_BYTES ? ONLY(SHARED) : 0);
}

static int alltoall_by_posts(struct coll *coll, struct blocks *sent, struct blocks *received)
{
    int error = blocks_check_whole(coll, received, coll->team.size);
    if (error || (sent != received && (error = blocks_check_whole(coll, sent, coll->team.size))))
        return error;
    struct dt_buffer leaving = sent->whole;
    if (sent == received || sent->total != received->total) { /* the copy reports a difference */
        leaving = dt_contiguous(coll_scratch(coll, received->total), received->total);
        coll_copy(coll, leaving, sent->whole);
    }
    alltoall_shared(coll, coll_view(coll, leaving), received);
    return MPI_SUCCESS;
}

void alltoall_regular(struct coll *coll, const struct blocks *sent, const struct blocks *received)
{
    if (choose(coll, received, false) == ALGORITHM_BRUCK)
        alltoall_bruck(coll, sent, received);
    else
        alltoall_linear(coll, sent, received, EMPTY_SENT);
}

void alltoall_sparse(struct coll *coll, const struct blocks *sent, const struct blocks *received)
{
    alltoall_linear(coll, sent, received, EMPTY_SKIPPED);
}

int coll_alltoall(struct coll *coll, struct blocks sent, struct blocks received)
{
    const struct comm *comm = coll->comm;
    bool in_place = is_in_place(comm, sent.address);
    int error = blocks_check(coll, &received, comm->peer_count);
    if (!error && !in_place)
        error = blocks_check(coll, &sent, comm->peer_count);
    if (!error && !in_place && !comm->local)
        error = check_distinct(blocks_at(&sent, comm->rank), blocks_at(&received, comm->rank));
    if (error)
        return error;

    struct blocks *leaving = in_place ? &received : &sent;
    enum empty_blocks empty = EMPTY_SENT;
    if (!blocks_are_regular(&received) &&
        (comm->size >= SPARSE_RANKS_FROM || comm->peer_count >= SPARSE_RANKS_FROM)) {
        check_empty_blocks(coll, leaving, &received);
        empty = EMPTY_SKIPPED;
    }
    enum algorithm algorithm = choose(coll, &received, in_place);
    if (algorithm == ALGORITHM_SHARED)
        return alltoall_by_posts(coll, leaving, &received);
    if (algorithm == ALGORITHM_HIERARCHICAL)
        alltoall_hierarchical(coll, leaving, &received);
    else if (algorithm == ALGORITHM_BRUCK)
        alltoall_bruck(coll, leaving, &received);
    else if (in_place)
        alltoall_in_place(coll, &received, empty);
    else
        alltoall_linear(coll, &sent, &received, empty);
    return MPI_SUCCESS;
}

/* Everything is started before the one wait: in a general graph, no smaller window is safe. */
int coll_neighbours(struct coll *coll, struct blocks sent, struct blocks received)
{
    struct neighbours neighbours;
    int error = topology_neighbours(coll->comm, &neighbours);
    if (error || (error = blocks_check(coll, &sent, neighbours.destination_count)) ||
        (error = blocks_check(coll, &received, neighbours.source_count)))
        return error;
    size_t transfers = (size_t)neighbours.source_count + (size_t)neighbours.destination_count;
    if (!coll_reserve(coll, transfers)) {
        coll_lack_memory(coll, transfers * sizeof(struct transfer));
        return coll->error;
    }

    coll_deliver(coll, COLL_DIRECT);
    for (int i = 0; i < neighbours.source_count; i++)
        if (neighbours.sources[i] != MPI_PROC_NULL)
            coll_receive(coll, neighbours.sources[i], blocks_at(&received, i));
    for (int turn = 0; turn < neighbours.destination_count; turn++) {
        /* What goes up arrives from below, whose receive is the first of its dimension. */
        int i = neighbours.cartesian ? turn ^ 1 : turn;
        if (neighbours.destinations[i] != MPI_PROC_NULL)
            coll_send(coll, neighbours.destinations[i], blocks_at(&sent, i));
    }
    coll_wait(coll);
    return MPI_SUCCESS;
}
