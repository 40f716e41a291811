/* Every call on a file returns on every survivor, whichever step a rank dies at. test_deaths.py
 * runs these cases. */
#include "test/mpi/io/files.h"
#include "test/support/death.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { BLOCK = 8, BLOCKS = 6, OWN = BLOCK * BLOCKS };

/* Two aggregators, with several rounds each. The other ranks are only clients. */
static const char shuffles[] = "striping_unit=40 cb_nodes=2";

static int rank, ranks;
static char own[OWN];

/* Without shared memory, ranks get the shared file pointer from rank 0, as on another host. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int memfd_create(const char *name, unsigned flags)
{
    return strncmp(name, "tern-file", 9) == 0 ? -1 : (int)syscall(SYS_memfd_create, name, flags);
}

/* ---- The calls under test ---- */

static void check_own_blocks(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        char got[BLOCK] = "";
        peek((off_t)(i * ranks + rank) * BLOCK, got, BLOCK);
        check_bytes(got, own, BLOCK);
    }
}

static void write_all(MPI_File *file)
{
    memset(own, own[0] + 1, OWN);
    if (CHECK_SURVIVED(MPI_File_write_at_all(*file, 0, own, OWN, MPI_BYTE, MPI_STATUS_IGNORE)))
        check_own_blocks();
}

static void read_all(MPI_File *file)
{
    char got[OWN] = "";
    if (CHECK_SURVIVED(MPI_File_read_all(*file, got, OWN, MPI_BYTE, MPI_STATUS_IGNORE)))
        check_bytes(got, own, OWN);
}

/* The second waits in the file's queue. */
static void write_and_read_without_blocking(MPI_File *file)
{
    char got[BLOCK] = "";
    MPI_Request requests[2];
    memset(own, own[0] + 1, OWN);
    CHECK_SURVIVED(MPI_File_iwrite_all(*file, own, BLOCK, MPI_BYTE, &requests[0]));
    CHECK_SURVIVED(MPI_File_iread_at_all(*file, 0, got, BLOCK, MPI_BYTE, &requests[1]));
    const bool written = CHECK_SURVIVED(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    if (CHECK_SURVIVED(MPI_Wait(&requests[1], MPI_STATUS_IGNORE)) && written)
        check_bytes(got, own, BLOCK);
}

static void read_in_two_calls(MPI_File *file)
{
    char got[BLOCK] = "";
    if (CHECK_SURVIVED(MPI_File_read_all_begin(*file, got, BLOCK, MPI_BYTE)) &&
        CHECK_SURVIVED(MPI_File_read_all_end(*file, got, MPI_STATUS_IGNORE)))
        check_bytes(got, own, BLOCK);
}

/* More than the smallest conversion buffer, so it takes two passes. */
static void write_converted(MPI_File *file)
{
    static int numbers[1025];
    CHECK_SURVIVED(
        MPI_File_write_at_all(*file, rank * 1025L, numbers, 1025, MPI_INT, MPI_STATUS_IGNORE));
}

static void write_ordered(MPI_File *file)
{
    CHECK_SURVIVED(MPI_File_write_ordered(*file, own, 1, MPI_BYTE, MPI_STATUS_IGNORE));
}

static void read_ordered_in_two_calls(MPI_File *file)
{
    char got;
    if (CHECK_SURVIVED(MPI_File_read_ordered_begin(*file, &got, 1, MPI_BYTE)))
        CHECK_SURVIVED(MPI_File_read_ordered_end(*file, &got, MPI_STATUS_IGNORE));
}

static void use_the_shared_pointer(MPI_File *file)
{
    CHECK_SURVIVED(MPI_File_write_shared(*file, own, 1, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_SURVIVED(MPI_File_get_position_shared(*file, &(MPI_Offset){0}));
    CHECK_SURVIVED(MPI_File_seek_shared(*file, 1, MPI_SEEK_CUR));
    CHECK_SURVIVED(MPI_File_set_view(*file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
}

static void change_properties(MPI_File *file)
{
    CHECK_SURVIVED(MPI_File_set_size(*file, 10));
    CHECK_SURVIVED(MPI_File_preallocate(*file, 20));
    CHECK_SURVIVED(MPI_File_set_info(*file, MPI_INFO_NULL));
    CHECK_SURVIVED(MPI_File_set_atomicity(*file, true));
    CHECK_SURVIVED(MPI_File_sync(*file));
}

static void close_file(MPI_File *file)
{
    CHECK_SURVIVED(MPI_File_close(file));
    CHECK_EQUAL(*file, MPI_FILE_NULL);
}

/* ---- Scenes ---- */

enum view { PLAIN, INTERLEAVED, CONVERTED };

static const struct scene {
    void (*call)(MPI_File *file); /* null: MPI_File_open */
    const char *hints;
    enum view view;
} scenes[] = {
    {NULL, "", PLAIN},
    {write_all, shuffles, INTERLEAVED},
    {read_all, shuffles, INTERLEAVED},
    {write_all, "romio_cb_write=disable", INTERLEAVED},
    {write_and_read_without_blocking, "cb_nodes=1", INTERLEAVED},
    {read_in_two_calls, "cb_nodes=1", INTERLEAVED},
    {write_converted, "cb_buffer_size=4096 striping_unit=1", CONVERTED},
    {write_ordered, "cb_nodes=1", PLAIN},
    {read_ordered_in_two_calls, "cb_nodes=1", PLAIN},
    {use_the_shared_pointer, "", PLAIN},
    {change_properties, "", PLAIN},
    {close_file, "", PLAIN},
};

static void set_up(MPI_File file, enum view view)
{
    if (view == CONVERTED)
        MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    if (view != INTERLEAVED)
        return;
    view_every(file, (MPI_Offset)rank * BLOCK, BLOCK, ranks * BLOCK);
    CHECK_EQUAL(MPI_File_write_at(file, 0, own, OWN, MPI_BYTE, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

/* The survivors may now differ in what they know, so what they call next has to return too. Half of
 * the trials go on with an access, and half with a call that only agrees on a result. */
static void go_on(MPI_File *file, bool accesses)
{
    if (*file == MPI_FILE_NULL)
        return;
    if (accesses)
        CHECK_SURVIVED(MPI_File_read_at_all(*file, 0, &(int){0}, 1, MPI_INT, MPI_STATUS_IGNORE));
    close_file(file);
}

static void play(MPI_Comm comm, int number)
{
    static int trials;
    const struct scene *scene = &scenes[number];
    int trial[2] = {getpid(), trials++};
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    MPI_Bcast(trial, 2, MPI_INT, death_victim() == 0, comm);
    (void)snprintf(path, sizeof path, "io-test-%d-%d", trial[0], trial[1]);
    memset(own, 'a' + 2 * rank, OWN);

    MPI_File file = MPI_FILE_NULL;
    if (scene->call) {
        /* After a death, rank 0 may delete the file while another still looks at it. */
        const int kept = scene->call == close_file ? 0 : MPI_MODE_DELETE_ON_CLOSE;
        file = open_on(comm, NEW_FILE & ~kept, scene->hints);
        CHECK(file != MPI_FILE_NULL, "cannot open %s", path);
        set_up(file, scene->view);
    }
    death_arm();
    if (scene->call)
        scene->call(&file);
    else if (!CHECK_SURVIVED(MPI_File_open(comm, path, NEW_FILE, MPI_INFO_NULL, &file)))
        CHECK_EQUAL(file, MPI_FILE_NULL);
    if (rank == death_victim())
        death_after(INT_MAX);
    go_on(&file, trial[1] % 2);
}

static void three_ranks(void)
{
    death_sweep(3, sizeof scenes / sizeof *scenes, play);
}

static void four_ranks(void)
{
    death_sweep(4, sizeof scenes / sizeof *scenes, play);
}

/* The survivors leave steps pending on the file, which MPI_Finalize must not wait for. */
static void finalize_after_a_death(void)
{
    rank = world_rank;
    ranks = world_size;
    choose_path();
    MPI_File file = open_on(MPI_COMM_WORLD, NEW_FILE, shuffles), left_open;
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &left_open);
    set_up(file, INTERLEAVED);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 1)
        death_after(4);
    CHECK_CLASS(MPI_File_write_all(file, own, OWN, MPI_BYTE, MPI_STATUS_IGNORE),
                MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_File_sync(left_open), MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_PROC_ABORTED);
    CHECK_SURVIVED(MPI_Finalize());
}

static void die(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

/* Rank 1 dies once it has voted to close. Rank 2 knows of that, and leaves the vote before rank 3
 * has come. So the vote succeeds in rank 0, which goes on to the one that follows the deletion. */
static void close_after_one_has_left_the_vote(void)
{
    choose_path();
    MPI_File file = open_on(MPI_COMM_WORLD, NEW_FILE, "");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (world_rank == 1) {
        signal(SIGALRM, die);
        ualarm(300000, 0);
    }
    if (world_rank == 2)
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPI_ERR_PROC_ABORTED);
    if (world_rank == 3)
        MPI_Recv(NULL, 0, MPI_BYTE, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_PROC_ABORTED);
    if (world_rank == 2) { /* its MPI_Finalize would let the others out */
        MPI_Send(NULL, 0, MPI_BYTE, 3, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (world_rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 2, 0, MPI_COMM_WORLD);
    CHECK_SURVIVED(MPI_Finalize());
}

const struct test_case test_cases[] = {
    TEST(three_ranks, 3),
    TEST(four_ranks, 4),
    TEST(finalize_after_a_death, 3),
    TEST(close_after_one_has_left_the_vote, 4),
    {0},
};
