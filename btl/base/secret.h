/* Keeping out what is not the job's. A process publishes a random secret in its modex entry, and
 * accepts only packets or connections that show it. A remote key is checked against its range. */
#ifndef TERN_BTL_BASE_SECRET_H
#define TERN_BTL_BASE_SECRET_H

#include "btl/btl.h"

#include <sys/random.h>

/* False, with errno, if the system gives no random bytes. */
static inline bool secret_draw(void *secret, size_t bytes)
{
    return getrandom(secret, bytes, 0) == (ssize_t)bytes;
}

/* Whether a get or put stays inside a region, for any values that a peer may send. */
static inline bool segment_covers(struct btl_segment region, struct btl_segment access)
{
    uint64_t offset = access.address - region.address;
    return offset <= region.bytes && access.bytes <= region.bytes - offset;
}

#endif
