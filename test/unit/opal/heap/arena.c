/* The heap hands out blocks that never overlap, reuses them cheaply, and gives memory back. */
#include "opal/heap/arena.h"
#include "opal/heap/blocks.h"
#include "test/unit/opal/heap/in_child.h"

#include <pthread.h>

enum { SLOTS = 200, STEPS = 4000, THREADS = 3, MARKED = 200 };

struct slot {
    char *address;
    size_t bytes;
    int mark;
};

/* Both ends and the middle, so that the model stays quick. */
static void mark(const struct slot *slot)
{
    size_t part = slot->bytes < MARKED ? slot->bytes : MARKED;
    for (size_t half = 0; half <= 2; half++)
        memset(slot->address + (slot->bytes - part) * half / 2, slot->mark, part);
}

static bool has_marks(const char *address, size_t bytes, int value)
{
    size_t part = bytes < MARKED ? bytes : MARKED;
    return all_are(address, part, value) && all_are(address + (bytes - part) / 2, part, value) &&
           all_are(address + bytes - part, part, value);
}

static void check(const struct slot *slot)
{
    uint64_t offset;
    char last;
    REQUIRE(has_marks(slot->address, slot->bytes, slot->mark));
    REQUIRE(heap_arena_capacity(slot->address) >= slot->bytes);
    REQUIRE(heap_locate(slot->address, slot->bytes, &offset));
    REQUIRE(pread(heap_descriptor(), &last, 1, (off_t)(offset + slot->bytes - 1)) == 1);
    REQUIRE(last == (char)slot->mark);
}

static void step(struct slot *slot, uint64_t *seed)
{
    size_t bytes = 1 + draw(seed, 1U << (draw(seed, 400) ? 10 + draw(seed, 10) : 27));
    if (!slot->address) {
        size_t alignment = (size_t)64 << (draw(seed, 4) ? 0 : draw(seed, 18));
        bool zeroed = bytes < MIB && draw(seed, 3) == 0;
        slot->address = heap_arena_allocate(bytes, alignment, zeroed);
        REQUIRE(slot->address && (uintptr_t)slot->address % alignment == 0);
        REQUIRE(!zeroed || has_marks(slot->address, bytes, 0));
    } else if (check(slot), draw(seed, 4)) {
        REQUIRE(heap_arena_free(slot->address));
        slot->address = NULL;
        return;
    } else {
        REQUIRE((slot->address = heap_arena_resize(slot->address, bytes)));
        REQUIRE(bytes < slot->bytes ? *slot->address == (char)slot->mark
                                    : has_marks(slot->address, slot->bytes, slot->mark));
    }
    slot->bytes = bytes;
    slot->mark = 1 + (int)draw(seed, 255);
    mark(slot);
}

static void *follow_model(void *first_seed)
{
    uint64_t seed = (uintptr_t)first_seed;
    struct slot slots[SLOTS] = {0};
    for (int i = 0; i < STEPS; i++)
        step(&slots[draw(&seed, SLOTS)], &seed);
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        if (slot->address) {
            check(slot);
            heap_arena_free(slot->address);
        }
    return NULL;
}

/* Every segment is covered by its blocks, and no two free neighbours are alike. */
static void check_idle_blocks(void)
{
    size_t mapped = 0, cached = 0;
    LIST_EACH (struct heap_segment, segment, &heap_blocks.segments, link) {
        char *at = segment->start;
        enum heap_state before = BLOCK_USED;
        LIST_EACH (struct heap_block, block, &segment->blocks, neighbours) {
            REQUIRE(block->start == at && block->state <= BLOCK_EMPTY && block->state != before);
            REQUIRE(block->state == BLOCK_CACHED || block->bytes < segment->bytes);
            cached += block->state == BLOCK_CACHED ? block->bytes : 0;
            before = block->state;
            at += block->bytes;
        }
        REQUIRE(at == segment->start + segment->bytes);
        mapped += segment->bytes;
    }
    REQUIRE(mapped == heap_blocks.mapped_bytes && cached == heap_blocks.cached_bytes);
    REQUIRE(cached <= HEAP_CACHE_AT_MOST && file_bytes() <= cached);
}

static void random_calls_from_several_threads_follow_the_model(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, follow_model, (void *)(i + 1)) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    check_idle_blocks();
}

static void only_whole_ranges_of_shared_blocks_are_located(void)
{
    char local = 0;
    REQUIRE(!is_located(&local, 1) && heap_descriptor() == -1);
    char *small = filled(HEAP_SMALLEST_SHARED - 1, 0);
    REQUIRE(!is_located(small, 1) && heap_descriptor() == -1);
    char *large = heap_allocate(100 * MIB, 0);
    REQUIRE(is_located(large, 100 * MIB) && is_located(large + 100 * MIB - 1, 1));
    REQUIRE(!is_located(large, 103 * MIB) && !is_located(large + 1, SIZE_MAX));
    REQUIRE(!is_located(NULL, 0) && !is_located((void *)UINTPTR_MAX, 1));
    heap_free(large);
    REQUIRE(!is_located(large, 1));
}

static void a_peers_mapping_outlives_a_free_and_the_file_cannot_shrink(void)
{
    uint64_t offset;
    char *block = heap_allocate(70 * MIB, 2 * MIB);
    REQUIRE(heap_locate(block, 70 * MIB, &offset) && offset % (2 * MIB) == 0);
    volatile char *view = mmap(NULL, MIB, PROT_READ, MAP_SHARED, heap_descriptor(), (off_t)offset);
    *block = 7;
    REQUIRE(*view == 7);
    heap_free(block);
    REQUIRE(file_bytes() == 0 && ftruncate(heap_descriptor(), 0) != 0 && *view == 0);
}

static void wrong_pointers_are_refused(void)
{
    char *small = filled(10, 1), *large = filled(MIB, 1), *foreign = malloc(10);
    REQUIRE(!heap_free(small + 1) && !heap_free(large + 4096) && !heap_free(foreign));
    REQUIRE(heap_free(small) && heap_free(large) && heap_free(NULL));
    REQUIRE(!heap_free(small) && !heap_free(large));
    free(foreign);
}

static void sizes_that_come_again_keep_their_pages(void)
{
    const size_t sizes[] = {5000, 24 * MIB, 300 * KIB, 3 * MIB};
    for (int round = 0; round < 6; round++) {
        char *blocks[4];
        for (size_t i = 0; i < 4; i++) {
            blocks[i] = heap_allocate(sizes[i], 0);
            REQUIRE(round < 4 || resident(blocks[i], sizes[i]) >= sizes[i]);
            memset(blocks[i], 1, sizes[i]);
        }
        for (size_t i = 0; i < 4; i++)
            heap_free(blocks[i]);
    }
}

static void freed_memory_goes_back(void)
{
    char *blocks[40];
    for (size_t i = 0; i < 40; i++)
        blocks[i] = filled(MIB, 1);
    REQUIRE(file_bytes() >= 40 * MIB);
    for (size_t i = 0; i < 40; i++)
        heap_free(blocks[i * 7 % 40]);
    REQUIRE(file_bytes() <= HEAP_CACHE_AT_FIRST);
}

static void many_blocks_take_few_mappings_and_little_spare_address_space(void)
{
    for (size_t bytes = 0; bytes < 2000 * MIB; bytes += 100 * KIB) {
        REQUIRE(heap_arena_allocate(100 * KIB, 64, true));
        REQUIRE(heap_blocks.mapped_bytes <= bytes + bytes / 5 + 4 * MIB);
    }
    REQUIRE(heap_mappings(NULL) < 80 && file_bytes() == 0);
}

static void growing_in_small_steps_moves_rarely(void)
{
    char *block = heap_arena_allocate(4096, 64, false);
    size_t copied = 0;
    for (size_t bytes = 4096; bytes < 8 * MIB; bytes += 3000) {
        char *grown = heap_arena_resize(heap_arena_resize(block, bytes - 1), bytes + 3000);
        copied += grown == block ? 0 : bytes;
        block = grown;
    }
    REQUIRE(copied < 32 * MIB);
}

static void a_huge_block_keeps_its_holes_and_shrinks_in_place(void)
{
    char *block = heap_arena_allocate(500 * MIB, 64, true);
    memset(block, 1, 100);
    memset(block + 301 * MIB + 5, 2, 6 * MIB);
    block = heap_arena_resize(block, 501 * MIB);
    REQUIRE(file_bytes() <= 12 * MIB);
    REQUIRE(all_are(block, 100, 1) && all_are(block + 301 * MIB + 5, 6 * MIB, 2));
    REQUIRE(block[100] == 0 && block[301 * MIB + 4] == 0 && block[307 * MIB + 5] == 0);
    REQUIRE(heap_arena_resize(block, 3 * MIB) == block && all_are(block, 100, 1));
    REQUIRE(file_bytes() <= 2 * MIB && heap_blocks.mapped_bytes == 4 * MIB);
    REQUIRE(is_located(block, 3 * MIB) && !is_located(block, 5 * MIB));
}

static void pages_left_locked_or_protected_are_freed_and_zeroed(void)
{
    char *block = heap_arena_allocate(20 * MIB, 4096, false);
    memset(block, 1, 2 * MIB);
    REQUIRE(mlock(block, 16 * KIB) == 0 && mprotect(block + MIB, MIB, PROT_NONE) == 0);
    heap_arena_free(block);
    REQUIRE(file_bytes() == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_CHILD(random_calls_from_several_threads_follow_the_model),
        IN_CHILD(only_whole_ranges_of_shared_blocks_are_located),
        IN_CHILD(a_peers_mapping_outlives_a_free_and_the_file_cannot_shrink),
        IN_CHILD(wrong_pointers_are_refused),
        IN_CHILD(sizes_that_come_again_keep_their_pages),
        IN_CHILD(freed_memory_goes_back),
        IN_CHILD(many_blocks_take_few_mappings_and_little_spare_address_space),
        IN_CHILD(growing_in_small_steps_moves_rarely),
        IN_CHILD(a_huge_block_keeps_its_holes_and_shrinks_in_place),
        IN_CHILD(pages_left_locked_or_protected_are_freed_and_zeroed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
