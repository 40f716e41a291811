/* A wrapper for a launcher or a rank: runs a command with single copy denied. */
#include "test/support/deny.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_NO_FILTER = 125, EXIT_NOT_RUN = 127 };

int main(int argc, char **argv)
{
    static const char *const names[] = {
        [DENY_READS] = "reads", [DENY_WRITES] = "writes", [DENY_BOTH] = "both"};
    for (enum denied_calls calls = DENY_READS; argc > 2 && calls <= DENY_BOTH; calls++) {
        if (strcmp(argv[1], names[calls]) != 0)
            continue;
        if (!deny_single_copy(calls)) {
            perror("deny_single_copy: the seccomp filter didn't take");
            return EXIT_NO_FILTER;
        }
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        return EXIT_NOT_RUN;
    }
    fprintf(stderr, "usage: %s reads|writes|both COMMAND [ARGUMENT...]\n", argv[0]);
    return EXIT_USAGE;
}
