#include "opal/accelerator/host.h"

#include "opal/accelerator/driver.h"
#include "opal/sys/thread.h"

#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct accelerator_host_ranges accelerator_host_ranges = {
    .image_begin = UINTPTR_MAX, .stack_begin = UINTPTR_MAX, .break_begin = UINTPTR_MAX};

/* ---- What is known without the driver ---- */

/* A callback of dl_iterate_phdr, whose first object is the program. Anything may be mapped in a gap
 * between segments, so this takes only those after the last gap, which hold the variables. */
static int find_image(struct dl_phdr_info *program, size_t bytes, void *unused)
{
    (void)bytes, (void)unused;
    size_t page = (size_t)getpagesize();
    uintptr_t begin = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        uintptr_t at = program->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        if (!end || at / page > size_round_up(end, page) / page)
            begin = at;
        end = at + segment->p_memsz;
    }
    accelerator_host_ranges.image_end = end;
    accelerator_host_ranges.image_begin = begin;
    return 1;
}

/* Where the memory below the break begins. It may have been split into several mappings. */
static uintptr_t find_first_break(void)
{
    uintptr_t now = (uintptr_t)sbrk(0), first = 0, joined = 0, found = now;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return now;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        char *rest;
        uintptr_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, NULL, 16);
        bool is_heap = strstr(line, " [heap]\n");
        if (!is_heap || low != joined)
            first = low;
        joined = is_heap ? high : 0;
        if (low < now && now <= high)
            found = first;
    }
    free(line);
    fclose(maps);
    return found;
}

static void find_ranges(void)
{
    dl_iterate_phdr(find_image, NULL);
    accelerator_host_ranges.break_begin = find_first_break();
}

struct stack {
    uintptr_t low, high;
    bool was_sought;
};

/* The first thread's stack is reported as large as its limit, which may span other mappings. The
 * kernel keeps those further away than this. */
enum { DEEPEST_FIRST_STACK = 64 << 20 };

static struct stack find_stack(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &bytes);
        pthread_attr_destroy(&attributes);
    }
    uintptr_t high = (uintptr_t)low + bytes;
    if (thread_id() != getpid())
        return (struct stack){(uintptr_t)low, high, true};
    accelerator_host_ranges.stack_end = high;
    return (struct stack){high - size_min(bytes, DEEPEST_FIRST_STACK), high, true};
}

/* Only the part above this frame counts, and nothing does while a coroutine runs on a stack of its
 * own. */
static bool is_on_own_stack(uintptr_t at)
{
    static _Thread_local struct stack stack;
    if (UNLIKELY(!stack.was_sought))
        stack = find_stack();
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (frame < stack.low || at < frame || at >= stack.high)
        return false;
    if (stack.high == accelerator_host_ranges.stack_end &&
        frame < accelerator_host_ranges.stack_begin)
        accelerator_host_ranges.stack_begin = frame;
    return true;
}

/* ---- Asking the driver ---- */

/* After these, the process has no memory on any GPU. */
static bool denies_devices(int result)
{
    return result == DRIVER_NOT_INITIALIZED || result == DRIVER_STUB_LIBRARY ||
           result == DRIVER_NO_DEVICE || result == DRIVER_SYSTEM_DRIVER_MISMATCH;
}

static enum accelerator_side ask_driver(const void *address, size_t bytes)
{
    static const int asked[] = {DRIVER_POINTER_MEMORY_TYPE, DRIVER_POINTER_IS_MANAGED,
                                DRIVER_POINTER_CONTEXT, DRIVER_POINTER_RANGE_START_ADDR,
                                DRIVER_POINTER_RANGE_SIZE};
    struct accelerator_memory memory = {0};
    uint64_t managed = 0; /* drivers differ in its width */
    unsigned type = 0;
    void *answers[] = {&type, &managed, (void *)&memory.context, (void *)&memory.base,
                       &memory.bytes};
    int result = driver.cuPointerGetAttributes(LENGTH_OF(asked), asked, answers, address);
    if (result)
        return denies_devices(result) ? SIDE_HOST : SIDE_UNKNOWN;
    if (!managed && type == DRIVER_MEMORYTYPE_HOST) /* that of a pool may be closed to the CPU */
        return memory.context ? SIDE_HOST : SIDE_UNKNOWN;
    if (!managed && !type)
        return SIDE_HOST;
    return accelerator_holds(&memory, address, bytes) && !driver.missing ? SIDE_DEVICE
                                                                         : SIDE_UNKNOWN;
}

enum accelerator_side accelerator_glance(const void *address, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_ranges);
    return accelerator_knows_host(address) || is_on_own_stack((uintptr_t)address) ||
                   !driver_is_loaded()
               ? SIDE_HOST
               : ask_driver(address, bytes);
}
