/* Keeping out what is not the job's. A process publishes a random secret in its modex entry, and
 * accepts only packets or connections that show it. */
#ifndef TERN_BTL_BASE_SECRET_H
#define TERN_BTL_BASE_SECRET_H

#include <stdbool.h>
#include <sys/random.h>

/* False, with errno, if the system gives no random bytes. */
static inline bool secret_draw(void *secret, size_t bytes)
{
    return getrandom(secret, bytes, 0) == (ssize_t)bytes;
}

#endif
