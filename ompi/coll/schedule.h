/* Nonblocking and persistent collectives: an algorithm's steps are recorded, and then played from
 * the engine's completion callbacks, in whichever thread makes progress. That may be the progress
 * thread, so a step or continuation keeps the rules of pml_when_done_anywhere. Steps that may call
 * a user's function follow pml_when_done_slow instead. */
#ifndef TERN_OMPI_COLL_SCHEDULE_H
#define TERN_OMPI_COLL_SCHEDULE_H

#include "ompi/coll/coll.h"

/* Each gives a `coll` that records. After success, schedule_end must follow. */
int schedule_begin(struct coll **coll, MPI_Comm comm);
int schedule_begin_persistent(struct coll **coll, MPI_Comm comm, MPI_Info info);
/* For an operation of the library's own: see coll_init. */
int schedule_begin_own(struct coll **coll, MPI_Comm comm);

/* Makes the request, and starts it unless it is persistent. `error` is that of the argument
 * checks. After a failure nothing has been sent. */
int schedule_end(struct coll *coll, int error, MPI_Request *handle);

/* For any form. The steps that `function` takes go on beside those that follow, until coll_join,
 * which must come before the next fork and before the end. They use only messages, to processes
 * that the other steps do not, and no function of the user's. */
void coll_fork(struct coll *coll, coll_continuation *function, void *argument);
void coll_join(struct coll *coll);

#endif
