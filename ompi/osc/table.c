#include "ompi/osc/table.h"

#include <stdlib.h>

static struct osc_entry **bucket_of(const struct osc_table *table, uint32_t key)
{
    return &table->buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & (table->bucket_count - 1)];
}

struct osc_entry *osc_table_find(const struct osc_table *table, uint32_t key)
{
    struct osc_entry *entry = table->count ? *bucket_of(table, key) : NULL;
    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

void osc_table_each(const struct osc_table *table,
                    void (*visit)(struct osc_entry *entry, void *argument), void *argument)
{
    for (size_t i = 0; i < table->bucket_count; i++)
        for (struct osc_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            visit(entry, argument);
        }
}

static void insert(struct osc_entry *entry, void *table)
{
    struct osc_entry **bucket = bucket_of(table, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

static bool grow(struct osc_table *table)
{
    struct osc_table grown = {NULL, size_max(4, 2 * table->bucket_count), table->count};
    if (!(grown.buckets = calloc(grown.bucket_count, sizeof(struct osc_entry *))))
        return false;
    osc_table_each(table, insert, &grown);
    free((void *)table->buckets);
    *table = grown;
    return true;
}

bool osc_table_add(struct osc_table *table, struct osc_entry *entry)
{
    if (table->count == table->bucket_count && !grow(table))
        return false;
    insert(entry, table);
    table->count++;
    return true;
}

void osc_table_remove(struct osc_table *table, const struct osc_entry *entry)
{
    struct osc_entry **at = bucket_of(table, entry->key);
    while (*at != entry)
        at = &(*at)->next;
    *at = entry->next;
    table->count--;
}

void osc_table_clear(struct osc_table *table,
                     void (*dispose)(struct osc_entry *entry, void *unused))
{
    osc_table_each(table, dispose, NULL);
    free((void *)table->buckets);
    *table = (struct osc_table){0};
}
