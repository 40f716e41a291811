/* Groups: ordered sets of the job's processes, which never change once made. */
#ifndef TERN_OMPI_COMM_GROUP_H
#define TERN_OMPI_COMM_GROUP_H

#include "ompi/comm/comm.h"

struct group_member {
    uint32_t process;
    int rank;
};

struct group {
    struct object object;
    int size;
    uint32_t *processes;          /* by rank */
    struct group_member sorted[]; /* by process */
};

int group_of(MPI_Group handle, const struct group **group);
int group_pair_of(MPI_Group handle1, MPI_Group handle2, const struct group **first,
                  const struct group **second);
int group_check_rank(const struct group *group, int64_t rank);

/* Making a group: begin with room for its members, append them by rank, and finish, which gives
 * MPI_GROUP_EMPTY for none. */
int group_begin(size_t room, struct group **group);
void group_append(struct group *group, uint32_t process);
MPI_Group group_finish(struct group *group);

/* A new group of the processes that a communicator's ranks name in sends. */
int group_of_peers(const struct comm *comm, struct group **group);

/* Accepts null. */
void group_free(struct group *group);

/* The process's rank, or MPI_UNDEFINED, in logarithmic time. */
int group_find(const struct group *group, uint32_t process);

/* A new array of the members' ranks in an intracommunicator, which must have them all. */
int group_ranks_in(const struct group *group, const struct comm *comm, int **ranks);

#endif
