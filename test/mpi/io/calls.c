/* The rules of the standard's chapter on files. */
#include "test/mpi/io/files.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

static bool memory_is_private, links_are_hidden;
static _Thread_local bool clock_is_stopped;

/* Without shared memory, ranks get the shared file pointer from rank 0, as on another host. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int memfd_create(const char *name, unsigned flags)
{
    return memory_is_private ? -1 : (int)syscall(SYS_memfd_create, name, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t readlink(const char *link, char *target, size_t room)
{
    return links_are_hidden ? -1 : readlinkat(AT_FDCWD, link, target, room);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Thread_local struct timespec last;
    if (clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, time);
    if (!clock_is_stopped)
        syscall(SYS_clock_gettime, clock, &last);
    *time = last;
    return 0;
}

static MPI_Offset offset_from(int (*query)(MPI_File, MPI_Offset *), MPI_File file)
{
    MPI_Offset answer;
    query(file, &answer);
    return answer;
}

static void check_open(const char *name, int amode, int error_class)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file), error_class);
    CHECK_EQUAL(file, MPI_FILE_NULL);
}

static void opening_follows_the_access_mode(void)
{
    begin_case();
    check_open(path, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    check_open(path, MPI_MODE_CREATE, MPI_ERR_AMODE);
    check_open(path, MPI_MODE_CREATE | MPI_MODE_RDONLY, MPI_ERR_AMODE);
    check_open(path, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_ERR_AMODE);
    check_open(path, MPI_MODE_CREATE | (world_rank ? MPI_MODE_RDWR : MPI_MODE_WRONLY),
               MPI_ERR_NOT_SAME);
    check_open(".", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);

    const int exclusive = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;
    MPI_File file = open_on(MPI_COMM_WORLD, exclusive, "file_perm=0600"), closed = file;
    struct stat status;
    CHECK_EQUAL(stat(path, &status), 0);
    CHECK_EQUAL(status.st_mode & 0777, 0600);
    CHECK_EQUAL(MPI_File_fromint(MPI_File_toint(file)), file);
    int number;
    MPI_File_get_amode(file, &number);
    CHECK_EQUAL(number, exclusive);
    MPI_Group group;
    MPI_File_get_group(file, &group);
    MPI_Group_rank(group, &number);
    MPI_Group_free(&group);
    CHECK_EQUAL(number, world_rank);
    CHECK_CLASS(MPI_File_read(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    MPI_File_write_at(file, 0, "12345", 5, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    CHECK_CLASS(MPI_File_sync(closed), MPI_ERR_FILE);
    check_open(path, exclusive, MPI_ERR_FILE_EXISTS);
    check_open(world_rank ? "no/such/file" : path, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);

    file =
        open_on(MPI_COMM_WORLD, MPI_MODE_RDONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE, "");
    CHECK_EQUAL(offset_from(MPI_File_get_position, file), 5);
    CHECK_EQUAL(offset_from(MPI_File_get_position_shared, file), 5);
    CHECK_CLASS(MPI_File_write(file, "6", 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    MPI_File_close(&file);
}

static void a_file_is_resized_preallocated_and_deleted_on_close(void)
{
    MPI_File file = new_file("");
    MPI_File_write_at_all(file, 0, "abcdef", 6, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_preallocate(file, 2);
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), 6);
    MPI_File_set_size(file, 3);
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), 3);
    MPI_File_preallocate(file, 5);
    MPI_File_sync(file);
    CHECK_CLASS(MPI_File_set_size(file, world_rank), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_set_size(file, -world_rank), MPI_ERR_ARG);
    check_file("abc\0\0", 5);
    const int directory = open(".", O_RDONLY);
    CHECK_EQUAL(chdir(".."), 0);
    MPI_File_close(&file);
    CHECK_EQUAL(faccessat(directory, path, F_OK, 0), -1);
    close(directory);
}

static void hints_are_reported_and_bad_values_ignored(void)
{
    MPI_File file =
        new_file("cb_nodes=99 cb_buffer_size=-4 romio_cb_read=disable romio_ds_read=maybe");
    check_hint(file, "cb_nodes", "2");
    check_hint(file, "cb_buffer_size", "16777216");
    check_hint(file, "romio_cb_read", "disable");
    check_hint(file, "romio_ds_read", "automatic");
    MPI_Info info =
        hints_from(world_rank ? "cb_nodes=1 striping_unit=512" : "cb_nodes=1 striping_unit=256");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    check_hint(file, "cb_nodes", "1");
    check_hint(file, "striping_unit", "512");
    check_hint(file, "romio_cb_read", "disable");
    MPI_File_close(&file);

    file = new_file("collective_buffering=false");
    check_hint(file, "collective_buffering", "false");
    check_hint(file, "romio_cb_write", "disable");
    info = hints_from("collective_buffering=true");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    check_hint(file, "collective_buffering", "true");
    check_hint(file, "romio_cb_write", "automatic");
    MPI_File_close(&file);
}

static void pointers_count_etypes_of_the_view(void)
{
    MPI_File file = new_file("");
    MPI_Datatype pairs, etype, filetype;
    MPI_Type_vector(2, 2, 3, MPI_INT, &pairs); /* ints 0, 1, 3 and 4 of every 5 */
    set_view(file, 100, MPI_INT, pairs, "native");
    int values[9] = {0};
    MPI_Status status;
    MPI_File_write(file, values, 7, MPI_INT, &status);
    CHECK_EQUAL(offset_from(MPI_File_get_position, file), 7);
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), 100 + 9 * 4);
    MPI_Offset offset;
    MPI_File_get_byte_offset(file, 6, &offset);
    CHECK_EQUAL(offset, 100 + 8 * 4);
    MPI_File_seek(file, -2, MPI_SEEK_END);
    MPI_File_seek(file, 1, MPI_SEEK_CUR);
    CHECK_CLASS(MPI_File_seek(file, -7, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_read(file, values, 3, MPI_CHAR, &status), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_read_at(file, INT64_MAX / 4, values, 1, MPI_INT, &status), MPI_ERR_ARG);
    CHECK_EQUAL(offset_from(MPI_File_get_position, file), 6);
    MPI_File_read(file, values, 9, MPI_INT, &status);
    CHECK_EQUAL(count_of(&status, MPI_INT), 1);

    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "foreign", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_set_view(file, -1, MPI_INT, MPI_INT, "native", MPI_INFO_NULL),
                MPI_ERR_ARG);
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_File_get_view(file, &offset, &etype, &filetype, datarep);
    CHECK(offset == 100 && etype == MPI_INT && strcmp(datarep, "native") == 0, "%s", datarep);
    MPI_Type_size(filetype, values);
    CHECK_EQUAL(values[0], 16);
    MPI_Type_free(&filetype);
    MPI_File_close(&file);
}

static void a_view_that_is_only_read_may_overlap(void)
{
    begin_case();
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_WRONLY, "");
    MPI_File_write_all(file, "abcdefgh", 8, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    file =
        open_on(MPI_COMM_WORLD, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, "romio_cb_read=enable");
    MPI_Datatype windows;
    MPI_Type_vector(3, 3, 1 + 2 * world_rank, MPI_CHAR, &windows);
    set_view(file, 0, MPI_CHAR, windows, "native");
    char text[8];
    MPI_File_read_all(file, text, 8, MPI_CHAR, MPI_STATUS_IGNORE);
    check_bytes(text, world_rank ? "abcdefgh" : "abcbcdcd", 8);
    MPI_File_close(&file);
}

static void the_shared_pointer_gives_each_access_a_place_of_its_own(void)
{
    enum { EACH = 200, ALL = 3 * EACH };
    MPI_File file = new_file("");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int value = world_rank * EACH; value < (world_rank + 1) * EACH; value++) {
        MPI_Request request;
        MPI_File_iwrite_shared(file, &value, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_File_seek_shared(file, -ALL, MPI_SEEK_CUR);
    int seen[ALL] = {0}, value;
    for (int i = 0; i < EACH; i++) {
        MPI_File_read_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
        seen[value]++;
    }
    MPI_Allreduce(MPI_IN_PLACE, seen, ALL, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < ALL; i++)
        CHECK_EQUAL(seen[i], 1);
    CHECK_EQUAL(offset_from(MPI_File_get_position_shared, file), ALL);

    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
    const char *words[] = {"zero", "", "two"}, *word = words[world_rank];
    MPI_File_write_ordered(file, word, (int)strlen(word), MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_write_ordered_begin(file, &"012"[world_rank], 1, MPI_CHAR);
    MPI_File_write_ordered_end(file, &"012"[world_rank], MPI_STATUS_IGNORE);
    check_file("zerotwo012", 10);
    MPI_File_seek_shared(file, -3, MPI_SEEK_END);
    char digit;
    MPI_File_read_ordered(file, &digit, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK_EQUAL(digit, '0' + world_rank);
    MPI_File_close(&file);
}

static void the_shared_pointer_works_without_shared_memory(void)
{
    memory_is_private = true;
    the_shared_pointer_gives_each_access_a_place_of_its_own();
}

/* Rank 0 makes no other call, so it has to serve requests for the shared pointer inside these. Rank
 * `taker` waits a fixed time for such requests. Its clock is stopped, so that the time is enough on
 * any machine. */
static void take_turns(int taker, bool asks)
{
    enum { TURNS = 20 };
    MPI_File file = new_file("");
    MPI_Request done;
    clock_is_stopped = world_rank == taker;
    for (int turn = 0; world_rank == taker && turn < TURNS; turn++)
        MPI_File_write_shared(file, "0", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    clock_is_stopped = false;
    MPI_Ibarrier(MPI_COMM_WORLD, &done);
    for (int all = false; !all; MPI_Test(&done, &all, MPI_STATUS_IGNORE))
        if (asks)
            MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_sync(file);

    const size_t bytes = (size_t)offset_from(MPI_File_get_size, file);
    char *order = test_alloc(bytes + 1);
    peek(0, order, bytes);
    CHECK(bytes >= 2UL * TURNS && order[0] == 'x' && !strstr(order, "00"), "%.200s", order);
    free(order);
    MPI_File_close(&file);
}

static void rank_0_takes_turns_at_the_shared_pointer(void)
{
    memory_is_private = true;
    take_turns(0, world_rank != 0);
}

/* The last rank cannot open rank 0's shared memory, as if it were on another host. */
static void rank_0s_neighbour_takes_turns_too(void)
{
    links_are_hidden = world_rank == 2;
    take_turns(1, world_rank == 2);
}

static void rank_0_answers_while_it_watches_the_file(void)
{
    memory_is_private = true;
    MPI_File file = new_file("");
    if (world_rank == 1)
        MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    while (world_rank == 0 && offset_from(MPI_File_get_size, file) == 0)
        usleep(1000);
    MPI_File_sync(file);
    check_file("x", 1);
    MPI_File_close(&file);
}

static void rank_0_answers_in_finalize_if_it_left_the_file_open(void)
{
    memory_is_private = true;
    MPI_File file = new_file("");
    if (world_rank == 0)
        return;
    usleep(100000);
    MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK_EQUAL(offset_from(MPI_File_get_position_shared, file), 1);
}

static void a_sequential_file_has_only_the_shared_pointer(void)
{
    begin_case();
    MPI_File file = open_on(MPI_COMM_WORLD,
                            (NEW_FILE ^ MPI_MODE_RDWR) | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, "");
    CHECK_CLASS(MPI_File_write(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE),
                MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_CLASS(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_write_shared(file, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &"bc"[world_rank], 1, MPI_CHAR, MPI_STATUS_IGNORE);
    check_file("aabc", 4);
    MPI_File_close(&file);
}

static void nonblocking_collectives_start_alone_and_advance_in_any_call(void)
{
    MPI_File file = new_file("striping_unit=3");
    view_round_robin(file, 1);
    const char *text = world_rank ? "bdfhjl" : "acegik";
    MPI_Request requests[3];
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < 3; i++)
        MPI_File_iwrite_all(file, text + 2 * i, 2, MPI_CHAR, &requests[i]);
    CHECK_EQUAL(offset_from(MPI_File_get_position, file), 6);
    if (world_rank == 0) {
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    check_file("abcdefghijkl", 12);

    char got[6];
    CHECK_CLASS(MPI_File_read_at_all_end(file, got, MPI_STATUS_IGNORE), MPI_ERR_IO);
    MPI_File_read_at_all_begin(file, 0, got, 6, MPI_CHAR);
    CHECK_CLASS(MPI_File_read_all_begin(file, got, 6, MPI_CHAR), MPI_ERR_IO);
    MPI_File_read_at_all_end(file, got, MPI_STATUS_IGNORE);
    check_bytes(got, text, 6);
    MPI_File_close(&file);
}

static void offsets_pass_4_gib_and_empty_stripes_cost_nothing(void)
{
    const MPI_Offset far = (MPI_Offset)5 << 30;
    MPI_File file = new_file("striping_unit=2");
    MPI_Datatype ends;
    MPI_Type_create_hvector(2, 1, far, MPI_CHAR, &ends);
    set_view(file, world_rank, MPI_CHAR, ends, "native");
    char got[2];
    MPI_File_write_all(file, world_rank ? "bd" : "ac", 2, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), far + 2);
    peek(far, got, 2);
    check_bytes(got, "cd", 2);
    MPI_File_read_at(file, 0, got, 2, MPI_CHAR, MPI_STATUS_IGNORE);
    check_bytes(got, world_rank ? "bd" : "ac", 2);
    MPI_File_close(&file);
}

static long peak_kibibytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* A list of the blocks would take 16 MiB, as would a converted copy. */
static void memory_does_not_grow_with_the_access(void)
{
#ifdef __SANITIZE_ADDRESS__
    test_skip("AddressSanitizer keeps freed memory");
#endif
    enum { BYTES = 16 << 20 };
    /* Never mapped by the peer, whose resident size would count it. */
    static char data[BYTES];
    memset(data, 1, BYTES);
    MPI_File file = new_file("cb_buffer_size=262144");
    const long before = peak_kibibytes();
    for (int converts = 0; converts < 2; converts++) {
        MPI_Datatype blocks;
        MPI_Type_vector(BYTES / 16, 2, 4, MPI_DOUBLE, &blocks);
        set_view(file, 16L * world_rank, MPI_DOUBLE, blocks, converts ? "external32" : "native");
        MPI_File_write_all(file, data, BYTES / 8, MPI_DOUBLE, MPI_STATUS_IGNORE);
        MPI_File_read_at_all(file, 0, data, BYTES / 8, MPI_DOUBLE, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, data, BYTES / 8, MPI_DOUBLE, MPI_STATUS_IGNORE);
    }
    CHECK(peak_kibibytes() - before < 6 << 10, "it grew by %ld KiB", peak_kibibytes() - before);
    MPI_File_close(&file);
}

static MPI_File noted_file;
static int noted_code;

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void note(MPI_File *file, int *code, ...)
{
    noted_file = *file;
    noted_code = *code;
}

static void check_noted(int returned, MPI_File file, int code)
{
    CHECK(noted_file == file && noted_code == code, "the handler got code %d", noted_code);
    CHECK_EQUAL(returned, code);
    noted_code = MPI_SUCCESS;
}

static void errors_go_to_the_handler_of_the_file(void)
{
    MPI_File file;
    MPI_Errhandler handler;
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK_EQUAL(handler, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_File_delete("no/such/file", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    MPI_File_create_errhandler(note, &handler);
    CHECK_CLASS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ERRHANDLER);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    check_noted(MPI_File_open(MPI_COMM_WORLD, "no/such/file", MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE);

    MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    check_noted(MPI_File_get_size(file, NULL), file, MPI_ERR_ARG);
    CHECK_EQUAL(MPI_File_call_errhandler(file, MPI_ERR_QUOTA), MPI_SUCCESS);
    check_noted(MPI_ERR_QUOTA, file, MPI_ERR_QUOTA);
    MPI_Request request;
    CHECK_EQUAL(MPI_File_iwrite(file, "x", 1, MPI_CHAR, &request), MPI_SUCCESS);
    check_noted(MPI_Wait(&request, MPI_STATUS_IGNORE), file, MPI_ERR_NO_SPACE);
    MPI_File_close(&file);
}

static void finalize_closes_what_is_left_open(void)
{
    new_file("");
    MPI_Finalize();
    CHECK_EQUAL(access(path, F_OK), -1);
}

enum { THREADS = 2, THREAD_BYTES = 3000 };

struct worker {
    pthread_t thread;
    MPI_File own, common;
    int index;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    char data[THREAD_BYTES], got[THREAD_BYTES];
    for (int round = 0; round < 10; round++) {
        memset(data, round + 16 * (world_rank + 2 * worker->index), sizeof data);
        MPI_Request requests[2];
        MPI_File_iwrite_at_all(worker->own, 0, data, THREAD_BYTES, MPI_BYTE, &requests[0]);
        MPI_File_iread_at_all(worker->own, 0, got, THREAD_BYTES, MPI_BYTE, &requests[1]);
        MPI_File_write_shared(worker->common, data, 10, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check_bytes(got, data, THREAD_BYTES);
    }
    return NULL;
}

static void threads_drive_the_accesses_of_each_other(void)
{
    struct worker workers[THREADS];
    memory_is_private = true;
    MPI_File common = new_file("");
    view_every(common, 0, 1, 2);
    for (int i = 0; i < THREADS; i++) {
        path[0]++;
        workers[i] = (struct worker){
            .own = open_on(MPI_COMM_WORLD, NEW_FILE, "striping_unit=500"), common, i};
        view_round_robin(workers[i].own, 7);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_File_close(&workers[i].own);
    }
    CHECK_EQUAL(offset_from(MPI_File_get_position_shared, common), world_size * THREADS * 100);
    MPI_File_close(&common);
}

const struct test_case test_cases[] = {
    TEST(opening_follows_the_access_mode, 2),
    TEST(a_file_is_resized_preallocated_and_deleted_on_close, 2),
    TEST(hints_are_reported_and_bad_values_ignored, 2),
    TEST(pointers_count_etypes_of_the_view, 1),
    TEST(a_view_that_is_only_read_may_overlap, 2),
    TEST(the_shared_pointer_gives_each_access_a_place_of_its_own, 3),
    TEST(the_shared_pointer_works_without_shared_memory, 3),
    TEST(rank_0_takes_turns_at_the_shared_pointer, 3),
    TEST(rank_0s_neighbour_takes_turns_too, 3),
    TEST(rank_0_answers_while_it_watches_the_file, 2),
    TEST(rank_0_answers_in_finalize_if_it_left_the_file_open, 2),
    TEST(a_sequential_file_has_only_the_shared_pointer, 2),
    TEST(nonblocking_collectives_start_alone_and_advance_in_any_call, 2),
    TEST(offsets_pass_4_gib_and_empty_stripes_cost_nothing, 2),
    TEST(memory_does_not_grow_with_the_access, 2),
    TEST(errors_go_to_the_handler_of_the_file, 1),
    TEST(finalize_closes_what_is_left_open, 2),
    TEST_THREADED(threads_drive_the_accesses_of_each_other, 2),
    {0},
};
