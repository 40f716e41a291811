/* The tools' messages, a line at a time on standard error, and mpirun's own exit statuses. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_REPORT_H
#define TERN_OMPI_TOOLS_LAUNCHER_REPORT_H

#include "opal/util/compiler.h"

#include <stdarg.h>
#include <stdio.h>

/* As the shell and timeout(1) use them. */
enum {
    EXIT_USAGE = 2,
    EXIT_TIMED_OUT = 124,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/* If set, messages other than fatal ones go here instead of to standard error. */
extern FILE *report_stream;

PRINTF_LIKE(1, 0) void report_list(const char *format, va_list arguments);
PRINTF_LIKE(1, 2) void report(const char *format, ...);

/* Ranks already started die with mpirun. */
_Noreturn PRINTF_LIKE(2, 3) void report_fatal(int status, const char *format, ...);

/* Says why getopt_long has just rejected an option. Each option's `val` is its letter, or if it has
 * none, a value from FIRST_LONG_OPTION up. */
enum { FIRST_LONG_OPTION = 256 };
struct option;
void report_bad_option(char **argv, const struct option *options);

/* Zeroed memory. */
void *allocate_or_exit(size_t count, size_t bytes);

/* As reallocarray. */
void *reallocate_or_exit(void *memory, size_t count, size_t bytes);

/* Text from malloc. */
PRINTF_LIKE(1, 2) char *format_or_exit(const char *format, ...);

/* An absolute path, from malloc. Symbolic links are not resolved, as their targets may differ
 * between hosts. */
char *absolute_or_exit(const char *path);

#endif
