/* What other calls do while a process has independent nonblocking accesses under way. */
#include "test/mpi/io/gate.h"

#include <pthread.h>

static void dawdle(void)
{
    usleep(20000);
}

/* A later call that does not wait for this write gets ahead of it. */
static MPI_Request write_slowly(MPI_File file, MPI_Offset offset, const char *text)
{
    MPI_Request request;
    gate.before_write = dawdle;
    MPI_File_iwrite_at(file, offset, text, (int)strlen(text), MPI_CHAR, &request);
    COMPUTE_UNTIL(!gate.before_write);
    return request;
}

static void check_done(MPI_Request *request)
{
    int is_done;
    MPI_Test(request, &is_done, MPI_STATUS_IGNORE);
    CHECK(is_done, "the access is still under way");
}

static void accesses_to_the_same_bytes_keep_the_order_of_their_calls(void)
{
    MPI_File file = new_file("romio_cb_write=enable romio_cb_read=enable");
    view_round_robin(file, 2);
    char got[4];
    MPI_Request requests[4];
    requests[0] = write_slowly(file, 0, "abcd");
    MPI_File_iwrite_at(file, 1, "XY", 2, MPI_CHAR, &requests[1]);
    MPI_File_iread_at(file, 0, got, 4, MPI_CHAR, &requests[2]);
    MPI_File_iwrite_at(file, 2, "12", 2, MPI_CHAR, &requests[3]);
    for (int i = 3; i >= 0; i--)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    check_bytes(got, "aXYd", 4);

    requests[0] = write_slowly(file, 0, "ef");
    MPI_File_read_at(file, 0, got, 4, MPI_CHAR, MPI_STATUS_IGNORE);
    check_bytes(got, "ef12", 4);
    requests[1] = write_slowly(file, 0, "gh");
    MPI_File_read_at_all(file, 0, got, 4, MPI_CHAR, MPI_STATUS_IGNORE);
    check_bytes(got, "gh12", 4);
    requests[2] = write_slowly(file, 0, "ij");
    MPI_File_iwrite_at_all(file, 1, "K", 1, MPI_CHAR, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_File_read_at(file, 0, got, 4, MPI_CHAR, MPI_STATUS_IGNORE);
    check_bytes(got, "iK12", 4);
    MPI_File_close(&file);
}

static atomic_bool others_have_ended;

static void wait_for_the_others(void)
{
    COMPUTE_UNTIL(others_have_ended);
}

/* Gives a write of bytes 0 and 1 that a worker has begun, and cannot end. */
static MPI_Request stall(MPI_File file)
{
    MPI_Request request;
    others_have_ended = false;
    gate.before_write = wait_for_the_others;
    MPI_File_iwrite_at(file, 0, "ab", 2, MPI_CHAR, &request);
    COMPUTE_UNTIL(!gate.before_write);
    return request;
}

static void other_bytes_and_other_files_do_not_wait_for_a_slow_access(void)
{
    MPI_File file = new_file("");
    MPI_Request slow = stall(file), request;
    MPI_File_write_at(file, 2, "c", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, 3, "d", 1, MPI_CHAR, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at_all(file, 4, "e", 1, MPI_CHAR, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, 5, "f", 1, MPI_CHAR, MPI_STATUS_IGNORE);

    path[0]++;
    MPI_File other = open_on(MPI_COMM_WORLD, NEW_FILE, "");
    MPI_File_iwrite(other, "x", 1, MPI_CHAR, &request);
    COMPUTE_UNTIL(peek(0, &(char){0}, 1));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&other);
    path[0]--;

    others_have_ended = true;
    MPI_Wait(&slow, MPI_STATUS_IGNORE);
    check_file("abcdef", 6);
    MPI_File_close(&file);
}

static void calls_on_the_whole_file_wait_for_its_accesses(void)
{
    MPI_File file = new_file("");
    MPI_Offset size;
    MPI_Request request = write_slowly(file, 0, "abc");
    MPI_File_get_size(file, &size);
    CHECK_EQUAL(size, 3);
    check_done(&request);

    request = write_slowly(file, 3, "de");
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &size);
    CHECK_EQUAL(size, 5);
    check_done(&request);

    request = write_slowly(file, 5, "f");
    MPI_File_sync(file);
    check_file("abcdef", 6);
    check_done(&request);

    request = write_slowly(file, 1, "BCDEFG");
    MPI_File_set_size(file, 2);
    check_done(&request);
    check_file("aB", 2);

    request = write_slowly(file, 2, "c");
    view_every(file, 100, 1, 2);
    check_done(&request);
    check_file("aBc", 3);

    request = write_slowly(file, 0, "xyz");
    MPI_File_close(&file);
    check_done(&request);
}

static void a_freed_request_and_datatype_are_written_by_finalize(void)
{
    begin_case();
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_WRONLY, "");
    MPI_Request requests[2] = {write_slowly(file, 0, "ab")};
    MPI_Datatype every_other;
    MPI_Type_vector(3, 1, 2, MPI_CHAR, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_iwrite_at(file, 2, "c.d.e", 1, every_other, &requests[1]);
    MPI_Type_free(&every_other);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Finalize();
    check_file("abcde", 5);
    unlink(path);
}

/* The worker has read the holes when the program writes into one. */
static void filling_holes_in_the_background_keeps_the_programs_other_writes(void)
{
    MPI_File file = new_file("romio_ds_write=enable"),
             other = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR, "romio_ds_write=enable");
    MPI_File_set_size(file, 3);
    view_every(file, 0, 1, 2);
    MPI_Request request = write_slowly(file, 0, "ac");
    MPI_File_write_at(other, 1, "b", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_file("abc", 3);
    MPI_File_close(&other);
    MPI_File_close(&file);
}

enum { THREADS = 3, CELLS = 16, ACCESSES = 1500 };

struct writer {
    pthread_t thread;
    MPI_File file;
    int index;
};

/* More accesses than are compared for conflicts. Each read must see the writes before it. */
static void *access_at_random(void *argument)
{
    const struct writer *writer = argument;
    struct {
        int value, want;
    } *steps = test_alloc(ACCESSES * sizeof *steps);
    MPI_Request *requests = test_alloc(ACCESSES * sizeof(MPI_Request));
    int cells[CELLS] = {0};
    test_random_stream((uint64_t)writer->index);
    for (int i = 0; i < ACCESSES; i++) {
        const int cell = (int)(test_random() % CELLS), way = (int)(test_random() % 200);
        const MPI_Offset at = (MPI_Offset)writer->index * CELLS + cell;
        int *value = &steps[i].value;
        if (way % 2)
            cells[cell] = *value = i + 1;
        steps[i].want = cells[cell];
        requests[i] = MPI_REQUEST_NULL;
        if (way < 4 && i < ACCESSES / 4)
            way % 2 ? MPI_File_write_at(writer->file, at, value, 1, MPI_INT, MPI_STATUS_IGNORE)
                    : MPI_File_read_at(writer->file, at, value, 1, MPI_INT, MPI_STATUS_IGNORE);
        else
            way % 2 ? MPI_File_iwrite_at(writer->file, at, value, 1, MPI_INT, &requests[i])
                    : MPI_File_iread_at(writer->file, at, value, 1, MPI_INT, &requests[i]);
        if (way >= 160 && i < ACCESSES / 4)
            MPI_Wait(&requests[i - (int)(test_random() % 8) % (i + 1)], MPI_STATUS_IGNORE);
    }
    for (int i = ACCESSES - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(steps[i].value, steps[i].want);
    }
    free(requests);
    free(steps);
    return NULL;
}

static void many_accesses_act_as_if_each_blocked(void)
{
    int level;
    MPI_Query_thread(&level);
    MPI_File file = new_file("");
    MPI_File_set_size(file, sizeof(int[THREADS][CELLS]));
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    struct writer writers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        writers[i] = (struct writer){.file = file, .index = i};
        if (level == MPI_THREAD_MULTIPLE)
            pthread_create(&writers[i].thread, NULL, access_at_random, &writers[i]);
        else
            access_at_random(&writers[i]);
    }
    for (int i = 0; level == MPI_THREAD_MULTIPLE && i < THREADS; i++)
        pthread_join(writers[i].thread, NULL);
    MPI_File_close(&file);
}

static void each_threads_accesses_act_as_if_each_blocked(void)
{
    many_accesses_act_as_if_each_blocked();
}

const struct test_case test_cases[] = {
    TEST(accesses_to_the_same_bytes_keep_the_order_of_their_calls, 2),
    TEST(other_bytes_and_other_files_do_not_wait_for_a_slow_access, 1),
    TEST(calls_on_the_whole_file_wait_for_its_accesses, 1),
    TEST(a_freed_request_and_datatype_are_written_by_finalize, 1),
    TEST(filling_holes_in_the_background_keeps_the_programs_other_writes, 1),
    TEST(many_accesses_act_as_if_each_blocked, 1),
    TEST_THREADED(each_threads_accesses_act_as_if_each_blocked, 1),
    {0},
};
