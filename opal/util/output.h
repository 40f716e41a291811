/* Warnings about problems that no call can return as an error, and lines that a user asked for. */
#ifndef TERN_OPAL_UTIL_OUTPUT_H
#define TERN_OPAL_UTIL_OUTPUT_H

#include "opal/util/compiler.h"

/* One line on standard error, in one write, so that the ranks' lines never mix. Control
 * characters are escaped. */
COLD PRINTF_LIKE(2, 3) void output_warning(uint32_t rank, const char *format, ...);

#endif
