#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void report_list(const char *format, va_list arguments)
{
    /* One write, so that the ranks' output cannot split the line. */
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
}

_Noreturn void report_fatal(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
    _exit(status);
}

void *allocate_or_exit(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (!memory)
        report_fatal(EXIT_FAILURE, "out of memory");
    return memory;
}
