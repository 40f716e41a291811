/* Patterns for the names of output files and for the prefixes of lines. Users write Hydra's
 * specifiers: %r the rank, %h its host, %p that host's index, %g the job's number, which is 0, %t
 * the seconds since the start, and %%. Open MPI's formats add %R for the rank with leading zeros,
 * %s for the stream's name, and %T for the date and time. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_PATTERN_H
#define TERN_OMPI_TOOLS_LAUNCHER_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

struct pattern_values {
    uint32_t rank, ranks, host_index;
    const char *host, *stream;
    uint64_t started_at; /* on the monotonic clock */
};

/* Ends mpirun with a message about `option` if the pattern has a specifier that is not `allowed`.
 */
void pattern_check(const char *option, const char *pattern, const char *allowed);

/* Whether it has any of these specifiers. The pattern may be null. */
bool pattern_has(const char *pattern, const char *specifiers);

/* These return text from malloc. The first gives a pattern that expands to `text`. */
char *pattern_escape(const char *text);
char *pattern_expand(const char *pattern, const struct pattern_values *values);

#endif
