#include "pml/match/index.h"

#include "opal/util/compiler.h"

#include <stdlib.h>
#include <string.h>

static struct index_key words_of(struct pml_envelope envelope)
{
    struct index_key key;
    _Static_assert(sizeof key == sizeof envelope, "an envelope has no padding");
    memcpy(&key, &envelope, sizeof key);
    return key;
}

void index_init(struct index *index, ptrdiff_t envelope_at, bool any_source, bool any_tag)
{
    *index = (struct index){
        .buckets = index->first_buckets,
        .shift = 64 - RUN_BITS,
        .envelope_at = envelope_at,
        .ignored = words_of((struct pml_envelope){0, any_source ? -1 : 0, any_tag ? -1 : 0})};
}

void index_destroy(struct index *index)
{
    if (index->buckets != index->first_buckets)
        free(index->buckets);
}

static struct index_key key_of(const struct index *index, struct pml_envelope envelope)
{
    struct index_key key = words_of(envelope);
    return (struct index_key){key.origin | index->ignored.origin, key.tag | index->ignored.tag};
}

static struct index_key key_at(const struct index *index, const struct index_entry *entry)
{
    return key_of(index, *(const struct pml_envelope *)address_add(entry, index->envelope_at));
}

/* Multiplying by an irrational spreads a run of tags or ranks evenly, with few collisions.
 * Neighbouring tags stay neighbours, so that a large index misses the cache less. */
static inline struct index_entry **bucket_of(const struct index *index, struct index_key key)
{
    uint64_t hash = (key.tag >> RUN_BITS) * UINT64_C(0x9e3779b97f4a7c15) +
                    key.origin * UINT64_C(0xbb67ae856a09e667);
    return &index->buckets[hash >> index->shift ^ key.tag % (1 << RUN_BITS)];
}

/* The pointer to the key's oldest entry, or to the null that ends its bucket. */
static inline struct index_entry **find_link(const struct index *index, struct index_key key)
{
    struct index_entry **link = bucket_of(index, key);
    for (; *link; link = &(*link)->chain) {
        struct index_key found = key_at(index, *link);
        if (found.tag == key.tag && found.origin == key.origin)
            break;
    }
    return link;
}

static COLD void grow(struct index *index)
{
    struct index_entry **old = index->buckets;
    size_t old_count = index_bucket_count(index);
    struct index_entry **buckets = calloc(4 * old_count, sizeof(struct index_entry *));
    if (!buckets)
        return;
    index->buckets = buckets;
    index->found = NULL;
    index->shift -= 2;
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

/* An entry that is not its envelope's oldest is marked by chaining to itself. */
void index_add(struct index *index, struct index_entry *entry)
{
    struct index_entry **link = find_link(index, key_at(index, entry));
    if (*link) {
        entry->chain = entry;
        list_append(&(*link)->same, &entry->same);
        return;
    }
    entry->chain = NULL;
    list_init(&entry->same);
    *link = entry;
    if (UNLIKELY(2 * ++index->envelopes > index_bucket_count(index)))
        grow(index);
}

void index_remove(struct index *index, struct index_entry *entry)
{
    if (entry->chain != entry) {
        struct index_entry **link = index->found && *index->found == entry
                                        ? index->found
                                        : bucket_of(index, key_at(index, entry));
        index->found = NULL;
        while (*link != entry)
            link = &(*link)->chain;
        if (list_is_empty(&entry->same)) {
            *link = entry->chain;
            index->envelopes--;
            return;
        }
        *link = CONTAINER_OF(entry->same.next, struct index_entry, same);
        (*link)->chain = entry->chain;
    }
    list_remove(&entry->same);
}

struct index_entry *index_oldest(struct index *index, struct pml_envelope envelope)
{
    index->found = find_link(index, key_of(index, envelope));
    return *index->found;
}
