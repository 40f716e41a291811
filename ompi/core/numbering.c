#include "ompi/core/numbering.h"

#include <stdbool.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

struct numbering_slot {
    void *item;
    int next_idle;
};

static bool grow(struct numbering *numbering)
{
    if (numbering->capacity == NUMBERING_MAX)
        return false;
    int capacity = numbering->capacity ? 2 * numbering->capacity : FIRST_CAPACITY;
    struct numbering_slot *slots = realloc(numbering->slots, (size_t)capacity * sizeof *slots);
    if (!slots)
        return false;
    numbering->slots = slots;
    numbering->capacity = capacity;
    return true;
}

int numbering_add(struct numbering *numbering, void *item)
{
    int number;
    if (numbering->count < numbering->end) {
        number = numbering->idle;
        numbering->idle = numbering->slots[number].next_idle;
    } else if (numbering->end < numbering->capacity || grow(numbering)) {
        number = numbering->end++;
    } else {
        return -1;
    }
    numbering->slots[number].item = item;
    numbering->count++;
    return number;
}

void *numbering_find(const struct numbering *numbering, int64_t number)
{
    return number >= 0 && number < numbering->end ? numbering->slots[number].item : NULL;
}

void numbering_remove(struct numbering *numbering, int number)
{
    numbering->slots[number] = (struct numbering_slot){.next_idle = numbering->idle};
    numbering->idle = number;
    if (--numbering->count == 0) {
        free(numbering->slots);
        *numbering = (struct numbering){0};
    }
}
