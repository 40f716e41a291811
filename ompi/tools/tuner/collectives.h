/* tern_tune --collectives: times the algorithms of each collective on the job that it runs in, and
 * writes rules for that job's ranks and hosts. It forces an algorithm through MPI_T. */
#ifndef TERN_OMPI_TOOLS_TUNER_COLLECTIVES_H
#define TERN_OMPI_TOOLS_TUNER_COLLECTIVES_H

#include <stddef.h>

struct collectives_plan {
    const char *path;
    unsigned seconds;
    unsigned only;     /* a bit for each enum collective_kind; 0 for all */
    size_t most_bytes; /* 0 for the default */
};

/* Returns the exit status. Rank 0's plan counts. */
int collectives_tune(struct collectives_plan wanted);

#endif
