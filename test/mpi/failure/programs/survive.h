/* For jobs that cannot finalize, so that their exit status does not show whether they passed. */
#ifndef TEST_MPI_FAILURE_PROGRAMS_SURVIVE_H
#define TEST_MPI_FAILURE_PROGRAMS_SURVIVE_H

#include <stdio.h>
#include <unistd.h>

/* test_failures.py counts these lines, and then ends the job. */
static inline _Noreturn void survive(void)
{
    puts("survived");
    fflush(stdout);
    for (;;)
        pause();
}

#endif
