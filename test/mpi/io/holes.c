/* Strided writes with no hints: they leave the holes alone, and still make few system calls. */
#include "test/mpi/io/files.h"
#include "test/mpi/io/spy.h"

#include <linux/magic.h>
#include <sys/vfs.h>

/* Of every three bytes, rank 0 has the first, rank 1 the second, and neither the third. */
enum { BLOCKS = 20000, PERIOD = 3, BYTES = BLOCKS * PERIOD };

static char want[BYTES];
static bool refuses_copies;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
INTERPOSED ssize_t process_vm_readv(pid_t process, const struct iovec *to, unsigned long to_count,
                                    const struct iovec *from, unsigned long from_count,
                                    unsigned long flags)
{
    if (!refuses_copies)
        return syscall(SYS_process_vm_readv, process, to, to_count, from, from_count, flags);
    errno = EPERM;
    return -1;
}

static MPI_File strided_file(void)
{
    MPI_File file = new_file("cb_nodes=1");
    view_every(file, world_rank, 1, PERIOD);
    memset(want, 0, sizeof want);
    spy.calls[0] = spy.calls[1] = 0;
    return file;
}

static void write_blocks(MPI_File file, bool collective)
{
    static char data[BLOCKS];
    test_context("%s", collective ? "collective" : "independent");
    for (int i = 0; i < BLOCKS; i++) {
        data[i] = (char)(1 + (i + world_rank) % 100);
        for (int rank = 0; rank < world_size; rank++)
            want[i * PERIOD + rank] = (char)(1 + (i + rank) % 100);
    }
    MPI_Status status;
    (collective ? MPI_File_write_all : MPI_File_write)(file, data, BLOCKS, MPI_BYTE, &status);
    CHECK_EQUAL(count_of(&status, MPI_BYTE), BLOCKS);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void check_and_close(MPI_File file)
{
    if (world_rank == 0)
        check_file(want, BYTES - PERIOD + (size_t)world_size);
    MPI_File_close(&file);
}

/* As another program would, which takes no locks. */
static void write_into_a_hole(void)
{
    const size_t hole = spy.calls[1] * PERIOD - 1;
    if (hole >= BYTES - PERIOD)
        return;
    int descriptor = open(path, O_WRONLY);
    want[hole] = 'x';
    CHECK_EQUAL(pwrite(descriptor, "x", 1, (off_t)hole), 1);
    close(descriptor);
}

static void another_programs_bytes_in_the_holes_stay(void)
{
    spy.before_write = world_rank == 0 ? write_into_a_hole : NULL;
    for (int collective = 0; collective < 2; collective++) {
        MPI_File file = strided_file();
        write_blocks(file, collective);
        CHECK(world_rank || want[PERIOD - 1], "no write was seen");
        check_and_close(file);
    }
}

static void need_mappings(void)
{
    struct statfs system;
    CHECK_EQUAL(statfs(".", &system), 0);
    const uint32_t type = (uint32_t)system.f_type;
    if (type != EXT4_SUPER_MAGIC && type != XFS_SUPER_MAGIC && type != BTRFS_SUPER_MAGIC &&
        type != TMPFS_MAGIC && type != OVERLAYFS_SUPER_MAGIC)
        test_skip("files are not mapped on this file system");
    if (process_vm_readv(getpid(), &(struct iovec){want, 1}, 1, &(struct iovec){want + 1, 1}, 1,
                         0) != 1)
        test_skip("process_vm_readv is forbidden");
}

static void a_thousand_short_blocks_share_a_write(void)
{
    need_mappings();
    for (int collective = 0; collective < 2; collective++) {
        MPI_File file = strided_file();
        write_blocks(file, collective);
        CHECK_EQUAL(spy.calls[0], 0);
        CHECK(spy.calls[1] <= BLOCKS / 1000, "there were %zu writes", spy.calls[1]);
        check_and_close(file);
    }
}

static void blocks_go_one_by_one_where_the_kernel_will_not_copy(void)
{
    refuses_copies = true;
    for (int collective = 0; collective < 2; collective++) {
        MPI_File file = strided_file();
        write_blocks(file, collective);
        CHECK(world_rank || spy.calls[1] >= BLOCKS, "there were %zu writes", spy.calls[1]);
        check_and_close(file);
    }
}

static void truncate_once(size_t offset, const char *data, size_t bytes)
{
    (void)data;
    memset(want + offset, 0, bytes);
    spy.on_write = NULL;
    CHECK_EQUAL(truncate(path, 0), 0);
}

/* The first write is that which extends the file for the stores. */
static void a_file_that_shrinks_under_the_stores_raises_no_signal(void)
{
    need_mappings();
    MPI_File file = strided_file();
    spy.on_write = truncate_once;
    write_blocks(file, false);
    check_and_close(file);
}

const struct test_case test_cases[] = {
    TEST(another_programs_bytes_in_the_holes_stay, 2),
    TEST(a_thousand_short_blocks_share_a_write, 2),
    TEST(blocks_go_one_by_one_where_the_kernel_will_not_copy, 2),
    TEST(a_file_that_shrinks_under_the_stores_raises_no_signal, 1),
    {0},
};
