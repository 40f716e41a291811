/* Cases that end the job, or need a file system of their own. test_endings.py runs them. */
#include "test/mpi/io/files.h"

#include <signal.h>

/* In a directory that holds less than this writes. */
static void fill_the_disk(void)
{
    static char data[1 << 20];
    MPI_File file = new_file("striping_unit=16384");
    view_round_robin(file, 1024);
    CHECK_CLASS(MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE),
                MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_write_at(file, 0, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE),
                MPI_ERR_NO_SPACE);
    CHECK_CLASS(MPI_File_preallocate(file, sizeof data), MPI_ERR_NO_SPACE);

    /* Short blocks, of which only the last of each thousand goes by an ordinary write. */
    view_every(file, world_rank, 1, 64);
    for (int collective = 0; collective < 2; collective++) {
        MPI_File_set_size(file, 0);
        MPI_File_set_size(file, sizeof data);
        CHECK_CLASS((collective ? MPI_File_write_at_all : MPI_File_write_at)(
                        file, 0, data, sizeof data / 64, MPI_BYTE, MPI_STATUS_IGNORE),
                    MPI_ERR_NO_SPACE);
    }
    view_round_robin(file, 1024);
    MPI_File_set_size(file, 0);
    MPI_File_write_at_all(file, 0, data, 4096, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* Beside a file "locked" that may only be read, and one "blind" that may only be written. */
static void lack_permission(void)
{
    MPI_File file;
    begin_case();
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, world_rank ? "locked" : "blind", MPI_MODE_WRONLY,
                              MPI_INFO_NULL, &file),
                MPI_ERR_ACCESS);
    MPI_File_open(MPI_COMM_WORLD, "blind", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    view_every(file, world_rank, 1, 3);
    MPI_File_write_all(file, "ab", 2, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_write(file, "cd", 2, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void crash_with_a_shared_pointer(void)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "log", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_shared(file, "line\n", 5, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    raise(SIGKILL);
}

static MPI_File start_a_failing_write(MPI_Request *request)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_iwrite(file, "x", 1, MPI_CHAR, request);
    return file;
}

static void free_and_close(void)
{
    MPI_Request request;
    MPI_File file = start_a_failing_write(&request);
    MPI_Request_free(&request);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(CHECK_CLASS(MPI_File_close(&file), MPI_ERR_NO_SPACE), text, &(int){0});
    puts(text);
}

static void free_and_never_close(void)
{
    MPI_Request request;
    start_a_failing_write(&request);
    MPI_Request_free(&request);
}

/* The second file takes the memory of the first. */
static void close_and_free(void)
{
    MPI_Request request;
    MPI_File file = start_a_failing_write(&request);
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
    file = new_file("");
    MPI_Request_free(&request);
    MPI_File_close(&file);
}

static void truncate_fatally(void)
{
    char text[40] = "";
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    if (world_rank == 0)
        MPI_Send(text, 40, MPI_CHAR, 1, 77, MPI_COMM_WORLD);
    else
        MPI_Recv(text, 12, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void open_fatally(void)
{
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &(MPI_File){0});
}

const struct test_case test_cases[] = {
    TEST(fill_the_disk, 3),        TEST(lack_permission, 2), TEST(crash_with_a_shared_pointer, 2),
    TEST(truncate_fatally, 2),     TEST(open_fatally, 1),    TEST(free_and_close, 1),
    TEST(free_and_never_close, 1), TEST(close_and_free, 1),  {0},
};
