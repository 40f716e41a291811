/* The model's own memory, and a stand-in for ompi/coll/scratch.c that counts the library's. */
#ifndef TEST_STRESS_SCALE_MODEL_MEMORY_H
#define TEST_STRESS_SCALE_MODEL_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* All that has been asked for. None is given back before its call ends, so this is the peak. */
extern struct scratch_count {
    size_t data, steps;
    bool is_for_steps; /* what is asked for now */
} scratch_count;

/* An address at which there is no memory, for buffers that only steps would touch. */
void *nowhere(int buffer);

__attribute__((format(printf, 1, 2))) _Noreturn void give_up(const char *format, ...);

/* These two give up without memory. The second makes room for the element at `index` of an array,
 * and zeroes what it adds. */
void *zeroed(size_t count, size_t each);
void *grown(void *array, size_t *capacity, size_t index, size_t each);

#endif
