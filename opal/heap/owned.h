/* The blocks that have been handed out, by the address that their owner has. Called with the heap's
 * lock. */
#ifndef TERN_OPAL_HEAP_OWNED_H
#define TERN_OPAL_HEAP_OWNED_H

#include "opal/heap/blocks.h"

void heap_owned_add(struct heap_block *block);
/* Both return null if no block has that address. */
struct heap_block *heap_owned_find(const void *address);
struct heap_block *heap_owned_remove(const void *address);

#endif
