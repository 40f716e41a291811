/* Which system calls an access makes, and what follows when they fail. */
#include "test/mpi/io/files.h"
#include "test/mpi/io/spy.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

enum { BYTES = 8192 };

static char data[BYTES];

/* ---- A file system that passes for Lustre, and one without locks ---- */

static bool poses_as_lustre, refuses_locks;
static uint32_t layout[8] = {0x0bd10bd0, 1, [6] = 65536, [7] = 3};
static struct iovec attribute = {layout, sizeof layout};

static int disguise(long result, struct statfs *system)
{
    if (poses_as_lustre)
        system->f_type = 0x0bd00bd0;
    return (int)result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
INTERPOSED int statfs(const char *name, struct statfs *system)
{
    return disguise(syscall(SYS_statfs, name, system), system);
}

INTERPOSED int fstatfs(int descriptor, struct statfs *system)
{
    return disguise(syscall(SYS_fstatfs, descriptor, system), system);
}

INTERPOSED int setxattr(const char *file, const char *name, const void *value, size_t bytes,
                        int flags)
{
    CHECK(!flags && strcmp(name, "lustre.lov") == 0 && bytes == sizeof layout, "%s of %s", name,
          file);
    memcpy(layout, value, bytes);
    return 0;
}

INTERPOSED ssize_t fgetxattr(int descriptor, const char *name, void *value, size_t room)
{
    CHECK(strcmp(name, "lustre.lov") == 0 && room >= attribute.iov_len, "%s of %d", name,
          descriptor);
    memcpy(value, attribute.iov_base, attribute.iov_len);
    return (ssize_t)attribute.iov_len;
}

INTERPOSED int fcntl(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!refuses_locks || command < F_OFD_GETLK || command > F_OFD_SETLKW)
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    errno = ENOSYS;
    return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void stripes_come_from_the_file_system(void)
{
    MPI_File file = new_file("");
    struct stat status;
    CHECK_EQUAL(stat(path, &status), 0);
    char unit[32];
    (void)snprintf(unit, sizeof unit, "%ld",
                   (((1L << 20) - 1) / status.st_blksize + 1) * status.st_blksize);
    check_hint(file, "striping_unit", unit);
    MPI_File_close(&file);

    poses_as_lustre = true;
    file = new_file("");
    check_hint(file, "striping_unit", "65536");
    check_hint(file, "striping_factor", "3");
    check_hint(file, "cb_nodes", "3");
    MPI_Info wishes = hints_from("striping_unit=1000 striping_factor=1");
    MPI_File_set_info(file, wishes);
    check_hint(file, "striping_factor", "3");
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", wishes);
    check_hint(file, "striping_unit", "65536");
    MPI_Info_free(&wishes);
    MPI_File_close(&file);
    file =
        open_on(MPI_COMM_WORLD, NEW_FILE | MPI_MODE_EXCL, "striping_unit=131072 striping_factor=2");
    CHECK(world_rank || layout[6] == 131072, "the new file's stripes have %u bytes", layout[6]);
    check_hint(file, "striping_unit", "131072");
    check_hint(file, "cb_nodes", "2");
    MPI_File_close(&file);
}

static void the_last_component_of_a_composite_layout_counts(void)
{
    enum { ENTRY = 12, FIRST = 8, PARTS = FIRST + 3 * ENTRY, EXTENSION = 0x40 };
    static uint32_t words[PARTS + 3 * 8] = {0x0bd60bd0, sizeof words, [3] = 3 << 16};
    for (size_t i = 0; i < 3; i++) {
        uint32_t *entry = &words[FIRST + i * ENTRY], *part = &words[PARTS + i * 8];
        entry[1] = i == 2 ? EXTENSION : 0;
        entry[6] = (uint32_t)(part - words) * 4;
        memcpy(part, (uint32_t[8]){0x0bd10bd0, 1, [6] = 65536U << i, [7] = (uint32_t)i + 1}, 32);
    }
    poses_as_lustre = true;
    attribute = (struct iovec){words, sizeof words};
    MPI_File file = new_file("");
    check_hint(file, "striping_unit", "131072");
    check_hint(file, "cb_nodes", "2");
    MPI_File_close(&file);

    words[PARTS + 8 + 7] = UINT16_MAX; /* all servers, however many there will be */
    file = new_file("");
    check_hint(file, "striping_unit", "131072");
    check_hint(file, "striping_factor", "");
    MPI_File_close(&file);

    attribute.iov_len = (PARTS + 8) * sizeof *words;
    file = new_file("striping_unit=1000");
    check_hint(file, "striping_unit", "1000");
    MPI_File_close(&file);
}

/* ---- Calls ---- */

typedef int writer(MPI_File, const void *, int, MPI_Datatype, MPI_Status *);

/* Two ranks write `count` blocks each; rank 0 must make these reads and writes. */
static void check_calls(const char *hints, writer *write, int block, int period, int count,
                        size_t reads, size_t writes)
{
    test_context("%d blocks of %d every %d, %s", count, block, period, hints);
    MPI_File file = new_file(hints);
    MPI_File_set_size(file, (MPI_Offset)count * period + 2L * block);
    view_every(file, (MPI_Offset)world_rank * block, block, period);
    spy.calls[0] = spy.calls[1] = 0;
    write(file, data, count * block, MPI_BYTE, MPI_STATUS_IGNORE);
    if (world_rank == 0) {
        CHECK_EQUAL(spy.calls[0], reads);
        CHECK_EQUAL(spy.calls[1], writes);
    }
    MPI_File_close(&file);
}

static void holes_are_rewritten_only_on_request(void)
{
    check_calls("", MPI_File_write_all, 8, 16, 20, 0, 1);
    check_calls("", MPI_File_write_all, 8, 24, 20, 0, 20);
    check_calls("romio_ds_write=enable", MPI_File_write_all, 8, 24, 20, 1, 1);
    check_calls("romio_ds_write=enable", MPI_File_write_all, 8, 400000, 3, 0, 3);
    check_calls("romio_lustre_ds_in_coll=enable", MPI_File_write_all, 8, 400000, 3, 1, 1);
    check_calls("romio_ds_write=enable romio_lustre_ds_in_coll=disable", MPI_File_write_all, 8, 24,
                20, 0, 20);
    check_calls("romio_cb_write=disable", MPI_File_write_all, 8, 16, 20, 0, 20);
    check_calls("", MPI_File_write, 8, 24, 20, 0, 20);
    check_calls("romio_ds_write=enable", MPI_File_write, 8, 24, 50, 1, 1);
    check_calls("romio_ds_write=enable ind_wr_buffer_size=240", MPI_File_write, 8, 24, 50, 5, 5);
    check_calls("romio_ds_write=disable", MPI_File_write, 8, 24, 50, 0, 50);
}

static void without_locks_no_hole_is_rewritten(void)
{
    refuses_locks = world_rank == 1;
    check_calls("romio_ds_write=enable", MPI_File_write, 8, 24, 20, 0, 20);
    check_calls("romio_lustre_ds_in_coll=enable", MPI_File_write_all, 8, 24, 20, 0, 20);
    MPI_File file = new_file("");
    CHECK_CLASS(MPI_File_set_atomicity(file, true), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);
}

static void large_accesses_that_lie_apart_skip_the_exchange(void)
{
    MPI_File file = new_file("striping_unit=1024 cb_nodes=1");
    for (int bytes = 100; bytes < BYTES; bytes *= 50) {
        spy.calls[1] = 0;
        MPI_File_write_at_all(file, (MPI_Offset)(1 - world_rank) * bytes, data, bytes, MPI_BYTE,
                              MPI_STATUS_IGNORE);
        CHECK_EQUAL(spy.calls[1], bytes > 1024 || world_rank == 0);
    }
    MPI_File_close(&file);
}

/* Both write bytes 0 and 3, so their sizes add up to the range although it has a hole. */
static void ranks_that_overlap_do_not_hide_a_hole(void)
{
    MPI_File file = new_file("");
    MPI_File_write_all(file, "....", 4, MPI_BYTE, MPI_STATUS_IGNORE);
    view_every(file, 0, 1, 3);
    MPI_File_write_all(file, "ab", 2, MPI_BYTE, MPI_STATUS_IGNORE);
    check_file("a..b", 4);
    MPI_File_close(&file);
}

enum { STRIPE = 1024 };

/* The aggregator has two windows, so the next stripe goes where the last one was. */
static void await_next_stripe(size_t offset, const char *window, size_t bytes)
{
    static const volatile char *other;
    CHECK_EQUAL(bytes, STRIPE);
    const size_t next = offset / STRIPE + 1;
    const double deadline = MPI_Wtime() + 30;
    while (other && next < 2 * BYTES / STRIPE && other[STRIPE - 1] != (char)next) {
        CHECK(MPI_Wtime() < deadline, "stripe %zu has not come", next);
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
    }
    other = window;
}

static void the_next_round_arrives_in_place_during_a_write(void)
{
    MPI_File file = new_file("striping_unit=1024 cb_nodes=1");
    view_round_robin(file, 16);
    for (int i = 0; i < BYTES; i++)
        data[i] = (char)(2 * i / STRIPE);
    spy.on_write = await_next_stripe;
    MPI_File_write_all(file, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK_EQUAL(spy.calls[1], world_rank ? 0 : 2 * BYTES / STRIPE);
    MPI_File_close(&file);
}

static void invite_a_rival(void)
{
    spy.after_read = NULL;
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    usleep(100000);
}

static void a_write_into_a_hole_waits_for_the_rank_that_is_sieving(void)
{
    MPI_File file = new_file("romio_ds_write=enable");
    MPI_File_set_size(file, 3);
    view_every(file, world_rank, 1, 2 - world_rank);
    if (world_rank == 0)
        spy.after_read = invite_a_rival;
    else
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_File_write(file, world_rank ? "b" : "ac", 2 - world_rank, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    check_file("abc", 3);
    MPI_File_close(&file);
}

static void pause_after_one_block(size_t offset, const char *block, size_t bytes)
{
    (void)offset, (void)block, (void)bytes;
    spy.on_write = NULL;
    invite_a_rival();
}

static void an_atomic_write_is_never_seen_half_done(void)
{
    MPI_File file = new_file("romio_ds_write=disable");
    view_every(file, 0, 1, 2);
    MPI_File_set_atomicity(file, true);
    int atomic;
    MPI_File_get_atomicity(file, &atomic);
    CHECK(atomic, "the mode was not kept");
    MPI_File_write_at_all(file, 0, "old", 3, MPI_BYTE, MPI_STATUS_IGNORE);
    if (world_rank == 0) {
        spy.on_write = pause_after_one_block;
        MPI_File_write_at(file, 0, "new", 3, MPI_BYTE, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, data, 3, MPI_BYTE, MPI_STATUS_IGNORE);
        check_bytes(data, "new", 3);
    }
    MPI_File_close(&file);
}

static void dawdle(void)
{
    usleep(200000);
}

static void no_rank_returns_before_the_data_is_written(void)
{
    MPI_File file = new_file("cb_nodes=1");
    view_round_robin(file, 1);
    spy.before_write = dawdle;
    MPI_File_write_all(file, world_rank ? "bd" : "ac", 2, MPI_BYTE, MPI_STATUS_IGNORE);
    check_file("abcd", 4);
    MPI_File_close(&file);
}

/* ---- Errors ---- */

static void an_error_on_one_rank_is_returned_on_all(void)
{
    static const struct {
        int number, error_class;
    } faults[] = {{ENOSPC, MPI_ERR_NO_SPACE},
                  {EACCES, MPI_ERR_ACCESS},
                  {EDQUOT, MPI_ERR_QUOTA},
                  {EIO, MPI_ERR_IO}};
    for (int i = 0; i < 4; i++) {
        MPI_File file = new_file(i < 3 ? "striping_unit=512" : "romio_cb_write=disable");
        view_round_robin(file, 16);
        spy.failure = world_rank == i % world_size ? faults[i].number : 0;
        CHECK_CLASS(MPI_File_write_all(file, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE),
                    faults[i].error_class);
        MPI_Request request;
        MPI_File_iwrite_at_all(file, 0, data, BYTES, MPI_BYTE, &request);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), faults[i].error_class);
        CHECK_CLASS(MPI_File_read_at_all(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE),
                    faults[i].error_class);
        spy.failure = 0;
        CHECK_CLASS(MPI_File_read_all(file, data, world_rank - 1, MPI_BYTE, MPI_STATUS_IGNORE),
                    MPI_ERR_COUNT);
        CHECK_CLASS(MPI_File_write_ordered(file, data, world_rank - 1, MPI_BYTE, MPI_STATUS_IGNORE),
                    MPI_ERR_COUNT);
        CHECK_CLASS(MPI_File_iread_at_all(file, world_rank - 1, data, 1, MPI_BYTE, &request),
                    world_rank ? MPI_SUCCESS : MPI_ERR_ARG);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), world_rank ? MPI_ERR_ARG : MPI_SUCCESS);
        MPI_File_write_at_all(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
    }
}

static void reading_while_others_write_is_an_error(void)
{
    MPI_File file = new_file("");
    CHECK_CLASS(world_rank ? MPI_File_read_all(file, data, 1, MPI_BYTE, MPI_STATUS_IGNORE)
                           : MPI_File_write_all(file, data, 1, MPI_BYTE, MPI_STATUS_IGNORE),
                MPI_ERR_NOT_SAME);
    MPI_File_close(&file);
}

const struct test_case test_cases[] = {
    TEST(stripes_come_from_the_file_system, 4),
    TEST(the_last_component_of_a_composite_layout_counts, 3),
    TEST(holes_are_rewritten_only_on_request, 2),
    TEST(without_locks_no_hole_is_rewritten, 2),
    TEST(large_accesses_that_lie_apart_skip_the_exchange, 2),
    TEST(ranks_that_overlap_do_not_hide_a_hole, 2),
    TEST(the_next_round_arrives_in_place_during_a_write, 2),
    TEST(a_write_into_a_hole_waits_for_the_rank_that_is_sieving, 2),
    TEST(an_atomic_write_is_never_seen_half_done, 2),
    TEST(no_rank_returns_before_the_data_is_written, 2),
    TEST(an_error_on_one_rank_is_returned_on_all, 3),
    TEST(reading_while_others_write_is_an_error, 2),
    {0},
};
