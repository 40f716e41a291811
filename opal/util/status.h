/* The engine's one result type. The code that first sees an error sets its message with
 * status_fail. Its callers pass the status on, and the top layer reads the message with
 * status_text. */
#ifndef TERN_OPAL_UTIL_STATUS_H
#define TERN_OPAL_UTIL_STATUS_H

#include "opal/util/compiler.h"

enum tern_status {
    TERN_OK,
    TERN_PENDING,     /* started; completion is reported later */
    TERN_RETRY,       /* nothing was done: a resource is exhausted for now */
    TERN_UNAVAILABLE, /* this method does not work here; another may */
    TERN_NOT_FOUND,
    TERN_NO_MEMORY,
    TERN_BAD_VALUE,
    TERN_OVERFLOW,
    TERN_TRUNCATED,
    TERN_UNREACHABLE,
    TERN_FAILED,
    TERN_DEVICE,        /* a GPU's driver failed */
    TERN_SENDER_FAILED, /* the sender sent an error code: see pml_send_failure */
};

enum { STATUS_TEXT_MAX = 600 };

/* Sets the calling thread's error message, as one line: control characters are escaped. The new
 * message may quote status_text(). */
COLD PRINTF_LIKE(1, 2) void status_describe(const char *format, ...);

/* Sets the error message and evaluates to `status`. */
#define status_fail(status, ...) (status_describe(__VA_ARGS__), (status))

/* The calling thread's last error message. */
const char *status_text(void);

#endif
