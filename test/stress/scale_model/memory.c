#include "test/stress/scale_model/memory.h"

#include "ompi/coll/scratch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An algorithm itself fills in only tables, with at most a few words for each rank. */
enum { LARGEST_TABLE = 4 << 20 };

struct scratch_count scratch_count;

void *nowhere(int buffer)
{
    return (void *)((uintptr_t)(buffer + 1) << 44); // NOLINT(performance-no-int-to-ptr)
}

void give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void *zeroed(size_t count, size_t each)
{
    void *memory = calloc(count, each);
    if (!memory)
        give_up("out of memory");
    return memory;
}

void *grown(void *array, size_t *capacity, size_t index, size_t each)
{
    if (index < *capacity)
        return array;
    size_t more = index + index / 2 + 8;
    char *memory = realloc(array, more * each);
    if (!memory)
        give_up("out of memory");
    memset(memory + *capacity * each, 0, (more - *capacity) * each);
    *capacity = more;
    return memory;
}

/* ---- In place of ompi/coll/scratch.c ---- */

struct scratch_block {
    struct scratch_block *next;
    alignas(SCRATCH_ALIGNMENT) char bytes[];
};

void *scratch_take_block(struct scratch *scratch, size_t bytes)
{
    *(scratch_count.is_for_steps ? &scratch_count.steps : &scratch_count.data) += bytes;
    if (bytes > LARGEST_TABLE && !scratch_count.is_for_steps)
        return (char *)nowhere(2) + scratch_count.data;
    struct scratch_block *block = malloc(sizeof *block + bytes);
    if (!block)
        give_up("out of memory");
    block->next = scratch->blocks;
    scratch->blocks = block;
    return block->bytes;
}

void scratch_give_blocks(struct scratch_block *blocks)
{
    for (struct scratch_block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
}

void scratch_close(void)
{
}
