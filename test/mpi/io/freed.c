/* The error of an access whose request was freed goes to MPI_File_sync or MPI_File_close.
 * test_endings.py has the cases in which neither can return it. */
#include "test/mpi/io/gate.h"

#include <pthread.h>

static MPI_File file_on_full_disk(void)
{
    gate.failure = ENOSPC;
    return new_file("");
}

static MPI_Request start_write(MPI_File file)
{
    MPI_Request request;
    MPI_File_iwrite_at(file, world_rank, "x", 1, MPI_CHAR, &request);
    return request;
}

/* It waits for the rank's independent writes, and reports nothing about them. */
static void await_writes(MPI_File file)
{
    MPI_File_get_size(file, &(MPI_Offset){0});
}

/* Only the last rank's write fails. */
static void check_sync_and_close(void (*write_and_free)(MPI_File))
{
    MPI_File file = new_file("romio_cb_write=disable");
    gate.failure = world_rank == world_size - 1 ? ENOSPC : 0;
    write_and_free(file);
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_NO_SPACE);
    MPI_File_sync(file);
    write_and_free(file);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
    CHECK_EQUAL(file, MPI_FILE_NULL);
}

static void free_first(MPI_File file)
{
    close_gate();
    MPI_Request request = start_write(file);
    MPI_Request_free(&request);
    gate.is_closed = false;
}

static void fail_first(MPI_File file)
{
    MPI_Request requests[] = {start_write(file), start_write(file)};
    await_writes(file);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* Rank 0 frees its request before the others begin. */
static void free_a_collective(MPI_File file)
{
    MPI_Request request;
    if (world_rank != 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_iwrite_at_all(file, world_rank, "x", 1, MPI_CHAR, &request);
    if (world_rank != 0) {
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
        return;
    }
    MPI_Request_free(&request);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void a_write_that_fails_after_the_free_fails_sync_or_close(void)
{
    check_sync_and_close(free_first);
}

static void a_write_that_failed_before_the_free_fails_sync_or_close(void)
{
    check_sync_and_close(fail_first);
}

static void a_freed_collective_write_fails_sync_or_close(void)
{
    check_sync_and_close(free_a_collective);
}

static void an_error_stays_with_a_request_until_that_is_freed(void)
{
    MPI_File file = file_on_full_disk(), other = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR, "");
    MPI_Request waited = start_write(file), seen = start_write(file), freed = start_write(file);
    MPI_File_sync(file);
    CHECK_CLASS(MPI_Wait(&waited, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_Request_get_status(seen, &(int){0}, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
    MPI_Request_free(&seen);
    MPI_File_sync(file);
    MPI_Request_free(&freed);
    MPI_File_close(&other);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
}

static void *free_request(void *request)
{
    MPI_Request_free(request);
    return NULL;
}

static void a_free_that_races_with_the_write_and_a_sync_fails_one_sync(void)
{
    MPI_File file = file_on_full_disk();
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    for (int round = 0; round < 200; round++) {
        pthread_t thread;
        MPI_Request request = start_write(file);
        CHECK_EQUAL(pthread_create(&thread, NULL, free_request, &request), 0);
        int failures = MPI_File_sync(file) != MPI_SUCCESS;
        pthread_join(thread, NULL);
        failures += MPI_File_sync(file) != MPI_SUCCESS;
        CHECK_EQUAL(failures, 1);
    }
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

static void both_orders_work_with_threads(void)
{
    check_sync_and_close(free_first);
    check_sync_and_close(fail_first);
    check_sync_and_close(free_a_collective);
}

const struct test_case test_cases[] = {
    TEST_BACKGROUND(a_write_that_fails_after_the_free_fails_sync_or_close, 2),
    TEST(a_write_that_failed_before_the_free_fails_sync_or_close, 2),
    TEST(a_freed_collective_write_fails_sync_or_close, 2),
    TEST(an_error_stays_with_a_request_until_that_is_freed, 1),
    TEST_THREADED(a_free_that_races_with_the_write_and_a_sync_fails_one_sync, 1),
    TEST_THREADED(both_orders_work_with_threads, 2),
    {0},
};
