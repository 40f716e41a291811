/* Small numbers for pointers, given out, looked up and taken back in constant time. A number taken
 * back is used again. All zero is empty, and an empty numbering holds no memory. Not thread-safe.
 */
#ifndef TERN_OMPI_CORE_NUMBERING_H
#define TERN_OMPI_CORE_NUMBERING_H

#include <stdint.h>

/* Leaves room to add an offset within an int. */
enum { NUMBERING_MAX = 1 << 30 };

struct numbering {
    struct numbering_slot *slots;
    int count;         /* numbers in use */
    int end, capacity; /* every number ever given out is below `end` */
    int idle;          /* if count < end, the first of a chain of unused numbers */
};

/* The item's number, or -1 without memory. */
int numbering_add(struct numbering *numbering, void *item);

/* Null if the number is not in use. */
void *numbering_find(const struct numbering *numbering, int64_t number);

void numbering_remove(struct numbering *numbering, int number);

#endif
