/* Tells host memory from a GPU's at the least cost.
 *
 * An answer of the driver's cannot be kept, as the address may be freed and come back as device
 * memory. But the driver maps only addresses that nothing else holds. So the program's image, a
 * stack, the memory below the program break and Tern's heap are host memory, with no need to ask.
 * Any thread may call. */
#ifndef TERN_OPAL_ACCELERATOR_HOST_H
#define TERN_OPAL_ACCELERATOR_HOST_H

#include "opal/accelerator/accelerator.h"
#include "opal/heap/directory.h"

/* Each `begin` starts as UINTPTR_MAX, and is lowered only after its `end` is stored. A reader that
 * sees the two out of order finds an empty range, so relaxed order is enough. */
struct accelerator_host_ranges {
    _Atomic uintptr_t image_begin, image_end;
    _Atomic uintptr_t stack_begin, stack_end; /* the first thread's, which never shrinks */
    _Atomic uintptr_t break_begin;
};
extern __attribute__((visibility("hidden"))) struct accelerator_host_ranges accelerator_host_ranges;

/* The C library's record of the program break. sbrk(0) reads it too, but is a call. */
extern void *__curbrk; // NOLINT(bugprone-reserved-identifier)

/* It makes no call. False says nothing, and is the answer until accelerator_glance has run. */
static ALWAYS_INLINE bool accelerator_knows_host(const void *address)
{
#define BOUND(name) atomic_load_explicit(&accelerator_host_ranges.name, memory_order_relaxed)
    uintptr_t at = (uintptr_t)address;
    return (at >= BOUND(break_begin) &&
            at < (uintptr_t)__atomic_load_n(&__curbrk, __ATOMIC_RELAXED)) ||
           (at >= BOUND(stack_begin) && at < BOUND(stack_end)) ||
           (at >= BOUND(image_begin) && at < BOUND(image_end)) || heap_directory_find(address);
#undef BOUND
}

enum accelerator_side {
    SIDE_HOST,    /* the first byte is host memory */
    SIDE_DEVICE,  /* all of the range is in one allocation that is `on_device` */
    SIDE_UNKNOWN, /* accelerator_inspect has to tell */
};

/* Asks the driver at most once. */
enum accelerator_side accelerator_glance(const void *address, size_t bytes);

#endif
