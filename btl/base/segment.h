/* Checking a get or put against the range of its remote key. */
#ifndef TERN_BTL_BASE_SEGMENT_H
#define TERN_BTL_BASE_SEGMENT_H

#include "btl/btl.h"

/* Whether a get or put stays inside a region, for any values that a peer may send. */
static inline bool segment_covers(struct btl_segment region, struct btl_segment access)
{
    uint64_t offset = access.address - region.address;
    return offset <= region.bytes && access.bytes <= region.bytes - offset;
}

#endif
