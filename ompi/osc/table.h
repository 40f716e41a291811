/* An intrusive hash table with integer keys, whose memory follows the number of its entries. */
#ifndef TERN_OMPI_OSC_TABLE_H
#define TERN_OMPI_OSC_TABLE_H

#include "opal/util/compiler.h"

#include <stdbool.h>

struct osc_entry {
    struct osc_entry *next;
    uint32_t key;
};

/* Starts as all zeros. */
struct osc_table {
    struct osc_entry **buckets;
    size_t bucket_count, count;
};

/* Null if there is none. */
struct osc_entry *osc_table_find(const struct osc_table *table, uint32_t key);

/* False without memory. */
bool osc_table_add(struct osc_table *table, struct osc_entry *entry);
void osc_table_remove(struct osc_table *table, const struct osc_entry *entry);

/* `visit` may free its entry, if the table is not used again. */
void osc_table_each(const struct osc_table *table,
                    void (*visit)(struct osc_entry *entry, void *argument), void *argument);

/* Hands each entry to `dispose`, and leaves the table as it started. */
void osc_table_clear(struct osc_table *table,
                     void (*dispose)(struct osc_entry *entry, void *unused));

#endif
