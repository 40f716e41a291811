/* Every kernel of every set against a loop that moves one byte at a time. Both the memory and the
 * stream lie against an inaccessible page, at one end and then at the other. */
#include "test/unit/datatype/unit.h"

#include "datatype/plan.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ARENA = 1 << 17,
    RECORDS_MAX = 200,
    BLOCKS_MAX = RECORDS_MAX * DT_RECORD_BLOCKS,
    SIZE_LARGEST = 400
};

/* One call of a kernel, and the blocks that it has to move, which ascend from offset 0. */
struct job {
    void (*run)(const struct job *job, enum dt_direction direction, char *memory, char *stream);
    size_t count;
    struct dt_positions positions;
    struct dt_block blocks[BLOCKS_MAX];
    struct dt_grid grid;
    const struct dt_plan *plan;
};

static char *fenced_arena(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *map = mmap(NULL, ARENA + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(map != MAP_FAILED && !mprotect(map + page, ARENA, PROT_READ | PROT_WRITE), "%d", ARENA);
    return map + page;
}

static void check(const struct job *job)
{
    static char *arenas[2], want_memory[ARENA], want_stream[ARENA];
    for (size_t i = 0; i < 2; i++)
        arenas[i] = arenas[i] ? arenas[i] : fenced_arena();
    size_t span = (size_t)job->blocks[job->count - 1].offset + job->blocks[job->count - 1].size;
    size_t bytes = 0;
    for (size_t i = 0; i < job->count; i++)
        bytes += job->blocks[i].size;
    for (int turn = 0; turn < 4; turn++) {
        enum dt_direction direction = turn % 2 ? DT_UNPACK : DT_PACK;
        char *memory = arenas[0] + (turn < 2 ? 0 : ARENA - span);
        char *stream = arenas[1] + (turn < 2 ? 0 : ARENA - bytes);
        scribble(direction == DT_PACK ? memory : stream, direction == DT_PACK ? span : bytes);
        memcpy(want_memory, memory, span);
        memcpy(want_stream, stream, bytes);
        for (size_t i = 0, at = 0; i < job->count; i++) {
            for (size_t k = 0; k < job->blocks[i].size; k++, at++) {
                char *byte = want_memory + job->blocks[i].offset + k;
                *byte = want_stream[at] = direction == DT_PACK ? *byte : want_stream[at];
            }
        }
        job->run(job, direction, memory, stream);
        EXPECT(!memcmp(memory, want_memory, span) && !memcmp(stream, want_stream, bytes),
               "direction %d, %zu blocks, the first of %zu bytes", (int)direction, job->count,
               job->blocks[0].size);
    }
}

static void run_grid(const struct job *job, enum dt_direction direction, char *memory, char *stream)
{
    dt_kernels->grid(direction, memory, stream, &job->grid);
}

static void run_units(const struct job *job, enum dt_direction direction, char *memory,
                      char *stream)
{
    uint32_t offsets[BLOCKS_MAX];
    for (size_t i = 0; i < job->count; i++)
        offsets[i] = (uint32_t)job->blocks[i].offset;
    dt_kernels->units(direction, memory, stream, offsets, job->count, job->grid.size);
}

static void run_blocks(const struct job *job, enum dt_direction direction, char *memory,
                       char *stream)
{
    ptrdiff_t offsets[BLOCKS_MAX];
    size_t starts[BLOCKS_MAX + 1] = {0};
    for (size_t i = 0; i < job->count; i++) {
        offsets[i] = job->blocks[i].offset;
        starts[i + 1] = starts[i] + job->blocks[i].size;
    }
    dt_kernels->blocks(direction, memory, stream, offsets, starts, job->count);
}

static void check_equal_blocks(void)
{
    for (size_t round = 0; round < SIZE_LARGEST + 200; round++) {
        begin_round(round);
        size_t size = round < SIZE_LARGEST ? round + 1 : (size_t)1 << round % 6;
        struct job job = {run_grid, .grid.size = size};
        job.grid.count = (size_t)draw(1, 13);
        job.grid.rows = (size_t)draw(1, 3);
        job.grid.stride = (ptrdiff_t)size + draw(0, 20);
        job.grid.pitch = (ptrdiff_t)job.grid.count * job.grid.stride + draw(0, 20);
        for (ptrdiff_t row = 0; row < (ptrdiff_t)job.grid.rows; row++)
            for (ptrdiff_t i = 0; i < (ptrdiff_t)job.grid.count; i++)
                job.blocks[job.count++] =
                    (struct dt_block){row * job.grid.pitch + i * job.grid.stride, size};
        check(&job);
        job.run = run_units;
        check(&job);
        job.run = run_blocks;
        check(&job);
    }
}

static void blocks_of_every_size_move_as_they_do_byte_by_byte(void **state)
{
    (void)state;
    with_every_kernel_set(check_equal_blocks);
}

static void run_records(const struct job *job, enum dt_direction direction, char *memory,
                        char *stream)
{
    dt_kernels->records(direction, memory, stream, &job->plan->record, &job->positions);
}

static void run_windows(const struct job *job, enum dt_direction direction, char *memory,
                        char *stream)
{
    dt_kernels->windows(direction, memory, stream, job->plan->window, &job->positions);
}

static void run_moves(const struct job *job, enum dt_direction direction, char *memory,
                      char *stream)
{
    dt_move_small_records(direction, memory, stream, &job->plan->moves, &job->positions);
}

/* Checks each kernel that can move records of such fields. Returns whether they were small. */
static bool check_record(const size_t *sizes, size_t fields, ptrdiff_t widest_gap, bool picked)
{
    struct job job = {.run = run_records};
    uint32_t offsets[RECORDS_MAX] = {0};
    job.positions.offsets = picked ? offsets : NULL;
    for (ptrdiff_t end = 0; job.count < fields; job.count++) {
        job.blocks[job.count] = (struct dt_block){end, sizes[job.count]};
        job.positions.stride = end + (ptrdiff_t)sizes[job.count] + draw(0, 3);
        end = job.positions.stride + draw(1, widest_gap);
    }
    job.positions.count =
        (size_t)draw(1, job.positions.stride > 300 || draw(0, 3) ? 40 : RECORDS_MAX);
    for (size_t i = 1; i < job.positions.count; i++) {
        offsets[i] = offsets[i - 1] + job.positions.stride + (picked ? draw(0, 9) : 0);
        for (size_t k = 0; k < fields; k++)
            job.blocks[job.count++] =
                (struct dt_block){job.blocks[k].offset + offsets[i], job.blocks[k].size};
    }
    struct dt_layout record = listed(job.blocks, fields);
    job.plan = dt_plan_of(record.node);
    check(&job);
    job.run = dt_kernels->windows && job.plan->window ? run_windows : run_blocks;
    check(&job);
    bool small = job.plan->moves.count;
    job.run = run_moves;
    if (small)
        check(&job);
    dt_layout_release(&record);
    return small;
}

static void check_records(void)
{
    for (uint64_t round = 0; round < 600; round++) {
        begin_round(round);
        size_t fields = (size_t)draw(2, draw(2, DT_RECORD_BLOCKS)), sizes[DT_RECORD_BLOCKS];
        ptrdiff_t longest = (ptrdiff_t)1 << draw(1, 7);
        for (size_t i = 0; i < fields; i++)
            sizes[i] = (size_t)draw(1, longest);
        check_record(sizes, fields, longest, round % 2);
    }
}

static void records_move_as_they_do_byte_by_byte(void **state)
{
    (void)state;
    with_every_kernel_set(check_records);
}

static void every_combination_of_widths_has_a_loop_that_moves_its_bytes(void **state)
{
    (void)state;
    enum { WIDTHS = 5 };
    for (size_t fields = 2, choices = WIDTHS; fields <= DT_PASS_MOVES; fields++) {
        choices *= WIDTHS;
        for (size_t choice = 0; choice < choices; choice++) {
            begin_round(choice);
            size_t sizes[DT_PASS_MOVES];
            for (size_t i = 0, rest = choice; i < fields; i++, rest /= WIDTHS)
                sizes[i] = (size_t)1 << rest % WIDTHS;
            EXPECT(check_record(sizes, fields, 9, false) && check_record(sizes, fields, 9, true),
                   "%zu fields", fields);
        }
    }
}

enum { GAP_RECORDS = 128, GAP_TURNS = 4000 };

struct gaps {
    volatile uint32_t words[GAP_RECORDS][4];
    atomic_bool done;
};

static void *count_in_gaps(void *argument)
{
    struct gaps *gaps = argument;
    for (size_t turn = 0; turn < GAP_TURNS; turn++)
        for (size_t i = 0; i < GAP_RECORDS; i++)
            gaps->words[i][2]++;
    atomic_store(&gaps->done, true);
    return NULL;
}

static void check_gaps(void)
{
    struct gaps gaps = {0};
    char stream[sizeof gaps.words] = {0};
    struct dt_layout layouts[] = {listed((struct dt_block[]){{0, 8}, {12, 4}}, 2),
                                  {.size = 8, .span = 8, .extent = 16}};
    pthread_t counter;
    EXPECT_EQUAL(pthread_create(&counter, NULL, count_in_gaps, &gaps), 0);
    for (size_t i = 0; !atomic_load(&gaps.done); i ^= 1) {
        struct dt_buffer buffer = {(void *)gaps.words, &layouts[i], GAP_RECORDS * layouts[i].size};
        dt_unpack(&buffer, 0, stream, buffer.bytes);
    }
    pthread_join(counter, NULL);
    for (size_t i = 0; i < GAP_RECORDS; i++)
        EXPECT_EQUAL(gaps.words[i][2], GAP_TURNS);
    dt_layout_release(&layouts[0]);
}

static void another_threads_writes_between_the_blocks_survive_an_unpack(void **state)
{
    (void)state;
    with_every_kernel_set(check_gaps);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_every_size_move_as_they_do_byte_by_byte),
        cmocka_unit_test(records_move_as_they_do_byte_by_byte),
        cmocka_unit_test(every_combination_of_widths_has_a_loop_that_moves_its_bytes),
        cmocka_unit_test(another_threads_writes_between_the_blocks_survive_an_unpack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
