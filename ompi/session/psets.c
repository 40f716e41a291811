/* The calls that list a session's process sets, and make groups of them. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "ompi/group/handle.h"
#include "ompi/group/pset.h"

#include <stdio.h>

static int check_query(MPI_Session session, MPI_Info info)
{
    int error = session_of(session, &(struct session *){0});
    return error ? error : info_check(info);
}

int api_session_get_num_psets(MPI_Session session, MPI_Info info, int *npset_names)
{
    int error = check_query(session, info);
    if (!error)
        *npset_names = PSETS;
    return error;
}

int api_session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *pset_len,
                             char *pset_name)
{
    int error = check_query(session, info);
    if (error || (error = argument_check_array("pset_name", pset_name, *pset_len)))
        return error;
    if (n < 0 || n >= PSETS)
        return error_fail(MPI_ERR_ARG, "there is no process set number %d, as the session has %d",
                          n, PSETS);
    const char *name = pset_name_of((enum pset)n);
    if (*pset_len > 0)
        argument_copy_text(pset_name, (size_t)*pset_len, name);
    *pset_len = (int)strlen(name) + 1;
    return MPI_SUCCESS;
}

static int group_named(const char *name, struct group **group)
{
    enum pset pset = pset_named(name);
    if (pset < PSETS)
        return pset_group(pset, group);
    return error_fail(MPI_ERR_ARG,
                      "there is no process set '%s'; MPI_Session_get_nth_pset lists them", name);
}

int api_session_get_pset_info(MPI_Session session, const char *pset_name, MPI_Info *info)
{
    struct group *group;
    int error = session_of(session, &(struct session *){0});
    if (error || (error = group_named(pset_name, &group)))
        return error;
    char size[sizeof "-2147483648"];
    snprintf(size, sizeof size, "%d", group->size);
    group_release(group);
    return info_from_pairs(&(struct info_pair){"mpi_size", size}, 1, info);
}

int api_group_from_session_pset(MPI_Session session, const char *pset_name, MPI_Group *newgroup)
{
    struct session *self;
    struct group *group;
    *newgroup = MPI_GROUP_NULL;
    int error = session_of(session, &self);
    if (error || (error = group_named(pset_name, &group)))
        return error;
    return group_publish(group, self, newgroup);
}
