/* The session that an MPI_Group derives from. */
#ifndef TERN_OMPI_GROUP_HANDLE_H
#define TERN_OMPI_GROUP_HANDLE_H

#include "ompi/core/session.h"
#include "ompi/group/group.h"

/* Makes a handle, which takes over a reference to the group, even after an error. */
int group_publish(struct group *group, struct session *session, MPI_Group *handle);

/* The world model for MPI_GROUP_EMPTY, for what is no group, and once the session has ended. */
struct session *group_session(MPI_Group handle);

#endif
