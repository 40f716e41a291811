#include "opal/heap/fork.h"
#include "opal/heap/arena.h"
#include "opal/heap/blocks.h"
#include "opal/heap/directory.h"
#include "opal/heap/file.h"
#include "opal/heap/headroom.h"

#include "opal/util/compiler.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Other ranks may be forking too, so the headroom is looked at again after each step. */
enum { STEP = 32 << 20 };

struct copier {
    int descriptor;
    size_t left;      /* at most so much is still to be copied */
    size_t unchecked; /* so much may be copied before the next look at the headroom */
};

/* ---- Stacks in the heap ---- */

static struct heap_block *block_at(const char *address)
{
    if (heap_directory_find(address))
        LIST_EACH (struct heap_segment, segment, &heap_blocks.segments, link)
            if ((uintptr_t)address - (uintptr_t)segment->start < segment->bytes)
                LIST_EACH (struct heap_block, block, &segment->blocks, neighbours)
                    if (address < block->start + block->bytes)
                        return block;
    return NULL;
}

/* Peers are kept out from now on: what they wrote to the file could be lost once it is frozen. */
static void note_stack(const void *address)
{
    struct heap_block *block = block_at(address);
    if (!block)
        return;
    block->has_stack = true;
    heap_directory_set(block->segment->start, block->segment->bytes, HEAP_PRIVATE);
    heap_blocks_retire(block->segment);
}

void heap_note_stack(const void *address)
{
    heap_arena_lock();
    note_stack(address);
    heap_arena_unlock();
}

/* The child uses stacks before any handler runs: the forking thread's own, and the C library's
 * records at the top of the others. So such a block becomes a private mapping of the file, in one
 * step and in both processes. */
static void freeze(struct heap_block *block, int descriptor)
{
    if (mmap(block->start, block->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
             descriptor, (off_t)(uintptr_t)block->start) != MAP_FAILED)
        block->state = BLOCK_FROZEN;
}

/* ---- In the parent ---- */

/* Whole pages, with the guards that a sanitizer may have in them. Zeros take no memory. */
static __attribute__((no_sanitize("address"))) void copy_words(uint64_t *to, const uint64_t *from,
                                                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (from[i])
            to[i] = from[i];
}

/* From the file if possible, since the program may have protected some of its pages. */
static void copy_bytes(int descriptor, char *to, const char *from, size_t bytes)
{
    if (pread(descriptor, to, bytes, (off_t)(uintptr_t)from) != (ssize_t)bytes)
        copy_words((void *)to, (const void *)from, bytes / sizeof(uint64_t));
}

static bool copy_range(struct copier *copier, char *to, const char *from, size_t bytes)
{
    for (size_t done = 0, step; done < bytes; done += step) {
        if (!copier->unchecked) {
            if (heap_headroom("") < copier->left + STEP)
                return false;
            copier->unchecked = STEP;
        }
        step = size_min(bytes - done, copier->unchecked);
        copy_bytes(copier->descriptor, to + done, from + done, step);
        copier->unchecked -= step;
        copier->left -= size_min(step, copier->left);
    }
    return true;
}

/* `run` is the last one found in the segment. It may reach over many blocks. */
static bool copy_block(struct copier *copier, const struct heap_block *block, struct heap_run *run)
{
    struct heap_segment *segment = block->segment;
    char *end = block->start + block->bytes, *segment_end = segment->start + segment->bytes;
    for (char *at = block->start, *stop; at < end; at = stop) {
        if (run->end <= at && !heap_file_next_run(copier->descriptor, at, segment_end, run))
            *run = (struct heap_run){segment_end, segment_end};
        at = at > run->start ? at : run->start;
        stop = end < run->end ? end : run->end;
        if (at < stop &&
            !copy_range(copier, segment->copy + (at - segment->start), at, (size_t)(stop - at)))
            return false;
    }
    return true;
}

static bool copy_segment(struct copier *copier, struct heap_segment *segment)
{
    struct heap_run run = {segment->start, segment->start};
    LIST_EACH (struct heap_block, block, &segment->blocks, neighbours) {
        if (block->state != BLOCK_USED)
            continue;
        if (!segment->copy) {
            char *copy = mmap(NULL, segment->bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            if (copy == MAP_FAILED)
                return false;
            segment->copy = copy;
        }
        if (!copy_block(copier, block, &run))
            return false;
    }
    return true;
}

static void drop_copies(void)
{
    LIST_EACH (struct heap_segment, segment, &heap_blocks.segments, link) {
        if (segment->copy)
            munmap(segment->copy, segment->bytes);
        segment->copy = NULL;
    }
}

static void warn_once(void)
{
    static const char text[] =
        "tern: fork found no memory to copy the shared heap, so the child will crash if it uses "
        "that memory; start programs with posix_spawn or system, or see docs/memory.md\n";
    static bool warned;
    if (!warned)
        warned = write(STDERR_FILENO, text, sizeof text - 1) > 0;
}

static void copy_heap(void)
{
    struct copier copier = {.descriptor = heap_file_find(), .left = heap_blocks.mapped_bytes};
    struct stat file;
    if (fstat(copier.descriptor, &file) == 0)
        copier.left = (size_t)file.st_blocks * 512;
    copier.unchecked = copier.left < STEP / 4 ? STEP : 0;

    note_stack(__builtin_frame_address(0));
    LIST_EACH (struct heap_segment, segment, &heap_blocks.segments, link)
        LIST_EACH (struct heap_block, block, &segment->blocks, neighbours)
            if (segment->shared && block->state == BLOCK_USED && block->has_stack)
                freeze(block, copier.descriptor);

    LIST_EACH (struct heap_segment, segment, &heap_blocks.segments, link)
        if (segment->shared && !copy_segment(&copier, segment)) {
            drop_copies();
            warn_once();
            return;
        }
}

/* fork is no cancellation point, but reading a file is. */
static void without_cancelling(void (*run)(void))
{
    int error = errno, state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    run();
    pthread_setcancelstate(state, NULL);
    errno = error;
}

void heap_before_fork(void)
{
    heap_arena_lock();
    if (heap_blocks.mapped_bytes)
        without_cancelling(copy_heap);
}

void heap_after_fork_in_parent(void)
{
    drop_copies();
    heap_arena_unlock();
}

/* ---- In the child ---- */

/* The kernel has left the range unmapped. */
static void fill(const struct heap_segment *segment, char *start, const char *end)
{
    size_t bytes = (size_t)(end - start);
    if (!bytes || (segment->copy && mremap(segment->copy + (start - segment->start), bytes, bytes,
                                           MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED))
        return;
    (void)mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void make_private(struct heap_segment *segment)
{
    heap_directory_set(segment->start, segment->bytes, HEAP_PRIVATE);
    char *start = segment->start;
    LIST_EACH (struct heap_block, block, &segment->blocks, neighbours) {
        if (block->state != BLOCK_FROZEN)
            continue;
        fill(segment, start, block->start);
        if (segment->copy)
            munmap(segment->copy + (block->start - segment->start), block->bytes);
        start = block->start + block->bytes;
    }
    fill(segment, start, segment->start + segment->bytes);
    segment->copy = NULL;
    segment->shared = false;
    heap_blocks_retire(segment);
}

static void take_copies(void)
{
    LIST_EACH (struct heap_segment, segment, &heap_blocks.segments, link)
        if (segment->shared)
            make_private(segment);
    heap_file_forget();
}

void heap_after_fork_in_child(void)
{
    without_cancelling(take_copies);
    heap_arena_unlock();
}
