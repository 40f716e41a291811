/* The engine's one result type. Whoever first sees an error words it with status_fail; the
 * callers above pass the status on, and the top reads the words with status_text. */
#ifndef TERN_OPAL_UTIL_STATUS_H
#define TERN_OPAL_UTIL_STATUS_H

#include "opal/util/compiler.h"

enum tern_status {
    TERN_OK,
    TERN_PENDING,     /* started; completion is reported later */
    TERN_RETRY,       /* nothing was done for want of a resource that will come back */
    TERN_UNAVAILABLE, /* this way does not work here; another may */
    TERN_NOT_FOUND,
    TERN_NO_MEMORY,
    TERN_BAD_VALUE,
    TERN_OVERFLOW,
    TERN_TRUNCATED,
    TERN_UNREACHABLE,
    TERN_FAILED,
    TERN_DEVICE,        /* a GPU's driver failed */
    TERN_SENDER_FAILED, /* a code came in place of the message: see pml_send_failure */
};

enum { STATUS_TEXT_MAX = 600 };

/* Records the calling thread's description of an error, as one line: control characters are
 * escaped. It may quote status_text(). */
COLD PRINTF_LIKE(1, 2) void status_describe(const char *format, ...);

/* Describes an error and evaluates to `status`. */
#define status_fail(status, ...) (status_describe(__VA_ARGS__), (status))

/* The calling thread's last description. */
const char *status_text(void);

#endif
