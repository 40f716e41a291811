#include "pml/index.h"

#include "opal/compiler.h"

#include <stdlib.h>

void index_init(struct index *index, ptrdiff_t label_at, bool any_source, bool any_tag)
{
    *index = (struct index){.buckets = index->first_buckets,
                            .bits = 1,
                            .label_at = (int32_t)label_at,
                            .any_source = any_source ? -1 : 0,
                            .any_tag = any_tag ? -1 : 0};
}

void index_destroy(struct index *index)
{
    if (index->buckets != index->first_buckets)
        free(index->buckets);
}

static struct match_label key_of(const struct index *index, struct match_label label)
{
    return (struct match_label){label.context, label.source | index->any_source,
                                label.tag | index->any_tag};
}

static struct match_label key_at(const struct index *index, const struct index_entry *entry)
{
    return key_of(index, *(const struct match_label *)address_add(entry, index->label_at));
}

/* Multiplying by the golden ratio spreads a run of tags or ranks evenly, with few collisions. */
static struct index_entry **bucket_of(const struct index *index, struct match_label key)
{
    uint64_t hash = (uint32_t)key.tag * UINT64_C(0x9e3779b97f4a7c15) +
                    (uint32_t)key.source * UINT64_C(0x6a09e667f3bcc909) +
                    key.context * UINT64_C(0xbb67ae8584caa73b);
    return &index->buckets[hash >> (64 - index->bits)];
}

/* The pointer to the key's oldest entry, or to the null that ends its bucket. */
static inline struct index_entry **place_of(const struct index *index, struct match_label key)
{
    struct index_entry **place = bucket_of(index, key);
    for (; *place; place = &(*place)->chain) {
        struct match_label found = key_at(index, *place);
        if (found.tag == key.tag && found.source == key.source && found.context == key.context)
            break;
    }
    return place;
}

static COLD void grow(struct index *index)
{
    struct index_entry **old = index->buckets;
    size_t old_count = (size_t)1 << index->bits;
    struct index_entry **buckets = calloc(4 * old_count, sizeof(struct index_entry *));
    if (!buckets)
        return;
    index->buckets = buckets;
    index->bits += 2;
    for (size_t i = 0; i < old_count; i++)
        for (struct index_entry *entry = old[i], *next; entry; entry = next) {
            struct index_entry **bucket = bucket_of(index, key_at(index, entry));
            next = entry->chain;
            entry->chain = *bucket;
            *bucket = entry;
        }
    if (old != index->first_buckets)
        free(old);
}

/* An entry that is not its label's oldest is marked by chaining to itself. */
void index_add(struct index *index, struct index_entry *entry)
{
    struct index_entry **place = place_of(index, key_at(index, entry));
    if (*place) {
        entry->chain = entry;
        list_append(&(*place)->same, &entry->same);
        return;
    }
    entry->chain = NULL;
    list_init(&entry->same);
    *place = entry;
    if (UNLIKELY(2 * ++index->labels > (size_t)1 << index->bits))
        grow(index);
}

void index_remove(struct index *index, struct index_entry *entry)
{
    if (entry->chain != entry) {
        struct index_entry **place = bucket_of(index, key_at(index, entry));
        while (*place != entry)
            place = &(*place)->chain;
        if (list_is_empty(&entry->same)) {
            *place = entry->chain;
            index->labels--;
            return;
        }
        *place = CONTAINER_OF(entry->same.next, struct index_entry, same);
        (*place)->chain = entry->chain;
    }
    list_remove(&entry->same);
}

struct index_entry *index_oldest(const struct index *index, struct match_label label)
{
    return index->labels ? *place_of(index, key_of(index, label)) : NULL;
}
