/* Mapping the heaps of the host's other processes: see opal/heap/heap.h.
 *
 * A process passes its heap's file to a peer when it first has a buffer there to show. The peer
 * maps windows of it as they are needed, and keeps them, within a bound on their number and their
 * size. A window stays right when its owner frees memory, since it shows whatever the file holds.
 */
#ifndef TERN_BTL_SM_HEAPS_H
#define TERN_BTL_SM_HEAPS_H

#include "btl/btl.h"
#include "opal/util/list.h"

struct sm;

/* Another process's heap. */
struct sm_heap {
    int descriptor;
    uint64_t file_bytes; /* 0 until the descriptor has come */
    struct link windows; /* most recently used last */
};

struct sm_heaps {
    int socket;            /* on which descriptors come */
    struct sm_heap *heaps; /* by local rank; null until the first comes */
    struct link windows;   /* of all heaps, most recently used last */
    size_t window_count, mapped_bytes, most_bytes;
};

void sm_heaps_open(struct sm_heaps *heaps, size_t most_bytes);
void sm_heaps_close(struct sm *sm);

/* Takes in the descriptors that have come. */
void sm_heaps_accept(struct sm *sm);

/* Lets go of the heap of a process that is gone, so that its memory goes back to the system. */
void sm_heaps_forget(struct sm *sm, uint32_t local_rank);

/* Unmaps every window. False if there was none. */
bool sm_heaps_unmap(struct sm_heaps *heaps);

/* These two work as `share_heap` and `map` of struct btl_ops. */
enum btl_sharing sm_share_heap(struct btl_endpoint *endpoint);
void *sm_map(struct btl_endpoint *endpoint, uint64_t offset, size_t bytes);

#endif
