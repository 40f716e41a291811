/* Files that two hosts share through the stand-in of remote.h. test_hosts.py runs these cases, with
 * rank 2 alone on the second host. */
#include "test/mpi/io/programs/remote.h"

enum { RANKS = 3, BLOCK = 100, BLOCKS = 40, OWN = BLOCK * BLOCKS, BYTES = RANKS * OWN };

static const char *const all_hints[] = {
    "",
    "romio_ds_write=disable",
    "romio_ds_write=enable",
    "romio_ds_write=disable romio_cb_write=disable romio_cb_read=disable",
    "romio_lustre_ds_in_coll=enable striping_unit=1000 cb_nodes=3",
    "romio_ds_write=disable striping_unit=1000 cb_nodes=3",
};
enum { HINT_SETS = sizeof all_hints / sizeof *all_hints };

static void write_letter(MPI_File file, char letter, bool collective)
{
    char data[OWN];
    memset(data, letter + world_rank, OWN);
    (collective ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, data, OWN, MPI_BYTE,
                                                             MPI_STATUS_IGNORE);
}

static void read_letter(MPI_File file, char letter, bool collective)
{
    char got[OWN] = "", want[OWN];
    memset(want, letter + world_rank, OWN);
    (collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, got, OWN, MPI_BYTE,
                                                           MPI_STATUS_IGNORE);
    check_bytes(got, want, OWN);
}

/* Once every rank has closed the file, it holds their letters in blocks of this size. */
static void check_server(char letter, int block)
{
    char want[BYTES];
    for (int i = 0; i < BYTES; i++)
        want[i] = (char)(letter + i / block % RANKS);
    MPI_Barrier(MPI_COMM_WORLD);
    check_file(want, BYTES);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_File_delete(path, MPI_INFO_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void on_nfs_with_all_locks_and_hints(void (*trial)(const char *hints))
{
    begin_case();
    remote.type = NFS_SUPER_MAGIC;
    for (remote.reach = 0; remote.reach < LOCK_REACHES; remote.reach++)
        for (int i = 0; i < HINT_SETS; i++) {
            test_context("locks of reach %d, hints '%s'", remote.reach, all_hints[i]);
            trial(all_hints[i]);
        }
}

static void write_neighbouring_bytes(const char *hints)
{
    for (int way = 0; way < 6; way++) {
        const int block = way % 2 ? BLOCK : OWN;
        MPI_File file = open_on(way >= 4 ? MPI_COMM_SELF : MPI_COMM_WORLD,
                                MPI_MODE_CREATE | MPI_MODE_RDWR, hints);
        view_round_robin(file, block);
        write_letter(file, 'a', way >= 2);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_close(&file);
        check_server('a', block);
    }
}

static void hosts_that_write_one_page_of_nfs_keep_each_others_bytes(void)
{
    on_nfs_with_all_locks_and_hints(write_neighbouring_bytes);
}

/* The standard promises this without MPI_File_sync, whichever rank is the aggregator. */
static void read_own_bytes(const char *hints)
{
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_RDWR, hints);
    view_round_robin(file, BLOCK);
    for (int turn = 0; turn < 4; turn++) {
        write_letter(file, (char)('a' + turn), turn % 2 == 0);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Offset size;
        MPI_File_get_size(file, &size);
        CHECK_EQUAL(size, BYTES);
        read_letter(file, (char)('a' + turn), turn % 2);
    }
    MPI_File_close(&file);
    check_server('d', BLOCK);
}

static void a_rank_reads_back_what_it_wrote_on_nfs(void)
{
    on_nfs_with_all_locks_and_hints(read_own_bytes);
}

static void read_after_sync(const char *hints)
{
    const bool writes = world_rank == 0;
    MPI_File file =
        writes ? open_on(MPI_COMM_SELF, MPI_MODE_CREATE | MPI_MODE_WRONLY, hints) : MPI_FILE_NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    if (!writes)
        file = open_on(MPI_COMM_SELF, MPI_MODE_RDONLY, hints);
    for (int turn = 0; turn < 2; turn++) {
        if (writes)
            write_letter(file, (char)('h' + turn), false);
        MPI_File_sync(file);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_sync(file);
        if (!writes)
            read_letter(file, (char)('h' + turn - world_rank), false);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_File_close(&file);
}

static void sync_shows_another_hosts_bytes_on_nfs(void)
{
    on_nfs_with_all_locks_and_hints(read_after_sync);
}

/* Rank 0 has read the page before rank 2 writes to it. */
static void reserve_after_a_write(const char *hints)
{
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_RDWR, hints);
    view_round_robin(file, BLOCK);
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank == world_rank)
            write_letter(file, 'a', false);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_File_preallocate(file, BYTES);
    MPI_File_close(&file);
    check_server('a', BLOCK);
}

static void reserving_space_on_nfs_keeps_other_hosts_bytes(void)
{
    on_nfs_with_all_locks_and_hints(reserve_after_a_write);
}

static void look_in_vain(void)
{
    CHECK_EQUAL(open(path, O_RDONLY), -1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void a_name_that_nfs_remembers_as_absent_is_opened(void)
{
    begin_case();
    remote.type = NFS_SUPER_MAGIC;
    remote.coarse_times = true;
    look_in_vain();
    MPI_File file = open_on(MPI_COMM_WORLD, NEW_FILE | MPI_MODE_EXCL, "");
    MPI_File_close(&file);

    remote.coarse_times = false;
    look_in_vain();
    if (world_rank == 1)
        close(open(path, O_CREAT | O_WRONLY, 0600));
    file = open_on(MPI_COMM_WORLD, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, "");
    MPI_File_close(&file);
}

/* Each host has a /dev/shm of its own. */
static void a_directory_that_the_hosts_do_not_share_is_an_error(void)
{
    MPI_File file;
    begin_case();
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "/dev/shm/data", NEW_FILE, MPI_INFO_NULL, &file),
                MPI_ERR_NO_SUCH_FILE);
}

static void holes_are_filled_and_access_is_atomic_only_if_locks_reach_all_hosts(void)
{
    begin_case();
    for (int nfs = 0; nfs < 2; nfs++)
        for (remote.reach = 0; remote.reach < LOCK_REACHES; remote.reach++) {
            const bool global = remote.reach == LOCKS_GLOBAL;
            test_context("NFS %d, locks of reach %d", nfs, remote.reach);
            remote.type = nfs ? NFS_SUPER_MAGIC : BEEGFS_MAGIC;
            MPI_File file =
                open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_RDWR, "romio_ds_write=enable");
            CHECK_EQUAL(client.locks_held, 0);
            view_round_robin(file, BLOCK);
            remote.reads = 0;
            write_letter(file, 'a', false);
            CHECK_EQUAL(remote.reads > 0, global);
            check_hint(file, "romio_ds_write", global ? "enable" : "automatic");
            CHECK_CLASS(MPI_File_set_atomicity(file, true),
                        global ? MPI_SUCCESS : MPI_ERR_UNSUPPORTED_OPERATION);
            write_letter(file, 'b', true);
            MPI_File_close(&file);
            check_server('b', BLOCK);
        }
}

static void an_open_on_one_of_several_hosts_fills_no_holes(void)
{
    begin_case();
    remote.type = BEEGFS_MAGIC;
    remote.reach = LOCKS_LOCAL;
    MPI_File file =
        open_on(MPI_COMM_SELF, MPI_MODE_CREATE | MPI_MODE_RDWR, "romio_ds_write=enable");
    view_round_robin(file, BLOCK);
    remote.locks = 0;
    write_letter(file, 'a', false);
    CHECK_EQUAL(remote.reads, 0);
    CHECK(remote.locks > 0, "another open that fills holes could undo this write");
    MPI_File_set_atomicity(file, true);
    MPI_File_close(&file);
    check_server('a', BLOCK);
}

static void a_unique_open_may_fill_holes(void)
{
    begin_case();
    remote.type = BEEGFS_MAGIC;
    remote.reach = LOCKS_LOCAL;
    if (world_rank != 0)
        return;
    MPI_File file =
        open_on(MPI_COMM_SELF, NEW_FILE | MPI_MODE_UNIQUE_OPEN, "romio_ds_write=enable");
    view_round_robin(file, BLOCK);
    write_letter(file, 'a', false);
    CHECK(remote.reads > 0, "each block took a call");
    read_letter(file, 'a', false);
    MPI_File_close(&file);
}

static void a_coherent_file_system_gets_no_locks_and_one_sync_at_close(void)
{
    begin_case();
    remote.type = BEEGFS_MAGIC;
    MPI_File file = open_on(MPI_COMM_WORLD, MPI_MODE_CREATE | MPI_MODE_RDWR, "");
    view_round_robin(file, BLOCK);
    remote.locks = 0;
    write_letter(file, 'a', false);
    write_letter(file, 'b', true);
    MPI_File_close(&file);
    CHECK_EQUAL(remote.locks + remote.reads, 0);
    CHECK_EQUAL(remote.syncs, 1);

    file = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR, "");
    MPI_File_close(&file);
    CHECK_EQUAL(remote.syncs, 1);
    check_server('b', BLOCK);
}

static void the_prefix_nfs_makes_writes_lock(void)
{
    begin_case();
    remote.type = BEEGFS_MAGIC;
    char name[sizeof path + 4];
    (void)snprintf(name, sizeof name, "nfs:%s", path);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, name, NEW_FILE, MPI_INFO_NULL, &file);
    view_round_robin(file, BLOCK);
    remote.locks = 0;
    write_letter(file, 'a', false);
    CHECK_EQUAL(remote.locks, 1);
    MPI_File_close(&file);
    remote.reach = LOCKS_REFUSED;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, name, NEW_FILE, MPI_INFO_NULL, &file),
                MPI_ERR_UNSUPPORTED_OPERATION);
}

const struct test_case test_cases[] = {
    TEST(hosts_that_write_one_page_of_nfs_keep_each_others_bytes, RANKS),
    TEST(a_rank_reads_back_what_it_wrote_on_nfs, RANKS),
    TEST(sync_shows_another_hosts_bytes_on_nfs, RANKS),
    TEST(reserving_space_on_nfs_keeps_other_hosts_bytes, RANKS),
    TEST(a_name_that_nfs_remembers_as_absent_is_opened, RANKS),
    TEST(a_directory_that_the_hosts_do_not_share_is_an_error, RANKS),
    TEST(holes_are_filled_and_access_is_atomic_only_if_locks_reach_all_hosts, RANKS),
    TEST(an_open_on_one_of_several_hosts_fills_no_holes, RANKS),
    TEST(a_unique_open_may_fill_holes, RANKS),
    TEST(a_coherent_file_system_gets_no_locks_and_one_sync_at_close, RANKS),
    TEST(the_prefix_nfs_makes_writes_lock, RANKS),
    {0},
};
