#include "opal/util/output.h"

#include "opal/util/escape.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void output_warning(uint32_t rank, const char *format, ...)
{
    char text[800];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "tern: rank %" PRIu32 ": %s\n", rank, ESCAPED(text));
}
