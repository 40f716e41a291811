/* For jobs that cannot end in order, whose status therefore says nothing. */
#ifndef TEST_FAILURE_SURVIVE_H
#define TEST_FAILURE_SURVIVE_H

#include "test/support/harness.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static inline void check_text(int code, const char *wanted)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    CHECK(strstr(text, wanted), "the message is: %s", text);
}

/* The script counts these lines, and then ends the job. */
static inline _Noreturn void survive(void)
{
    puts("survived");
    fflush(stdout);
    for (;;)
        pause();
}

#endif
