/* File work that runs on the engine's workers, oldest first.
 *
 * Waking a worker costs more than a small access does. So a job that is not urgent is handed over
 * only at the program's next poll, or when the progress thread finds that the program has left MPI.
 * Until a worker has begun it, a thread that waits for it may claim it. */
#ifndef TERN_OMPI_IO_JOB_H
#define TERN_OMPI_IO_JOB_H

#include "opal/util/list.h"

/* Starts as all zeros but for `run`, which may free the job or submit it again. `run` keeps the
 * rules of pml_offload. */
struct file_job {
    void (*run)(struct file_job *job);
    struct link link;
    bool is_queued;
};

/* Never runs the job itself. If no worker can be had, the thread that hands it over does. */
void file_job_submit(struct file_job *job, bool is_urgent);

/* True if the job was queued. It is then the caller's to run. */
bool file_job_claim(struct file_job *job);

#endif
