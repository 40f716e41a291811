/* MPI_Allgather and MPI_Allgatherv. */
#include "ompi/coll/rules.h"
#include "ompi/coll/shared.h"
#include "ompi/coll/stages.h"

/* From this mean, each block of an intercommunicator is worth a broadcast of its own. */
enum { SEPARATE_BLOCK_FROM = 128 * 1024 };

static void allgather_ring(struct coll *coll, struct dt_buffer own, const struct block_list *all)
{
    const struct team *team = &coll->team;
    int ahead = team_rank_after(team, team->rank, 1),
        behind = team_rank_after(team, team->rank, -1);
    struct dt_buffer passed = own;
    for (int distance = 1; distance < team->size; distance++) {
        coll_send(coll, ahead, passed);
        passed = all->at(all, team_rank_after(team, team->rank, -distance));
        coll_receive(coll, behind, passed);
        coll_wait(coll);
    }
    coll_copy_unless_same(coll, all->at(all, team->rank), own);
}

/* For the algorithms that move blocks from buffer to buffer. */
static void allgather_directly(struct coll *coll, enum algorithm algorithm, struct dt_buffer own,
                               const struct block_list *all, size_t largest)
{
    if (algorithm == ALGORITHM_SHARED)
        allgather_shared(coll, own, all, largest);
    else
        allgather_ring(coll, own, all);
}

/* ---- As a stage ---- */

void allgather_list(struct coll *coll, const struct block_list *all, size_t mean, size_t largest)
{
    allgather_directly(coll, coll_choose(coll, COLLECTIVE_ALLGATHER, mean, ONLY(BRUCK)),
                       all->at(all, coll->team.rank), all, largest);
}

struct chunk_list {
    struct block_list list;
    const struct chunks *chunks;
    void *vector;
};

static struct dt_buffer chunk_in_list(const struct block_list *list, int rank)
{
    const struct chunk_list *self = CONTAINER_OF(list, struct chunk_list, list);
    return chunks_at(self->chunks, self->vector, rank);
}

void allgather_chunks(struct coll *coll, const struct chunks *chunks, void *vector, size_t total)
{
    const struct team *team = &coll->team;
    enum algorithm algorithm =
        coll_choose(coll, COLLECTIVE_ALLGATHER, total / (size_t)team->size, 0);
    struct chunk_list all = {{chunk_in_list}, chunks, vector};
    if (algorithm == ALGORITHM_BRUCK)
        allgather_bruck(coll, chunks, vector, MPI_PROC_NULL);
    else
        allgather_directly(coll, algorithm, chunks_at(chunks, vector, team->rank), &all.list,
                           total);
}

/* ---- On the user's blocks ---- */

static void allgather_packed_bruck(struct coll *coll, struct dt_buffer own,
                                   const struct blocks *all)
{
    const struct team *team = &coll->team;
    struct chunks chunks = blocks_chunks(coll, all, team->size);
    void *packed = blocks_room(coll, all, team->size);
    coll_copy_unless_same(coll, chunks_at(&chunks, packed, team->rank), own);
    allgather_bruck(coll, &chunks, packed, MPI_PROC_NULL);
    blocks_unpack(coll, all, team->size, packed);
}

/* Rank 0 of each group gathers the other group's blocks, and broadcasts them. */
static void allgather_inter(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    struct comm *comm = coll->comm;
    coll_send(coll, 0, own);
    if (comm->rank == 0)
        root_linear(coll, TOWARD_ROOT, all);
    coll_wait(coll);

    coll_use(coll, comm->local);
    if (all->total / (size_t)comm->peer_count >= SEPARATE_BLOCK_FROM) {
        for (int peer = 0; peer < comm->peer_count; peer++)
            bcast_intra(coll, blocks_at(all, peer), 0);
        return;
    }
    void *packed = blocks_room(coll, all, comm->peer_count);
    if (comm->rank == 0)
        blocks_pack(coll, all, comm->peer_count, packed);
    bcast_intra(coll, dt_contiguous(packed, all->total), 0);
    if (comm->rank != 0)
        blocks_unpack(coll, all, comm->peer_count, packed);
}

struct users_list {
    struct block_list list;
    const struct blocks *blocks;
};

static struct dt_buffer block_in_list(const struct block_list *list, int rank)
{
    return blocks_at(CONTAINER_OF(list, struct users_list, list)->blocks, rank);
}

void allgather_blocks(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    if (coll->comm->local) {
        allgather_inter(coll, own, all);
        return;
    }
    enum algorithm algorithm =
        coll_choose(coll, COLLECTIVE_ALLGATHER, all->total / (size_t)coll->team.size, 0);
    struct users_list list = {{block_in_list}, all};
    if (algorithm == ALGORITHM_HIERARCHICAL)
        allgather_hierarchical(coll, own, all);
    else if (algorithm == ALGORITHM_BRUCK)
        allgather_packed_bruck(coll, own, all);
    else
        allgather_directly(coll, algorithm, own, &list.list, all->largest);
}

int coll_allgather(struct coll *coll, struct blocks own, struct blocks all)
{
    struct dt_buffer mine;
    int error = blocks_check(coll, &all, coll->comm->peer_count);
    if (!error && !(error = check_own(coll, &own, &all, &mine)))
        allgather_blocks(coll, mine, &all);
    return error;
}
