/* A hash table from an envelope to the queue of items that bear it, oldest first. Only each queue's
 * oldest item is chained in a bucket, so a long queue slows no other envelope's look-up. */
#ifndef TERN_PML_MATCH_INDEX_H
#define TERN_PML_MATCH_INDEX_H

#include "pml/base/envelope.h"

#include <stddef.h>
#include <stdint.h>

/* Tags that differ only in this many low bits have their buckets side by side. */
enum { RUN_BITS = 6 };

/* An envelope as two words. */
struct index_key {
    uint64_t origin, tag;
};

struct index {
    struct index_entry **buckets;
    struct index_entry **found; /* where the last look-up ended, if nothing has moved since */
    size_t envelopes;           /* distinct envelopes present */
    unsigned shift;             /* from a hash to a bucket's number */
    ptrdiff_t envelope_at;      /* where an item's envelope is, relative to its entry */
    struct index_key ignored;   /* ones in the parts of an envelope that this index disregards */
    struct index_entry *first_buckets[1 << RUN_BITS];
};

void index_init(struct index *index, ptrdiff_t envelope_at, bool any_source, bool any_tag);
void index_destroy(struct index *index);
void index_add(struct index *index, struct index_entry *entry);
void index_remove(struct index *index, struct index_entry *entry);
struct index_entry *index_oldest(struct index *index, struct pml_envelope envelope);

static inline size_t index_bucket_count(const struct index *index)
{
    return (size_t)1 << (64 - index->shift);
}

#endif
