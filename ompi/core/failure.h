/* The first error of an operation that goes on after it. The message is copied, since the thread's
 * own may be overwritten by a later step, and another thread may report the error. */
#ifndef TERN_OMPI_CORE_FAILURE_H
#define TERN_OMPI_CORE_FAILURE_H

#include "ompi/core/argument.h"

struct failure {
    int error;
    char text[STATUS_TEXT_MAX];
};

static inline void failure_note(struct failure *failure, int error)
{
    if (error && !failure->error) {
        failure->error = error;
        argument_copy_text(failure->text, sizeof failure->text, status_text());
    }
}

/* Returns the error, and sets this thread's message to its own. */
static inline int failure_recall(const struct failure *failure)
{
    return failure->error ? error_fail(failure->error, "%s", failure->text) : MPI_SUCCESS;
}

#endif
