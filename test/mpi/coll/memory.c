/* Large collectives on non-contiguous data need no copy of all the data. */
#include "test/mpi/coll/trial.h"
#include "test/support/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { WORDS = 6 * 1000 * 1000, BYTES = WORDS * sizeof(int) };

static int *words;
static MPI_Datatype spaced;
static long peak_before;

#ifdef __SANITIZE_ADDRESS__
/* Keeps AddressSanitizer's quarantine of freed memory out of the measurement. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=0";
}
#endif

static long peak_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

/* Not from malloc: under --shared-heap, a peer's words would count as resident here. */
static int *map_words(void)
{
    int *mapped =
        mmap(NULL, 2 * (size_t)BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapped != MAP_FAILED, "no memory for the data");
    return mapped;
}

/* The even words are data, and the odd ones are gaps. */
static void begin(void)
{
#ifdef __SANITIZE_THREAD__
    test_skip("ThreadSanitizer's shadow memory would be measured too");
#endif
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    words = map_words();
    for (int i = 0; i < 2 * WORDS; i++)
        words[i] = i % 2 ? -1 : i / 2 + world_rank;
    peak_before = peak_bytes();
}

/* Word i of the data from `first` up to `end` should be slope * i + offset. */
static void expect(int first, int end, int slope, int offset)
{
    for (int i = first; i < end; i++)
        CHECK(words[2 * i] == slope * i + offset && words[2 * i + 1] == -1,
              "word %d is %d, not %d, and its gap %d", i, words[2 * i], slope * i + offset,
              words[2 * i + 1]);
}

static void end(void)
{
    long growth = peak_bytes() - peak_before;
    CHECK(growth < BYTES / 2, "%ld more bytes for %d of data", growth, BYTES);
    MPI_Type_free(&spaced);
    munmap(words, 2 * (size_t)BYTES);
}

static int sum_below(int ranks)
{
    return ranks * (ranks - 1) / 2;
}

static void a_broadcast_is_not_packed_whole(void)
{
    begin();
    MPI_Bcast(words, WORDS, spaced, 1, MPI_COMM_WORLD);
    expect(0, WORDS, 1, 1);
    end();
}

static void an_allreduce_is_not_packed_whole(void)
{
    begin();
    MPI_Allreduce(MPI_IN_PLACE, words, WORDS, spaced, MPI_SUM, MPI_COMM_WORLD);
    expect(0, WORDS, world_size, sum_below(world_size));
    end();
}

static void an_exclusive_scan_is_not_packed_whole(void)
{
    begin();
    MPI_Exscan(MPI_IN_PLACE, words, WORDS, spaced, MPI_SUM, MPI_COMM_WORLD);
    expect(0, WORDS, world_rank ? world_rank : 1, sum_below(world_rank));
    end();
}

/* The last rank is inside MPI, and so takes in whatever is sent, long before it joins. */
static void a_scan_does_not_pile_up_at_a_late_rank(void)
{
    begin();
    MPI_Barrier(MPI_COMM_WORLD);
    for (double until = MPI_Wtime() + 0.1; world_rank == world_size - 1 && MPI_Wtime() < until;)
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    MPI_Request request;
    MPI_Iscan(MPI_IN_PLACE, words, WORDS, spaced, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(0, WORDS, world_rank + 1, sum_below(world_rank + 1));
    end();
}

static void an_alltoall_in_place_packs_no_whole_block(void)
{
    int each = WORDS / world_size;
    begin();
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, words, each, spaced, MPI_COMM_WORLD);
    for (int peer = 0; peer < world_size; peer++)
        expect(peer * each, (peer + 1) * each, 1, (world_rank - peer) * each + peer);
    end();
}

/* Rank 0 is a group by itself, and gives its words to the others. */
static void an_allgather_between_groups_is_not_packed_whole(void)
{
    begin();
    MPI_Comm inter = uneven_intercommunicator();
    MPI_Allgather(words, world_rank ? 0 : WORDS, spaced, words, world_rank ? WORDS : 0, spaced,
                  inter);
    expect(0, WORDS, 1, 0);
    end();
    MPI_Comm_free(&inter);
}

/* Ranks 0 and 1 are one group, and ranks 2 to 4 the other. Word i of rank r is i + r. */
static void reductions_between_groups_are_not_buffered_whole(void)
{
    enum { EACH = WORDS / 2, ROOT = 3 };
    begin();
    int *result = map_words();
    memset(result, -1, 2 * (size_t)BYTES);
    peak_before = peak_bytes();
    MPI_Comm inter = uneven_intercommunicator();
    const bool is_few = world_rank < 2;
    const int slope = is_few ? 3 : 2, offset = is_few ? 2 + 3 + 4 : 0 + 1;
    int *given = words;
    words = result;

    MPI_Reduce(given, result, WORDS, spaced, MPI_SUM,
               is_few               ? ROOT - 2
               : world_rank == ROOT ? MPI_ROOT
                                    : MPI_PROC_NULL,
               inter);
    expect(0, WORDS, world_rank == ROOT ? slope : 0, world_rank == ROOT ? offset : -1);

    /* The ranks' blocks end inside pipeline segments, and one block is empty. */
    const int counts[2][3] = {{EACH + 5, 0, EACH - 5}, {7, WORDS - 7}}, *own = counts[is_few];
    const int rank = is_few ? world_rank : world_rank - 2, first = rank ? own[0] : 0;
    MPI_Request request;
    MPI_Ireduce_scatter(given, result, own, spaced, MPI_SUM, inter, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(0, own[rank], slope, slope * first + offset);

    MPI_Allreduce(given, result, WORDS, spaced, MPI_SUM, inter);
    expect(0, WORDS, slope, offset);
    end();
    munmap(given, 2 * (size_t)BYTES);
    MPI_Comm_free(&inter);
}

static int combined_in_heap;

static void note_operands(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    combined_in_heap |= is_shared(in) || is_shared(inout);
}

/* It would get fresh pages in every call, and shared ones take twice as long. */
static void scratch_that_is_too_large_to_keep_comes_from_malloc(void)
{
    const size_t each = 66 * MIB;
    void *vector = test_alloc(2 * each);
    MPI_Op op;
    MPI_Op_create(note_operands, 1, &op);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, vector, (int)each, MPI_BYTE, op, MPI_COMM_WORLD);
    CHECK(!combined_in_heap || is_shared(vector), "the scratch is shared");
    MPI_Op_free(&op);
    free(vector);
}

const struct test_case test_cases[] = {
    TEST(a_broadcast_is_not_packed_whole, 5),
    TEST(an_allreduce_is_not_packed_whole, 1),
    TEST(an_allreduce_is_not_packed_whole, 3),
    TEST(an_exclusive_scan_is_not_packed_whole, 3),
    TEST(a_scan_does_not_pile_up_at_a_late_rank, 3),
    TEST(an_alltoall_in_place_packs_no_whole_block, 2),
    TEST(an_allgather_between_groups_is_not_packed_whole, 3),
    TEST(reductions_between_groups_are_not_buffered_whole, 5),
    TEST(scratch_that_is_too_large_to_keep_comes_from_malloc, 2),
    {0},
};
