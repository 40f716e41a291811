/* Where a group's processes are. Each process works that out alone, at the first collective on any
 * communicator of that group, and all get the same answer. */
#ifndef TERN_OMPI_COLL_PLACEMENT_H
#define TERN_OMPI_COLL_PLACEMENT_H

#include "ompi/coll/team.h"
#include "ompi/comm/comm.h"

/* As in the group's struct team. */
struct placement {
    struct group_annex annex;
    int hosts;
    bool is_shared;
    const struct split *split;
};

COLD int placement_find(const struct comm *comm, const struct placement **placement);

/* Of an intracommunicator. It lasts as long as that. */
static inline int placement_of(const struct comm *comm, const struct placement **placement)
{
    struct group_annex *annex = atomic_load_explicit(&comm->peers->annex, memory_order_acquire);
    if (UNLIKELY(!annex))
        return placement_find(comm, placement);
    *placement = CONTAINER_OF(annex, struct placement, annex);
    return MPI_SUCCESS;
}

#endif
