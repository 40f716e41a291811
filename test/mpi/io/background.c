/* Nonblocking calls return at once and go on while the program computes. */
#include "test/mpi/io/gate.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { COUNT = 30000, BYTES = COUNT * sizeof(int) };

static int values[COUNT], got[COUNT];
static bool memory_is_private;

/* Without shared memory, ranks get the shared file pointer from rank 0, as on another host. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int memfd_create(const char *name, unsigned flags)
{
    return memory_is_private && strncmp(name, "tern-file", 9) == 0
               ? -1
               : (int)syscall(SYS_memfd_create, name, flags);
}

static void fill(int seed)
{
    for (int i = 0; i < COUNT; i++)
        values[i] = seed * COUNT * 8 + i * 8 + world_rank;
    memset(got, 0, BYTES);
}

enum form { PLAIN, AT, SHARED, ALL, AT_ALL, SPLIT, SPLIT_AT, SPLIT_ORDERED, FORMS };

static MPI_Request start(MPI_File file, enum form form, bool writes, int count)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == PLAIN)
        writes ? MPI_File_iwrite(file, values, count, MPI_INT, &request)
               : MPI_File_iread(file, got, count, MPI_INT, &request);
    else if (form == AT)
        writes ? MPI_File_iwrite_at(file, 0, values, count, MPI_INT, &request)
               : MPI_File_iread_at(file, 0, got, count, MPI_INT, &request);
    else if (form == SHARED)
        writes ? MPI_File_iwrite_shared(file, values, count, MPI_INT, &request)
               : MPI_File_iread_shared(file, got, count, MPI_INT, &request);
    else if (form == ALL)
        writes ? MPI_File_iwrite_all(file, values, count, MPI_INT, &request)
               : MPI_File_iread_all(file, got, count, MPI_INT, &request);
    else if (form == AT_ALL)
        writes ? MPI_File_iwrite_at_all(file, 0, values, count, MPI_INT, &request)
               : MPI_File_iread_at_all(file, 0, got, count, MPI_INT, &request);
    else if (form == SPLIT)
        writes ? MPI_File_write_all_begin(file, values, count, MPI_INT)
               : MPI_File_read_all_begin(file, got, count, MPI_INT);
    else if (form == SPLIT_AT)
        writes ? MPI_File_write_at_all_begin(file, 0, values, count, MPI_INT)
               : MPI_File_read_at_all_begin(file, 0, got, count, MPI_INT);
    else
        writes ? MPI_File_write_ordered_begin(file, values, count, MPI_INT)
               : MPI_File_read_ordered_begin(file, got, count, MPI_INT);
    return request;
}

static void finish(MPI_File file, enum form form, bool writes, int count, MPI_Request request)
{
    MPI_Status status;
    if (form == SPLIT)
        writes ? MPI_File_write_all_end(file, values, &status)
               : MPI_File_read_all_end(file, got, &status);
    else if (form == SPLIT_AT)
        writes ? MPI_File_write_at_all_end(file, values, &status)
               : MPI_File_read_at_all_end(file, got, &status);
    else if (form == SPLIT_ORDERED)
        writes ? MPI_File_write_ordered_end(file, values, &status)
               : MPI_File_read_ordered_end(file, got, &status);
    else
        MPI_Wait(&request, &status);
    CHECK_EQUAL(count_of(&status, MPI_INT), count);
    if (!writes)
        check_bytes(got, values, (size_t)count * sizeof(int));
}

static MPI_Offset position_of(MPI_File file, bool shared)
{
    MPI_Offset position;
    (shared ? MPI_File_get_position_shared : MPI_File_get_position)(file, &position);
    return position;
}

static void independent_calls_go_on_while_the_program_computes(void)
{
    MPI_File file = new_file("");
    for (int way = 0; way < 8; way++)
        for (enum form form = PLAIN; form < ALL; form++) {
            const int count = way & 1 ? COUNT : 1;
            fill(way * FORMS + (int)form);
            MPI_File_set_atomicity(file, way & 2);
            for (int writes = 1; writes >= 0; writes--) {
                test_context("way %d, form %d, writes %d", way, form, writes);
                MPI_File_set_view(file, 0, MPI_INT, MPI_INT, way & 4 ? "external32" : "native",
                                  MPI_INFO_NULL);
                close_gate();
                MPI_Request request = start(file, form, writes, count);
                CHECK_EQUAL(position_of(file, form == SHARED), form == AT ? 0 : count);
                gate.is_closed = false;
                COMPUTE_UNTIL(gate.moved == (size_t)count * sizeof(int));
                finish(file, form, writes, count, request);
            }
        }
    MPI_File_close(&file);
}

/* The rank that computes starts before the other, and stays out of MPI until that has finished. */
static void overlap(MPI_File file, enum form form, bool writes, bool computes)
{
    if (!computes)
        MPI_Recv(NULL, 0, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    close_gate();
    MPI_Request request = start(file, form, writes, COUNT);
    if (computes)
        MPI_Send(NULL, 0, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD);
    gate.is_closed = false;
    if (computes)
        compute_until_signalled();
    finish(file, form, writes, COUNT, request);
    if (!computes)
        give_signal();
}

static void collective_calls_go_on_while_a_rank_computes(void)
{
    static const struct {
        const char *hints, *datarep;
        bool atomic;
    } ways[] = {
        {"striping_unit=50000", "native", false},
        {"striping_unit=50000 cb_buffer_size=50000", "external32", false},
        {"collective_buffering=false", "native", false},
        {"", "native", true},
    };
    for (int way = 0; way < 4; way++) {
        MPI_File file = new_file(ways[way].hints);
        MPI_File_set_atomicity(file, ways[way].atomic);
        for (int turn = 2 * ALL; turn < 2 * FORMS; turn++) {
            const enum form form = (enum form)(turn / 2);
            fill(turn);
            for (int writes = 1; writes >= 0; writes--) {
                test_context("way %d, form %d, writes %d, rank %d computes", way, form, writes,
                             turn % 2);
                MPI_Datatype tile;
                const bool shares_view = form == SPLIT_ORDERED;
                MPI_Type_create_subarray(1, (int[]){shares_view ? 1000 : 2000}, (int[]){1000},
                                         (int[]){shares_view ? 0 : 1000 * world_rank}, MPI_ORDER_C,
                                         MPI_INT, &tile);
                set_view(file, 0, MPI_INT, tile, ways[way].datarep);
                overlap(file, form, writes, world_rank == turn % 2);
            }
        }
        MPI_File_close(&file);
    }
}

static void a_collective_write_ends_while_all_ranks_compute(void)
{
    enum { BLOCK = 1000, FILE_BYTES = 3 * BYTES };
    static char want[FILE_BYTES], found[FILE_BYTES];
    for (int i = 0; i < FILE_BYTES; i++)
        want[i] = (char)('a' + i / BLOCK % 3);
    MPI_File file = new_file("striping_unit=40000 cb_nodes=2");
    view_round_robin(file, BLOCK);
    memset(values, 'a' + world_rank, BYTES);
    MPI_Request request = start(file, ALL, true, COUNT);
    COMPUTE_UNTIL(peek(0, found, FILE_BYTES) == FILE_BYTES && !memcmp(found, want, FILE_BYTES));
    finish(file, ALL, true, COUNT, request);
    MPI_File_close(&file);
}

/* Rank 0's disk stalls until it has received a message, whichever thread does the write. */
static void a_slow_disk_holds_up_no_message(void)
{
    MPI_File file = new_file("cb_nodes=1 romio_cb_write=enable");
    for (int way = 0; way < 4; way++) {
        const enum form form = way & 1 ? AT_ALL : AT;
        test_context("way %d", way);
        MPI_Request message;
        if (world_rank == 0) {
            gate.before_write = compute_until_signalled;
            MPI_Irecv(got, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD, &message);
        }
        MPI_Request request = start(file, form, true, COUNT);
        if (world_rank == 1) {
            MPI_Ssend(values, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD);
            give_signal();
        } else if (way & 2) {
            COMPUTE_UNTIL(!gate.before_write);
        }
        finish(file, form, true, COUNT, request);
        if (world_rank == 0)
            MPI_Wait(&message, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_File_close(&file);
}

/* ---- The shared pointer ---- */

static void the_shared_pointer_moves_while_rank_0_computes(void)
{
    MPI_File file = new_file("");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    const bool is_last = world_rank == world_size - 1;
    fill(1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        compute_until_signalled();
    for (int turn = 0; is_last && turn < 20; turn++) {
        MPI_File_write_shared(file, values, 3, MPI_INT, MPI_STATUS_IGNORE);
        finish(file, SHARED, true, 2, start(file, SHARED, true, 2));
        CHECK_EQUAL(position_of(file, true), 5 * (turn + 1));
    }
    if (is_last)
        give_signal();

    MPI_File_write_ordered_begin(file, values, 1, MPI_INT);
    if (world_rank == 0)
        compute_until_signalled();
    CHECK_EQUAL(position_of(file, true), 100 + world_size);
    MPI_File_write_ordered_end(file, values, MPI_STATUS_IGNORE);
    if (is_last)
        give_signal();
    for (int rank = 0; rank < world_size; rank++) {
        peek((100 + rank) * (off_t)sizeof(int), got, sizeof(int));
        CHECK_EQUAL(got[0], values[0] - world_rank + rank);
    }
    MPI_File_close(&file);
}

static void rank_0_answers_for_the_shared_pointer_while_it_computes(void)
{
    memory_is_private = true;
    the_shared_pointer_moves_while_rank_0_computes();
}

/* ---- Errors ---- */

static void check_failure(MPI_Request *request, int error_class, const char *text)
{
    char message[MPI_MAX_ERROR_STRING];
    MPI_Error_string(CHECK_CLASS(MPI_Wait(request, MPI_STATUS_IGNORE), error_class), message,
                     &(int){0});
    CHECK(strstr(message, text) && strstr(message, path), "the message is '%s'", message);
}

static pid_t handler_thread;

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void note_thread(MPI_File *file, int *code, ...)
{
    handler_thread = gettid();
    pass_to_harness(file, code);
}

static void an_error_is_raised_by_the_call_that_completes_the_request(void)
{
    MPI_File file = new_file("");
    MPI_Errhandler handler;
    MPI_File_create_errhandler(note_thread, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    for (int way = 0; way < 8; way++) {
        test_context("way %d", way);
        handler_thread = 0;
        gate.arrivals = 0;
        gate.failure = way & 1 ? ENOSPC : EIO;
        MPI_Request request = start(file, way & 2 ? AT_ALL : AT, way & 1, COUNT);
        if (way & 4)
            COMPUTE_UNTIL(gate.arrivals);
        CHECK_EQUAL(handler_thread, 0);
        check_failure(&request, way & 1 ? MPI_ERR_NO_SPACE : MPI_ERR_IO, strerror(gate.failure));
        CHECK_EQUAL(handler_thread, gettid());
    }
    gate.failure = 0;
    MPI_File_close(&file);
}

static void passing_the_limit_on_file_size_is_an_error_not_a_signal(void)
{
    MPI_File file = new_file("");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){BYTES / 2, before.rlim_max}), 0);
    for (int way = 0; way < 4; way++) {
        test_context("way %d", way);
        gate.arrivals = 0;
        MPI_Request request = start(file, way & 1 ? AT_ALL : AT, true, COUNT);
        if (way & 2)
            COMPUTE_UNTIL(gate.arrivals);
        check_failure(&request, MPI_ERR_IO, strerror(EFBIG));
    }
    setrlimit(RLIMIT_FSIZE, &before);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGXFSZ), "the signal was left blocked");
    MPI_File_close(&file);
}

/* ---- The program's functions ---- */

static bool any_thread_may_convert;

static int negate(void *to, const void *from, int count)
{
    CHECK(any_thread_may_convert || is_main_thread(), "another thread converts");
    for (int i = 0; i < count; i++)
        ((int *)to)[i] = ~((const int *)from)[i];
    return MPI_SUCCESS;
}

static int read_negated(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position,
                        void *state)
{
    (void)type, (void)state;
    return negate((int *)user + position, file, count);
}

static int write_negated(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position,
                         void *state)
{
    (void)type, (void)state;
    return negate(file, (int *)user + position, count);
}

static int extent_of_int(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)type, (void)state;
    *extent = sizeof(int);
    return negate(NULL, NULL, 0);
}

static void convert(const char *hints, bool in_background)
{
    MPI_File file = new_file(hints);
    for (int turn = 0; turn < 4; turn++) {
        const enum form form = turn & 1 ? AT_ALL : AT;
        MPI_File_set_atomicity(file, turn & 2);
        MPI_File_set_view(file, world_rank * (MPI_Offset)BYTES, MPI_INT, MPI_INT, "negated",
                          MPI_INFO_NULL);
        fill(turn);
        for (int writes = 1; writes >= 0; writes--) {
            test_context("'%s', turn %d, writes %d", hints, turn, writes);
            gate.moved = 0;
            MPI_Request request = start(file, form, writes, COUNT);
            if (in_background)
                COMPUTE_UNTIL(gate.moved == BYTES);
            else
                usleep(10000); /* lets another thread go wrong */
            finish(file, form, writes, COUNT, request);
        }
        peek(world_rank * (off_t)BYTES + BYTES - (off_t)sizeof(int), got, sizeof(int));
        CHECK_EQUAL(got[0], ~values[COUNT - 1]);
    }
    MPI_File_close(&file);
}

static void conversion_functions_run_only_where_the_thread_level_allows(void)
{
    int level;
    MPI_Query_thread(&level);
    any_thread_may_convert = level == MPI_THREAD_MULTIPLE;
    MPI_Register_datarep("negated", read_negated, write_negated, extent_of_int, NULL);
    convert("striping_unit=4096", true);
    convert("cb_buffer_size=16384 striping_unit=4096", any_thread_may_convert);
    convert("cb_buffer_size=16384 romio_cb_write=enable romio_cb_read=enable", false);
}

static void all_of_it_works_with_threads(void)
{
    collective_calls_go_on_while_a_rank_computes();
    a_slow_disk_holds_up_no_message();
    conversion_functions_run_only_where_the_thread_level_allows();
    rank_0_answers_for_the_shared_pointer_while_it_computes();
}

static void independent_calls_work_with_threads(void)
{
    independent_calls_go_on_while_the_program_computes();
    an_error_is_raised_by_the_call_that_completes_the_request();
}

const struct test_case test_cases[] = {
    TEST(independent_calls_go_on_while_the_program_computes, 1),
    TEST(collective_calls_go_on_while_a_rank_computes, 2),
    TEST(a_collective_write_ends_while_all_ranks_compute, 3),
    TEST(a_slow_disk_holds_up_no_message, 2),
    TEST(the_shared_pointer_moves_while_rank_0_computes, 3),
    TEST(rank_0_answers_for_the_shared_pointer_while_it_computes, 2),
    TEST(an_error_is_raised_by_the_call_that_completes_the_request, 1),
    TEST(passing_the_limit_on_file_size_is_an_error_not_a_signal, 1),
    TEST(conversion_functions_run_only_where_the_thread_level_allows, 2),
    TEST_THREADED(all_of_it_works_with_threads, 2),
    TEST_THREADED(independent_calls_work_with_threads, 1),
    {0},
};
