#include "ompi/group/pset.h"

#include "ompi/core/state.h"

#include <strings.h>

static const char *const names[PSETS] = {
    [PSET_WORLD] = "mpi://WORLD", [PSET_SELF] = "mpi://SELF", [PSET_HOST] = "tern://HOST"};

const char *pset_name_of(enum pset pset)
{
    return names[pset];
}

/* Programs written for MPICH or Open MPI may spell the names in lower case. */
enum pset pset_named(const char *name)
{
    enum pset pset = 0;
    while (pset < PSETS && strcasecmp(name, names[pset]) != 0)
        pset++;
    return pset;
}

int pset_group(enum pset pset, struct group **group)
{
    const struct exchange *job = &runtime.job->exchange;
    struct group_builder builder = {0};
    if (pset == PSET_WORLD)
        group_append_processes(&builder, 0, 1, (int)job->size);
    else if (pset == PSET_SELF)
        group_append(&builder, job->rank);
    else
        for (uint32_t i = 0; i < job->local_count; i++)
            group_append(&builder, job->local_ranks[i]);
    return group_finish(&builder, group);
}
