/* The part of a host in which nothing can be in flight unseen: the ranks that talk through shared
 * memory. */
#ifndef TERN_BML_BOARD_H
#define TERN_BML_BOARD_H

#include "bml/bml.h"
#include "btl/components.h"
#include "btl/sm/board.h"

/* Null if it is not open. */
static inline struct btl *bml_shared_memory(const struct bml *bml)
{
    for (size_t i = 0; i < bml->count; i++)
        if (bml->transports[i]->component == &btl_sm_component)
            return bml->transports[i];
    return NULL;
}

/* Whether a packet is with its receiver as soon as it is committed. */
static inline bool bml_is_immediate(const struct bml_route *route)
{
    const struct btl_component *component = route->endpoint->btl->component;
    return component == &btl_sm_component || component == &btl_self_component;
}

#endif
