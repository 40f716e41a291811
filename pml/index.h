/* A hash table from a label to the queue of items that bear it, oldest first. Only each queue's
 * oldest item is chained in a bucket, so a long queue slows no other label's look-up. */
#ifndef TERN_PML_INDEX_H
#define TERN_PML_INDEX_H

#include "opal/util/list.h"

#include <stddef.h>
#include <stdint.h>

struct match_label {
    uint32_t context;
    int32_t source;
    int64_t
        tag; /* in the range of 32 bits; but compilers keep only 16 bytes, not 12, in registers */
};

/* Tags that differ only in this many low bits have their buckets side by side. */
enum { RUN_BITS = 6 };

struct index_entry {
    struct link same;          /* a ring of the items with this label */
    struct index_entry *chain; /* in the oldest: the oldest of the bucket's next label */
};

/* A label as two words. */
struct index_key {
    uint64_t origin, tag;
};

struct index {
    struct index_entry **buckets;
    struct index_entry **found; /* where the last look-up ended, if nothing has moved since */
    size_t labels;              /* distinct labels present */
    unsigned shift;             /* from a hash to a bucket's number */
    ptrdiff_t label_at;         /* where an item's label is, relative to its entry */
    struct index_key ignored;   /* ones in the parts of a label that this index disregards */
    struct index_entry *first_buckets[1 << RUN_BITS];
};

void index_init(struct index *index, ptrdiff_t label_at, bool any_source, bool any_tag);
void index_destroy(struct index *index);
void index_add(struct index *index, struct index_entry *entry);
void index_remove(struct index *index, struct index_entry *entry);
struct index_entry *index_oldest(struct index *index, struct match_label label);

static inline size_t index_bucket_count(const struct index *index)
{
    return (size_t)1 << (64 - index->shift);
}

#endif
