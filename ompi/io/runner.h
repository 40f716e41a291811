/* Chooses the thread in which a collective access goes on when one of its requests is done. A
 * blocking call keeps all its work in its own thread, so slow storage delays no other. */
#ifndef TERN_OMPI_IO_RUNNER_H
#define TERN_OMPI_IO_RUNNER_H

#include "pml/pml.h"

struct runner {
    bool blocks;
    size_t count;
    struct continuation {
        struct pml_request *request;
        pml_callback *callback;
    } pending[2]; /* at most one for each side of a shuffle */
};

/* As pml_when_done_slow. If the runner `blocks`, only runner_drive runs the callback. */
bool runner_when_done(struct runner *runner, struct pml_request *request, pml_callback *callback);

/* Waits for the requests and runs their callbacks, until none is left. */
void runner_drive(struct runner *runner);

#endif
