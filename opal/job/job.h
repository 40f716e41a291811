/* Joining the job that a launcher started: by PMIx, by PMI-1, or alone as a singleton. */
#ifndef TERN_OPAL_JOB_JOB_H
#define TERN_OPAL_JOB_JOB_H

#include "opal/job/exchange.h"

#include <stdbool.h>

struct job {
    struct exchange exchange;
    int32_t application; /* which program of the launch this is; -1 if unknown */
    int32_t universe;    /* how many processes could usefully run; -1 if unknown */
    bool reports_aborts; /* the launcher prints the aborting rank and its code */
};

/* Fails under a launcher that cannot be joined, rather than make each process a job of its own. */
enum tern_status job_join(struct job **job);

/* Tells the launcher that this process ends normally, and frees the job. */
void job_leave(struct job *job);

/* Ends the whole job with `code`. `job` is null before joining and after leaving. */
_Noreturn void job_abort(struct job *job, int code);

#endif
