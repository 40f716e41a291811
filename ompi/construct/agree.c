#include "ompi/construct/agree.h"

#include "ompi/coll/algorithms.h"
#include "ompi/comm/assembly.h"
#include "ompi/comm/context.h"

#include <stdlib.h>

static struct context_range own_range(const struct context_agreement *agreement)
{
    uint32_t context = agreement->comm ? comm_local(agreement->comm)->context : 0;
    return (struct context_range){context, ~context};
}

static bool is_one_context(struct context_range range)
{
    return range.highest == ~range.inverted_lowest;
}

/* ---- Storing the result ---- */

/* `parent_peers` is the parent's group within which the peers of `comm` lie. The contexts that were
 * exchanged are those of local communicators: `offset` leads from one to its intercommunicator's.
 */
static int store_contexts(struct comm *comm, const struct group *parent_peers,
                          const struct group_contexts *found, uint32_t offset)
{
    comm->peer_context = found->range.highest + offset;
    if (is_one_context(found->range) || !comm->peer_count)
        return MPI_SUCCESS;
    uint32_t *contexts = calloc((size_t)comm->peer_count, sizeof *contexts);
    if (!contexts)
        return error_no_memory();
    for (int rank = 0; rank < comm->peer_count; rank++)
        contexts[rank] = found->table[group_rank(parent_peers, comm_process(comm, rank))] + offset;
    comm_set_contexts(comm, contexts);
    return MPI_SUCCESS;
}

static void store_all_contexts(struct coll *coll, void *argument)
{
    struct context_agreement *agreement = argument;
    struct comm *parent = agreement->parent, *comm = agreement->comm;
    if (coll->error)
        return;
    coll_fail(coll,
              store_contexts(comm_local(comm), comm_local(parent)->peers, &agreement->local, 0));
    if (parent->local)
        coll_fail(coll, store_contexts(comm, parent->peers, &agreement->remote,
                                       comm->context - comm->local->context));
}

/* ---- A small parent ---- */

/* Over an intercommunicator, it gathers the contexts of the remote group. */
static uint32_t *gather_table(struct coll *coll, struct comm *over, const uint32_t *own)
{
    uint32_t *table = coll_scratch(coll, (size_t)over->peer_count * sizeof *table);
    struct blocks all = blocks_packed(table, sizeof *table, over->peer_count);
    coll_use(coll, over);
    allgather_blocks(coll, dt_contiguous(own, sizeof *own), &all);
    return table;
}

static struct context_range range_of(const uint32_t *table, int size)
{
    uint32_t highest = 0, lowest = UINT32_MAX;
    for (int rank = 0; rank < size; rank++) {
        highest = table[rank] > highest ? table[rank] : highest;
        lowest = table[rank] < lowest ? table[rank] : lowest;
    }
    return (struct context_range){highest, ~lowest};
}

static void store_gathered(struct coll *coll, void *argument)
{
    struct context_agreement *agreement = argument;
    const struct comm *parent = agreement->parent;
    if (coll->error)
        return;
    agreement->local.range = range_of(agreement->local.table, parent->size);
    if (parent->local)
        agreement->remote.range = range_of(agreement->remote.table, parent->peer_count);
    context_skip_past(agreement->local.range.highest);
    store_all_contexts(coll, agreement);
}

static void gather_contexts(struct coll *coll, struct context_agreement *agreement)
{
    struct comm *parent = agreement->parent;
    agreement->own = own_range(agreement);
    if (parent->local)
        agreement->remote.table = gather_table(coll, parent, &agreement->own.highest);
    agreement->local.table = gather_table(coll, comm_local(parent), &agreement->own.highest);
    coll_then(coll, store_gathered, agreement);
}

/* ---- A large parent: the third round ---- */

/* Memory for a group's table, which is empty if its contexts agree. */
static struct dt_buffer take_table(struct coll *coll, struct group_contexts *contexts, int size)
{
    bool differ = !coll->error && !is_one_context(contexts->range);
    size_t bytes = differ ? (size_t)size * sizeof *contexts->table : 0;
    contexts->table = differ ? coll_scratch(coll, bytes) : NULL;
    return dt_contiguous(contexts->table, bytes);
}

/* The algorithms are named here, as those that send the same messages whatever the size. */
static void gather_if_different(struct coll *coll, void *argument)
{
    struct context_agreement *agreement = argument;
    struct comm *parent = agreement->parent, *local = comm_local(parent);
    struct dt_buffer table = take_table(coll, &agreement->local, local->size);
    if (agreement->local.table)
        agreement->local.table[local->rank] = agreement->own.highest;
    coll_use(coll, local);
    allgather_bruck(coll, &(struct chunks){.each = table.bytes / (size_t)local->size}, table.base,
                    MPI_PROC_NULL);
    if (parent->local) {
        struct dt_buffer remote = take_table(coll, &agreement->remote, parent->peer_count);
        if (parent->rank == 0) {
            coll_use(coll, parent);
            coll_send(coll, 0, table);
            coll_receive(coll, 0, remote);
            coll_wait(coll);
        }
        coll_use(coll, local);
        bcast_binomial(coll, remote, 0);
    }
    coll_then(coll, store_all_contexts, agreement);
}

/* ---- A large parent: the first two rounds ---- */

/* Over an intercommunicator, it finds the range of the remote group. */
static void reduce_range(struct coll *coll, struct comm *over, struct context_agreement *agreement,
                         struct context_range *range)
{
    agreement->own = own_range(agreement);
    coll_use(coll, over);
    allreduce_unchecked(coll, range, &agreement->own, sizeof *range, MPI_UINT32_T, MPI_MAX);
}

static void adopt_highest(const struct coll *coll, const struct context_agreement *agreement)
{
    if (!coll->error)
        comm_trade_context(agreement->comm, agreement->local.range.highest);
}

static void adopt_and_compare(struct coll *coll, void *argument)
{
    struct context_agreement *agreement = argument;
    struct comm *parent = agreement->parent;
    adopt_highest(coll, agreement);
    reduce_range(coll, comm_local(parent), agreement, &agreement->local.range);
    if (parent->local)
        reduce_range(coll, parent, agreement, &agreement->remote.range);
    coll_then(coll, gather_if_different, agreement);
}

void agree_on_context(struct coll *coll, struct context_agreement *agreement)
{
    if (agree_is_small(agreement->parent)) {
        gather_contexts(coll, agreement);
        return;
    }
    reduce_range(coll, comm_local(agreement->parent), agreement, &agreement->local.range);
    coll_then(coll, adopt_and_compare, agreement);
}

void agree_on_highest_context(struct coll *coll, struct comm *parent, struct comm *comm)
{
    struct context_agreement agreement = {.parent = parent, .comm = comm};
    reduce_range(coll, comm_local(parent), &agreement, &agreement.local.range);
    adopt_highest(coll, &agreement);
}
