/* A hash table from a label to the queue of items that bear it, oldest first. Only each queue's
 * oldest item is chained in a bucket, so a long queue slows no other label's look-up. */
#ifndef TERN_PML_INDEX_H
#define TERN_PML_INDEX_H

#include "opal/list.h"

#include <stddef.h>
#include <stdint.h>

struct match_label {
    uint32_t context;
    int32_t source, tag;
};

struct index_entry {
    struct link same;          /* a ring of the items with this label */
    struct index_entry *chain; /* in the oldest: the oldest of the bucket's next label */
};

struct index {
    struct index_entry **buckets;
    size_t labels;      /* distinct labels present */
    unsigned bits;      /* log2 of the number of buckets */
    int32_t label_at;   /* where an item's label is, relative to its entry */
    int32_t any_source; /* all ones to disregard the source, else 0 */
    int32_t any_tag;
    struct index_entry *first_buckets[2];
};

void index_init(struct index *index, ptrdiff_t label_at, bool any_source, bool any_tag);
void index_destroy(struct index *index);
void index_add(struct index *index, struct index_entry *entry);
void index_remove(struct index *index, struct index_entry *entry);
struct index_entry *index_oldest(const struct index *index, struct match_label label);

#endif
