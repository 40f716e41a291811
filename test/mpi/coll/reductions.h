/* Trials of the reductions. Every process has its own layout. */
#ifndef TEST_MPI_COLL_REDUCTIONS_H
#define TEST_MPI_COLL_REDUCTIONS_H

#include "test/mpi/coll/trial.h"

/* MPI_SUM, and two operations of a user. */
enum operation { PREDEFINED, COMMUTATIVE, ORDERED, OPERATIONS };

/* The trials between these two calls use that operation. */
void operation_begin(enum operation chosen);
void operation_end(void);

void trial_allreduce(struct trial *t);
void trial_reduce(struct trial *t);
void trial_scans(struct trial *t);
void trial_reduce_scatter(struct trial *t);
void trial_reduce_local(struct trial *t);

#endif
