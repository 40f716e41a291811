/* What the calls for the three kinds of topology share. */
#ifndef TERN_OMPI_TOPO_TOPO_H
#define TERN_OMPI_TOPO_TOPO_H

#include "ompi/comm/topology.h"
#include "ompi/construct/creation.h"

/* The communicator behind a handle, which must have a topology of this kind. */
int topology_comm_of(MPI_Comm handle, int kind, struct comm **comm);

/* Collective: makes a communicator of the processes that `members` lists, and gives it
 * `topology`. It takes over both. A null topology stands for a lack of memory, unless this process
 * is no member. */
int topology_attach(const struct creation *creation, struct group_builder *members,
                    struct topology *topology);

/* The same for the parent's first `count` ranks. */
int topology_attach_first(const struct creation *creation, int count, struct topology *topology);

/* Checks that a user's array holds `count` ranks below `size`. */
int topology_check_ranks(const char *name, const int *ranks, int count, int size);

/* Copies out what fits of a list, into a user's array that has `room`. */
int topology_copy_out(const char *name, int *to, int room, const int *from, int count);

#endif
