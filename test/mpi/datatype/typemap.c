/* Random nested datatypes against the standard's definition: a list of every basic element. */
#include "test/support/harness.h"

#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 1500, ENTRIES_MAX = 20000, PARTS_MAX = 4 };

struct entry {
    MPI_Aint at;
    int size, alignment;
    MPI_Datatype basic;
};

struct map {
    MPI_Datatype type;
    bool derived, marked;
    MPI_Aint lb, ub; /* the markers, and once the map is finished its bounds */
    MPI_Aint true_lb, true_ub, size;
    int count;
    struct entry *entries;
};

static int draw(int low, int high)
{
    return low + (int)(test_random() % (uint64_t)(high - low + 1));
}

static MPI_Aint extent_of(const struct map *map)
{
    return map->ub - map->lb;
}

static void add_entry(struct map *map, struct entry entry)
{
    if (map->count % 64 == 0)
        map->entries = realloc(map->entries, (size_t)(map->count + 64) * sizeof entry);
    CHECK(map->entries, "%d entries", map->count);
    map->entries[map->count++] = entry;
}

static void add_copies(struct map *map, const struct map *old, int count, MPI_Aint at)
{
    for (int copy = 0; copy < count; copy++, at += extent_of(old)) {
        for (int i = 0; i < old->count; i++) {
            add_entry(map, old->entries[i]);
            map->entries[map->count - 1].at += at;
        }
        if (old->marked && (!map->marked || at + old->lb < map->lb))
            map->lb = at + old->lb;
        if (old->marked && (!map->marked || at + old->ub > map->ub))
            map->ub = at + old->ub;
        map->marked |= old->marked;
    }
}

static void mark(struct map *map, MPI_Aint lb, MPI_Aint extent)
{
    map->marked = true;
    map->lb = lb;
    map->ub = lb + extent;
}

static void finish(struct map *map)
{
    int alignment = 1;
    for (int i = 0; i < map->count; i++) {
        struct entry entry = map->entries[i];
        if (i == 0 || entry.at < map->true_lb)
            map->true_lb = entry.at;
        if (i == 0 || entry.at + entry.size > map->true_ub)
            map->true_ub = entry.at + entry.size;
        alignment = entry.alignment > alignment ? entry.alignment : alignment;
        map->size += entry.size;
    }
    if (map->marked)
        return;
    map->lb = map->true_lb;
    for (map->ub = map->true_ub; extent_of(map) % alignment;)
        map->ub++;
}

static void free_map(struct map *map)
{
    if (map->derived)
        MPI_Type_free(&map->type);
    free(map->entries);
}

static struct map random_predefined(void)
{
    const struct entry a_char = {0, 1, 1, MPI_CHAR}, a_short = {0, 2, 2, MPI_SHORT};
    const struct entry an_int = {0, 4, 4, MPI_INT}, a_double = {0, 8, 8, MPI_DOUBLE};
    const struct entry basics[] = {a_char, a_short, an_int, a_double, a_short, a_double};
    int choice = draw(0, 5);
    struct map map = {.type = basics[choice].basic};
    add_entry(&map, basics[choice]);
    if (choice >= 4) {
        map.type = choice == 4 ? MPI_SHORT_INT : MPI_DOUBLE_INT;
        add_entry(&map, (struct entry){choice == 4 ? 4 : 8, 4, 4, MPI_INT});
    }
    return map;
}

static void make_regular(struct map *map, const struct map *old)
{
    int count = draw(0, 12) ? draw(1, 5) : 0, length = draw(0, 12) ? draw(1, 3) : 0;
    int stride = draw(-5, 7), choice = draw(0, 4);
    MPI_Aint step = stride * extent_of(old);
    if (choice == 0) {
        MPI_Type_vector(count, length, stride, old->type, &map->type);
    } else if (choice == 1) {
        step += draw(-9, 9);
        MPI_Type_create_hvector_c(count, length, step, old->type, &map->type);
    } else if (choice == 2) {
        count = 1;
        MPI_Type_contiguous(length, old->type, &map->type);
    } else if (choice == 3) {
        count = length = 1;
        MPI_Type_dup(old->type, &map->type);
    } else {
        add_copies(map, old, 1, 0);
        mark(map, draw(-9, 9), draw(0, 3) ? extent_of(old) + draw(0, 9) : draw(-20, 20));
        MPI_Type_create_resized(old->type, map->lb, extent_of(map), &map->type);
        return;
    }
    for (int i = 0; i < count; i++)
        add_copies(map, old, length, i * step);
}

static void make_listed(struct map *map, const struct map olds[2])
{
    enum { INDEXED, INDEXED_BLOCK, HINDEXED, HINDEXED_BLOCK, STRUCT };
    int choice = draw(0, 1) ? STRUCT : draw(INDEXED, HINDEXED_BLOCK), count = draw(0, PARTS_MAX);
    int lengths[PARTS_MAX], starts[PARTS_MAX], length = draw(0, 3);
    MPI_Aint offsets[PARTS_MAX];
    MPI_Datatype types[PARTS_MAX], old = olds->type;
    for (int i = 0; i < count; i++) {
        const struct map *part = &olds[choice == STRUCT && draw(0, 1)];
        types[i] = part->type;
        lengths[i] = choice == INDEXED_BLOCK || choice == HINDEXED_BLOCK ? length : draw(0, 3);
        starts[i] = 4 * i + draw(-1, 1) * draw(0, 1) * draw(0, 20);
        offsets[i] = starts[i] * extent_of(part) + (choice >= HINDEXED ? draw(0, 5) : 0);
        add_copies(map, part, lengths[i], offsets[i]);
    }
    if (choice == INDEXED)
        MPI_Type_indexed(count, lengths, starts, old, &map->type);
    else if (choice == INDEXED_BLOCK)
        MPI_Type_create_indexed_block(count, length, starts, old, &map->type);
    else if (choice == HINDEXED)
        MPI_Type_create_hindexed(count, lengths, offsets, old, &map->type);
    else if (choice == HINDEXED_BLOCK)
        MPI_Type_create_hindexed_block(count, length, offsets, old, &map->type);
    else
        MPI_Type_create_struct(count, lengths, offsets, types, &map->type);
}

/* Tests each cell of the array for being in the subarray, or in this process's part of a darray. */
static void make_array(struct map *map, const struct map *old)
{
    int ndims = draw(1, 3), order = draw(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, cells = 1;
    int sizes[3], subsizes[3], starts[3], kinds[3], arguments[3], grid[3], runs[3], mine[3];
    int processes = 1, rank = 0, distributed = draw(0, 1);
    for (int d = 0; d < ndims; d++) {
        cells *= sizes[d] = draw(1, 12 / ndims);
        subsizes[d] = draw(1, sizes[d]);
        starts[d] = draw(0, sizes[d] - subsizes[d]);
        kinds[d] =
            (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[draw(0, 2)];
        processes *= grid[d] = kinds[d] == MPI_DISTRIBUTE_NONE ? 1 : draw(1, 3);
        mine[d] = draw(0, grid[d] - 1);
        rank = rank * grid[d] + mine[d];
        int extra = draw(0, 2);
        runs[d] = extra + (kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] - 1) / grid[d] + 1);
        arguments[d] = extra ? runs[d] : MPI_DISTRIBUTE_DFLT_DARG;
    }
    for (int cell = 0; cell < cells; cell++) {
        bool chosen = true;
        for (int step = 0, rest = cell; step < ndims; step++) {
            int d = order == MPI_ORDER_C ? ndims - 1 - step : step, index = rest % sizes[d];
            rest /= sizes[d];
            chosen &= distributed ? index / runs[d] % grid[d] == mine[d]
                                  : index >= starts[d] && index < starts[d] + subsizes[d];
        }
        add_copies(map, old, chosen, cell * extent_of(old));
    }
    mark(map, 0, cells * extent_of(old));
    if (distributed)
        MPI_Type_create_darray(processes, rank, ndims, sizes, kinds, arguments, grid, order,
                               old->type, &map->type);
    else
        MPI_Type_create_subarray(ndims, sizes, subsizes, starts, order, old->type, &map->type);
}

static struct map random_map(int depth)
{
    struct map map = {.derived = true};
    if (depth == 0) {
        map = random_predefined();
    } else {
        struct map olds[2] = {random_map(depth - 1), random_map(draw(0, depth - 1))};
        int choice = draw(0, 4);
        if (choice == 0 && olds->count < ENTRIES_MAX / 64)
            make_array(&map, olds);
        else if (choice % 2)
            make_regular(&map, olds);
        else
            make_listed(&map, olds);
        free_map(&olds[0]);
        free_map(&olds[1]);
    }
    finish(&map);
    return map;
}

/* Calls `check` with a committed type, a count, and the type map of that many elements. */
static void for_each_type(int rounds, void (*check)(const struct map *, int, const struct map *))
{
    for (int round = 0; round < rounds; round++) {
        test_context("random type %d", round);
        struct map map = random_map(draw(0, 4)), all = {0};
        int count = draw(0, 3) || map.count > 100 ? draw(1, 3) : draw(0, 200);
        add_copies(&all, &map, count, 0);
        finish(&all);
        MPI_Type_commit(&map.type);
        check(&map, count, &all);
        free_map(&map);
        free_map(&all);
    }
}

static void check_bounds(const struct map *map, int count, const struct map *all)
{
    MPI_Aint lb, extent;
    int size;
    MPI_Type_get_extent(map->type, &lb, &extent);
    CHECK_EQUAL(lb, map->lb);
    CHECK_EQUAL(extent, extent_of(map));
    MPI_Type_get_true_extent(map->type, &lb, &extent);
    CHECK_EQUAL(lb, map->true_lb);
    CHECK_EQUAL(extent, map->true_ub - map->true_lb);
    MPI_Type_size(map->type, &size);
    CHECK_EQUAL(size, map->size);
    MPI_Pack_size(count, map->type, MPI_COMM_SELF, &size);
    CHECK_EQUAL(size, all->size);
}

static void sizes_and_bounds_are_the_type_maps(void)
{
    for_each_type(ROUNDS, check_bounds);
}

static void check_elements(const struct map *map, int count, const struct map *all)
{
    (void)count;
    MPI_Status status;
    for (int i = 0, bytes = 0, got; i < all->count; bytes += all->entries[i++].size) {
        MPI_Status_set_elements(&status, map->type, i);
        MPI_Get_count(&status, MPI_BYTE, &got);
        CHECK_EQUAL(got, bytes);
        MPI_Get_elements(&status, map->type, &got);
        CHECK_EQUAL(got, i);
        MPI_Get_count(&status, map->type, &got);
        CHECK_EQUAL(got, i % map->count ? MPI_UNDEFINED : i / map->count);
        MPI_Status_set_elements(&status, MPI_BYTE, bytes + 1);
        MPI_Get_elements(&status, map->type, &got);
        CHECK_EQUAL(got, all->entries[i].size > 1 ? MPI_UNDEFINED : i + 1);
    }
}

static void every_prefix_has_the_type_maps_element_count(void)
{
    for_each_type(ROUNDS, check_elements);
}

enum route { NATIVE, EXTERNAL, SENT };

static void transfer(enum route route, bool pack, void *base, int count, MPI_Datatype type,
                     char *stream, MPI_Aint size)
{
    MPI_Aint position = 0;
    MPI_Count large_position = 0;
    int peer = world_size - 1 - world_rank;
    if (route == NATIVE && pack)
        MPI_Pack_c(base, count, type, stream, size, &large_position, MPI_COMM_SELF);
    else if (route == NATIVE)
        MPI_Unpack_c(stream, size, &large_position, base, count, type, MPI_COMM_SELF);
    else if (route == EXTERNAL && pack)
        MPI_Pack_external("external32", base, count, type, stream, size, &position);
    else if (route == EXTERNAL)
        MPI_Unpack_external("external32", stream, size, &position, base, count, type);
    else if (pack)
        MPI_Sendrecv(base, count, type, peer, 0, stream, (int)size, MPI_PACKED, peer, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Sendrecv(stream, (int)size, MPI_PACKED, peer, 0, base, count, type, peer, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(position + large_position, route == SENT ? 0 : size);
}

static void check_data(enum route route, const struct map *map, int count, const struct map *all)
{
    size_t span = (size_t)(all->true_ub - all->true_lb);
    char *memory = test_alloc(span), *selected = test_alloc(span);
    char *stream = test_alloc((size_t)all->size), *next = stream;
    void *base = (void *)((uintptr_t)memory - (uintptr_t)all->true_lb);
    bool reversed = route == EXTERNAL && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
         overlaps = false;
    for (int i = 0; i < all->count; i++)
        for (int k = 0; k < all->entries[i].size; k++)
            memory[all->entries[i].at - all->true_lb + k] = (char)draw(1, 127);
    transfer(route, true, base, count, map->type, stream, all->size);
    for (int i = 0; i < all->count; i++) {
        struct entry entry = all->entries[i];
        for (int k = 0; k < entry.size; k++) {
            MPI_Aint at = entry.at - all->true_lb + (reversed ? entry.size - 1 - k : k);
            CHECK(*next++ == memory[at], "byte %d of element %d is wrong", k, i);
            overlaps |= selected[at];
            selected[at] = memory[at];
        }
    }
    if (!overlaps) {
        memset(memory, 0, span);
        transfer(route, false, base, count, map->type, stream, all->size);
        CHECK(memcmp(memory, selected, span) == 0, "%d elements came back wrong", all->count);
    }
    free(memory);
    free(selected);
    free(stream);
}

static void check_packed(const struct map *map, int count, const struct map *all)
{
    check_data(NATIVE, map, count, all);
    check_data(EXTERNAL, map, count, all);
}

static void packed_data_is_the_type_maps(void)
{
    for_each_type(ROUNDS, check_packed);
}

static void check_sent(const struct map *map, int count, const struct map *all)
{
    check_data(SENT, map, count, all);
}

static void sent_data_is_the_type_maps(void)
{
    for_each_type(ROUNDS / 3, check_sent);
}

const struct test_case test_cases[] = {
    TEST(sizes_and_bounds_are_the_type_maps, 1),
    TEST(every_prefix_has_the_type_maps_element_count, 1),
    TEST(packed_data_is_the_type_maps, 1),
    TEST(sent_data_is_the_type_maps, 1),
    TEST(sent_data_is_the_type_maps, 2),
    {0},
};
