/* For jobs that cannot end in order, whose status therefore says nothing. */
#ifndef TEST_MPI_FAILURE_PROGRAMS_SURVIVE_H
#define TEST_MPI_FAILURE_PROGRAMS_SURVIVE_H

#include <stdio.h>
#include <unistd.h>

/* The script counts these lines, and then ends the job. */
static inline _Noreturn void survive(void)
{
    puts("survived");
    fflush(stdout);
    for (;;)
        pause();
}

#endif
