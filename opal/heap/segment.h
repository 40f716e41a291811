/* A segment is one mapping of the heap: whole granules, either of the file or private. */
#ifndef TERN_OPAL_HEAP_SEGMENT_H
#define TERN_OPAL_HEAP_SEGMENT_H

#include "opal/util/list.h"

struct heap_segment {
    struct link link;
    struct link blocks; /* they cover it, in order of address */
    char *start;
    size_t bytes;
    bool shared;  /* it maps the file */
    bool retired; /* with a stack, or in a child: its free space is not used again */
    char *copy;   /* during a fork: what the child gets in its place */
};

/* Sets `start`, `bytes` and `shared`, and enters the segment in the directory. It is private if it
 * cannot be shared. False without memory. Called with the heap's lock. */
bool heap_segment_map(struct heap_segment *segment, size_t bytes, size_t alignment);
/* Unmaps its last `bytes`: whole granules that have been discarded. Called with the heap's lock. */
void heap_segment_shorten(struct heap_segment *segment, size_t bytes);

/* Gives whole pages back to the system. They then read as zeros. */
void heap_discard(void *start, size_t bytes, bool shared);

#endif
