/* One allocation fails in one rank, at each allocation site in turn. */
#include "test/mpi/io/files.h"

#include <errno.h>

enum { BYTES = 3000, CALLS = 4 };

/* The allocation that brings this to 0 fails. */
static int countdown;

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
enum { CAN_FAIL = false };
#else
enum { CAN_FAIL = true };

static bool fails(void)
{
    if (!countdown || --countdown)
        return false;
    errno = ENOMEM;
    return true;
}

void *real_malloc(size_t bytes) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t bytes) __asm__("__libc_realloc");

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) void *malloc(size_t bytes)
{
    return fails() ? NULL : real_malloc(bytes);
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t bytes)
{
    return fails() ? NULL : real_calloc(count, bytes);
}

__attribute__((visibility("default"))) void *realloc(void *old, size_t bytes)
{
    return fails() ? NULL : real_realloc(old, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#endif

/* Blocks of two sizes and a hole, so that runs are many and old bytes are read. */
static int set_uneven_view(MPI_File file, const char *datarep, int allocation)
{
    MPI_Datatype blocks, tile;
    MPI_Type_indexed(2, (int[]){1, 2}, (int[]){world_rank, 3 + 2 * world_rank}, MPI_BYTE, &blocks);
    MPI_Type_create_resized(blocks, 0, 7, &tile);
    MPI_Type_commit(&tile);
    countdown = allocation;
    int code = MPI_File_set_view(file, 0, MPI_BYTE, tile, datarep, MPI_INFO_NULL);
    MPI_Type_free(&blocks);
    MPI_Type_free(&tile);
    return code;
}

static int make_call(MPI_File file, int call, const char *datarep, int allocation, char *data)
{
    if (call == 0)
        return set_uneven_view(file, datarep, allocation);
    countdown = allocation;
    if (call == 1)
        return MPI_File_write_at_all(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    if (call == 2)
        return MPI_File_read_at_all(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Request request;
    int code = MPI_File_iwrite_at_all(file, 0, data, BYTES, MPI_BYTE, &request);
    return code ? code : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* False if the call made fewer allocations than that. */
static bool fail_once(MPI_File file, int call, const char *datarep, int victim, int allocation)
{
    static char want[BYTES], got[BYTES];
    test_context("call %d, %s, allocation %d of rank %d", call, datarep, allocation, victim);
    if (call != 2)
        memset(want, allocation + 64 * world_rank, BYTES);
    memset(got, -1, BYTES);
    const int code = make_call(file, call, datarep, world_rank == victim ? allocation : 0,
                               call == 2 ? got : want);
    int own[2] = {0, countdown}, all[2][2];
    countdown = 0;
    MPI_Error_class(code, &own[0]);
    MPI_Allgather(own, 2, MPI_INT, all, 2, MPI_INT, MPI_COMM_WORLD);
    CHECK_EQUAL(all[0][0], all[1][0]);
    const bool failed = !all[victim][1];
    CHECK(!code || (failed && own[0] == MPI_ERR_NO_MEM), "the class is %d", own[0]);
    if (!code && call % 2)
        CHECK_EQUAL(MPI_File_read_at(file, 0, got, BYTES, MPI_BYTE, MPI_STATUS_IGNORE), 0);
    if (!code && call)
        check_bytes(got, want, BYTES);
    return failed;
}

static void a_rank_that_lacks_memory_tells_the_others(void)
{
    if (!CAN_FAIL)
        test_skip("a sanitizer has the allocator");
    MPI_File file = new_file("striping_unit=2048");
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    for (int turn = 0; turn < 4 * CALLS; turn++) {
        const char *datarep = turn / CALLS % 2 ? "external32" : "native";
        const int call = turn % CALLS, victim = turn / CALLS / 2;
        int allocation = 1;
        while (fail_once(file, call, datarep, victim, allocation))
            allocation++;
        CHECK(allocation > 1 || call == 0, "no allocation was seen");
    }
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

const struct test_case test_cases[] = {
    TEST(a_rank_that_lacks_memory_tells_the_others, 2),
    {0},
};
