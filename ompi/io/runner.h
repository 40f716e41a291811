/* Chooses the thread for each step of an access.
 *
 * A blocking call keeps all its steps in its own thread, so slow storage delays no other. In a
 * nonblocking one, the quick steps that follow a message run in whichever thread makes progress.
 * Those that use the file run on a worker, or in a thread that waits for the access. Those that
 * call the user's functions run where the thread level allows. */
#ifndef TERN_OMPI_IO_RUNNER_H
#define TERN_OMPI_IO_RUNNER_H

#include "ompi/io/job.h"
#include "pml/pml.h"

/* Why a step may take long. */
enum runner_work {
    WORK_FILE = 1, /* or converts data with Tern's own code */
    WORK_USER = 2,
    WORK_BOTH = WORK_FILE | WORK_USER,
};

struct runner {
    bool blocks;
    bool has_workers;
    bool is_urgent;        /* see job.h */
    bool keeps_its_thread; /* so that a slow callback knows which one it may hold up */

    /* The step that has been deferred. */
    void (*step)(void *argument);
    void *argument;
    struct file_job job;
    struct pml_request due; /* done at once, to have a callback run the step */

    size_t count; /* only if it blocks */
    struct continuation {
        struct pml_request *request;
        pml_callback *callback;
    } pending[2]; /* at most one for each side of a shuffle */
};

/* For a runner that is all zeros, and does not block. */
void runner_init(struct runner *runner, bool calls_user, bool is_urgent);

/* Runs the first step, within the call that starts a nonblocking access. */
void runner_start(struct runner *runner, void (*step)(void *), void *argument);

/* As pml_when_done, for a quick step. If the runner `blocks`, only runner_drive runs it. */
bool runner_when_done(struct runner *runner, struct pml_request *request, pml_callback *callback);

/* Has a slow step run later, so that a long chain of them takes no stack. Only one may be deferred
 * at a time. It may have begun, in another thread, when this returns. */
void runner_defer(struct runner *runner, enum runner_work work, void (*step)(void *),
                  void *argument);

/* For a runner that blocks: runs its steps until none is left. */
void runner_drive(struct runner *runner);

/* For any other: waits for the access's request, and meanwhile runs the steps that use the file,
 * unless a worker has them already. */
void runner_help(struct runner *runner, struct pml_request *request);

#endif
