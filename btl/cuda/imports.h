/* Other processes' device allocations, mapped into this one.
 *
 * Mapping is slow, but a mapping keeps its memory from being freed. So an allocation is unmapped
 * after its first use and kept only from its second, and a process's mappings all go as soon as it
 * is known to have freed anything. */
#ifndef TERN_BTL_CUDA_IMPORTS_H
#define TERN_BTL_CUDA_IMPORTS_H

#include "btl/btl.h"
#include "opal/accelerator/context.h"
#include "opal/util/list.h"

struct cuda_key {
    struct accelerator_handle handle;
    uint64_t id;
    struct btl_segment range;
    uint64_t withdrawn; /* how many keys its owner had deregistered when it made this one */
};

struct import {
    struct link link;
    struct accelerator_context *context;
    uint32_t process;
    uint64_t id;
    char *base; /* null while unmapped: the entry then only records the first use */
    size_t users;
    bool kept; /* it has been used twice, and so stays mapped */
};

struct imports {
    struct link list; /* least recently used first */
    size_t count, most;
};

/* Maps the key's allocation into the context. Null on failure, with the error's message set. */
struct import *imports_acquire(struct imports *imports, struct accelerator_context *context,
                               uint32_t process, const struct cuda_key *key);
void imports_release(struct imports *imports, struct import *import);

enum { IMPORTS_OF_ALL = -1 };

/* Drops those of a process that are not in use. `current` is known to be alive, or null. */
void imports_drop(struct imports *imports, int64_t process,
                  const struct accelerator_context *current);

#endif
