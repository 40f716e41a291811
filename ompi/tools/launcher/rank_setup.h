/* Steps in making a process a rank, whether mpirun forked it or another launcher did. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_RANK_SETUP_H
#define TERN_OMPI_TOOLS_LAUNCHER_RANK_SETUP_H

#include <stdint.h>

/* These end mpirun with a message if they can't. */
void rank_set_text(const char *variable, const char *text);
void rank_set_number(const char *variable, long number);

/* Sets the variables that tell a script which rank it is, and those of other_mpi.h. */
void rank_set_identity(uint32_t rank, uint32_t size, uint32_t local_rank, uint32_t local_size);

/* Moves a descriptor to a number that wrapper scripts do not use for files of their own, and keeps
 * it open across exec. Returns that number, or -1 with errno set. */
int rank_move_descriptor(int descriptor);

/* Becomes the program. Returns only if that fails, with errno set. */
void rank_exec(char **arguments);

#endif
