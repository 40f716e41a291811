/* Trials of the collectives that move data, each with its v and w forms.
 * Every process has its own layouts. */
#ifndef TEST_MPI_COLL_MOVES_H
#define TEST_MPI_COLL_MOVES_H

#include "test/mpi/coll/trial.h"

void trial_bcast(struct trial *t);
void trial_gather(struct trial *t);
void trial_scatter(struct trial *t);
void trial_allgather(struct trial *t);
void trial_alltoall(struct trial *t);

#endif
