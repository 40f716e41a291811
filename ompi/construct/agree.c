#include "ompi/construct/agree.h"

#include "ompi/coll/algorithms.h"
#include "ompi/comm/assembly.h"

#include <stdlib.h>

/* Over an intercommunicator, it finds the range of the remote group. */
static void reduce_range(struct coll *coll, struct comm *over, struct context_agreement *agreement,
                         struct context_range *range)
{
    uint32_t context = agreement->comm ? comm_local(agreement->comm)->context : 0;
    agreement->own = (struct context_range){context, ~context};
    coll->comm = over;
    allreduce_unchecked(coll, range, &agreement->own, sizeof *range, MPI_UINT32_T, MPI_MAX);
}

/* ---- After the third round ---- */

/* `parent_peers` is the parent's group within which the peers of `comm` lie. The contexts that were
 * exchanged are those of local communicators: `offset` leads from one to its intercommunicator's.
 */
static int store_contexts(struct comm *comm, const struct group *parent_peers,
                          const struct group_contexts *found, uint32_t offset)
{
    comm->peer_context = found->range.highest + offset;
    if (!found->table || !comm->peer_count)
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

/* ---- The third round ---- */

/* Memory for a group's table, which is empty if its contexts agree. */
static struct dt_buffer take_table(struct coll *coll, struct group_contexts *contexts, int size)
{
    bool differ = !coll->error && contexts->range.highest != ~contexts->range.inverted_lowest;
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
    coll->comm = local;
    allgather_bruck(coll, &(struct chunks){.each = table.bytes / (size_t)local->size}, table.base,
                    MPI_PROC_NULL);
    if (parent->local) {
        struct dt_buffer remote = take_table(coll, &agreement->remote, parent->peer_count);
        if (parent->rank == 0) {
            coll->comm = parent;
            coll_send(coll, 0, table);
            coll_receive(coll, 0, remote);
            coll_wait(coll);
        }
        coll->comm = local;
        bcast_binomial(coll, remote, 0);
    }
    coll_then(coll, store_all_contexts, agreement);
}

/* ---- The first two rounds ---- */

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
    reduce_range(coll, comm_local(agreement->parent), agreement, &agreement->local.range);
    coll_then(coll, adopt_and_compare, agreement);
}

void agree_on_highest_context(struct coll *coll, struct comm *parent, struct comm *comm)
{
    struct context_agreement agreement = {.parent = parent, .comm = comm};
    reduce_range(coll, comm_local(parent), &agreement, &agreement.local.range);
    adopt_highest(coll, &agreement);
}
