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

/* Makes the request, and starts it unless it is persistent. `error` is that of the argument
 * checks. After a failure nothing has been sent. */
int schedule_end(struct coll *coll, int error, MPI_Request *handle);

#endif
