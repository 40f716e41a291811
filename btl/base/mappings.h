/* This process's memory mappings, from /proc. */
#ifndef TERN_BTL_BASE_MAPPINGS_H
#define TERN_BTL_BASE_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct extent {
    uintptr_t start, end;
};

struct mapping {
    struct extent extent;
    bool is_writable;
    /* Private, anonymous memory, or this process's heap, which frees pages only by madvise. Any
     * other kind can lose its pages with no call on the mapping, as when its file is truncated. */
    bool is_own;
};

/* Null if it cannot. The caller closes it with fclose. */
FILE *mappings_open(void);

/* Steps to the next mapping. False after the last. */
bool mappings_next(FILE *maps, struct mapping *mapping);

/* The mapping that holds an address, which is above those asked for before. False if none does. */
bool mappings_find(FILE *maps, uintptr_t address, struct mapping *mapping);

/* False if some of the range is certainly not mapped for writing. */
bool mappings_may_be_writable(struct extent extent);

#endif
