/* MPI_Comm_split_type: a process's colour is the hardware resource that it is confined to. */
#include "ompi/coll/algorithms.h"
#include "ompi/construct/split.h"
#include "ompi/core/api.h"
#include "ompi/core/hardware.h"
#include "ompi/core/info.h"
#include "ompi/group/pset.h"

static const char type_key[] = "mpi_hw_resource_type", pset_key[] = "mpi_pset_name";

/* By type: the id of the resource that a process is confined to, or a negative number. */
struct position {
    int16_t ids[HARDWARE_TYPES];
};

/* A colour holds the type too, as processes may be split by different types in one call. */
static int colour_of(enum resource_type type, int id)
{
    return id < 0 ? MPI_UNDEFINED : (int)type * PROCESSORS_MAX + id;
}

static const char *type_name_of(int colour)
{
    enum resource_type type = colour / PROCESSORS_MAX;
    return type == RESOURCE_MACHINE ? "mpi_shared_memory" : hardware_uri_of(type);
}

static int find_guided_colour(int split_type, MPI_Info info, int *colour)
{
    char name[MPI_MAX_INFO_VAL], set[MPI_MAX_INFO_VAL];
    enum resource_type type;
    if (!info_find(info, type_key, name))
        return MPI_SUCCESS;
    if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && info_find(info, pset_key, set))
        return error_fail(MPI_ERR_INFO, "the info has both %s and mpi_pset_name; give only one",
                          type_key);
    if (hardware_type_named(name, &type)) {
        struct resource_binding binding;
        resource_bind(&binding, "", NULL);
        *colour = colour_of(type, resource_find(&binding, type));
    }
    return MPI_SUCCESS;
}

/* The communicator's lowest rank that is in the set, or MPI_UNDEFINED if there is no such set. */
static int find_pset_colour(const struct comm *comm, const char *name, int *colour)
{
    struct group *set;
    enum pset pset = pset_named(name);
    int error = pset == PSETS ? MPI_SUCCESS : pset_group(pset, &set);
    *colour = MPI_UNDEFINED;
    if (error || pset == PSETS)
        return error;
    for (*colour = 0; group_rank(set, comm_process(comm, *colour)) == MPI_UNDEFINED;)
        ++*colour;
    group_release(set);
    return MPI_SUCCESS;
}

/* Only a session has process sets. They may span hosts, so a process that passes MPI_UNDEFINED has
 * to learn whether the others name one. */
static bool splits_by_pset(const struct creation *creation, int split_type, int key, MPI_Info info,
                           int *error)
{
    struct comm *parent = creation->parent;
    if (parent->session == &world_model || parent->local || comm_is_mixed(parent))
        return false;
    char name[MPI_MAX_INFO_VAL];
    int colour = MPI_UNDEFINED;
    bool own = split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && info_find(info, pset_key, name), any;
    if (own && !*error)
        *error = find_pset_colour(parent, name, &colour);
    struct coll coll;
    split_begin(&coll, creation, *error);
    allreduce_unchecked(&coll, &any, &own, sizeof own, MPI_C_BOOL, MPI_LOR);
    bool splits = coll.error || any;
    *error = splits ? split_end(&coll, creation, colour, key) : coll_end(&coll, MPI_SUCCESS);
    return splits;
}

static struct position own_position(bool takes_part)
{
    struct position own;
    struct resource_binding binding;
    if (takes_part)
        resource_bind(&binding, "", NULL);
    for (int type = 0; type < HARDWARE_TYPES; type++)
        own.ids[type] = (int16_t)(takes_part ? resource_find(&binding, type) : RESOURCE_UNKNOWN);
    return own;
}

/* The resource of this process that has the most processes, but not all. Resources nest, so the
 * others in it choose it too. They are compared by their processes because no order of the types
 * fits every host: a NUMA node may be larger or smaller than a package or an L3 cache. */
static int largest_strict_subset(const struct position *own, const struct position *all, int total)
{
    int colour = MPI_UNDEFINED, most = 0;
    for (int type = 0; type < HARDWARE_TYPES; type++) {
        int count = 0;
        for (int i = 0; own->ids[type] >= 0 && i < total; i++)
            count += all[i].ids[type] == own->ids[type];
        if (count > most && count < total) {
            most = count;
            colour = colour_of(type, own->ids[type]);
        }
    }
    return colour;
}

/* A process that passes MPI_UNDEFINED cannot know whether the others' split is unguided. So every
 * type gathers the positions. */
static int split_on_one_host(const struct creation *creation, int error, bool is_unguided,
                             int *colour, int key)
{
    struct comm *parent = creation->parent;
    struct position own = own_position(is_unguided);
    struct coll coll;
    split_begin(&coll, creation, error);
    const struct position *all = split_gather(&coll, parent, &own, sizeof own);
    if (is_unguided && !coll.error)
        *colour = largest_strict_subset(&own, all,
                                        parent->size + (parent->local ? parent->peer_count : 0));
    return split_end(&coll, creation, *colour, key);
}

/* Splits by host first. A host's colour is the number of processes on hosts with lower identities.
 */
static int split_among_jobs(const struct creation *creation, int error, bool is_unguided,
                            int *colour, int key)
{
    struct comm *parent = creation->parent;
    MPI_Comm host = MPI_COMM_NULL;
    struct creation step = {parent, creation->tag, 0, &host};
    struct coll coll;
    uint64_t own;
    split_begin(&coll, &step, error);
    const uint64_t *all = split_gather_hosts(&coll, parent, &own);
    int lower = 0, same = 0, total = parent->size + (parent->local ? parent->peer_count : 0);
    for (int i = 0; !coll.error && i < total; i++) {
        lower += all[i] < own;
        same += all[i] == own;
    }
    if ((error = split_end(&coll, &step, lower, 0)) || host == MPI_COMM_NULL)
        return error;
    creation_begin(&step, host, MPI_INFO_NULL, creation->made);
    step.assertions = creation->assertions;
    error = split_on_one_host(&step, MPI_SUCCESS, is_unguided && same == total, colour, key);
    comm_release(step.parent);
    return error;
}

static int report_type(MPI_Info info, int colour, MPI_Comm *made)
{
    if (*made == MPI_COMM_NULL || handle_is_predefined(info))
        return MPI_SUCCESS;
    int error = api_info_set(info, type_key, type_name_of(colour));
    if (error)
        api_comm_free(made);
    return error;
}

int api_comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    struct creation creation;
    int colour = MPI_UNDEFINED, error = creation_begin(&creation, comm, info, newcomm);
    if (error)
        return error;
    switch (split_type) {
    case MPI_UNDEFINED:
        break;
    case MPI_COMM_TYPE_SHARED:
    case MPI_COMM_TYPE_HW_UNGUIDED: /* of several hosts, each is a strict subset */
        colour = colour_of(RESOURCE_MACHINE, 0);
        break;
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED:
        error = find_guided_colour(split_type, info, &colour);
        break;
    default:
        return error_fail(MPI_ERR_ARG, "%d is not a split type", split_type);
    }
    bool is_unguided = split_type == MPI_COMM_TYPE_HW_UNGUIDED;
    if (splits_by_pset(&creation, split_type, key, info, &error))
        return error;
    if (comm_is_mixed(creation.parent))
        error = split_among_jobs(&creation, error, is_unguided, &colour, key);
    else if (comm_spans_hosts(creation.parent) || comm_spans_hosts(comm_local(creation.parent)))
        error = split_within_host(&creation, error, colour, key);
    else
        error = split_on_one_host(&creation, error, is_unguided, &colour, key);
    return error || !is_unguided ? error : report_type(info, colour, newcomm);
}
