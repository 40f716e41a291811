/* Slow storage, or a slow data representation, holds up only the thread that uses it. */
#include "test/mpi/io/files.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { BYTES = 4096, EXCHANGES = 5 };

static MPI_File file;
static char data[BYTES];
static atomic_int ticks;  /* counts the main thread's progress */
static atomic_int delays; /* counts the calls of be_slow */
static atomic_bool written;
static _Thread_local enum { OTHER, MAIN, MAIN_WRITES, WRITER } role;
static bool writer_only, converts;

static void await(const atomic_int *counter, int value, const char *what)
{
    for (const double deadline = MPI_Wtime() + 30; *counter < value; usleep(200))
        CHECK(MPI_Wtime() < deadline, "%s", what);
}

/* Takes as long as the main thread needs to make some progress. */
static void be_slow(void)
{
    CHECK(writer_only ? role == WRITER : role != MAIN, "another thread's call works here");
    const int goal = ticks + EXCHANGES;
    delays++;
    await(&ticks, goal, "the main thread is held up");
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t pwritev(int descriptor, const struct iovec *segments,
                                                       int count, off_t offset)
{
    if (role != MAIN_WRITES && !converts)
        be_slow();
    return syscall(SYS_pwritev, descriptor, segments, count, offset, 0L);
}

static int convert_slowly(void *memory, MPI_Datatype type, int count, void *packed,
                          MPI_Offset position, void *state)
{
    (void)memory, (void)type, (void)position, (void)state;
    be_slow();
    memset(packed, 0, 2 * (size_t)count);
    return MPI_SUCCESS;
}

static int two_bytes_each(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)type, (void)state;
    *extent = 2;
    return MPI_SUCCESS;
}

static void *write_collectively(void *unused)
{
    role = WRITER;
    for (int round = 0; round < 3; round++) {
        /* One rank is late, so that the other's main thread finds the messages. */
        if (round % 2 == world_rank)
            await(&ticks, ticks + EXCHANGES, "the main thread is held up");
        MPI_Request request;
        if (writer_only) {
            MPI_File_write_all(file, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        } else {
            MPI_File_iwrite_all(file, data, BYTES, MPI_BYTE, &request);
            await(&ticks, ticks + EXCHANGES, "the main thread is held up");
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    }
    written = true;
    return unused;
}

static void exchange_beside_a_writer(const char *hints)
{
    role = MAIN;
    written = false;
    delays = 0;
    file = new_file(hints);
    if (converts)
        MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "slow", MPI_INFO_NULL);
    else
        view_round_robin(file, BYTES / 2);
    pthread_t writer;
    pthread_create(&writer, NULL, write_collectively, NULL);
    for (int all_written = 0; !all_written; ticks++) {
        all_written = written;
        MPI_Allreduce(MPI_IN_PLACE, &all_written, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    pthread_join(writer, NULL);
    CHECK(delays, "nothing was slow");
    MPI_File_close(&file);
}

static void a_blocking_collective_writes_in_its_own_thread(void)
{
    writer_only = true;
    exchange_beside_a_writer("striping_unit=4096");
    exchange_beside_a_writer("romio_cb_write=disable");
}

static void a_nonblocking_collective_holds_up_no_other_thread(void)
{
    exchange_beside_a_writer("striping_unit=4096");
}

/* Each write takes two passes, so its second conversion follows a message. */
static void a_slow_conversion_holds_up_no_other_thread(void)
{
    converts = true;
    MPI_Register_datarep("slow", MPI_CONVERSION_FN_NULL, convert_slowly, two_bytes_each, NULL);
    exchange_beside_a_writer("cb_buffer_size=4096");
    writer_only = true;
    exchange_beside_a_writer("cb_buffer_size=4096");
}

static void *write_alone(void *unused)
{
    MPI_File_write_at(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    return unused;
}

static bool is_locked(off_t offset)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    int descriptor = open(path, O_RDWR);
    CHECK_EQUAL(fcntl(descriptor, F_OFD_GETLK, &lock), 0);
    close(descriptor);
    return lock.l_type != F_UNLCK;
}

static void threads_write_different_bytes_of_a_file_at_once(void)
{
    role = MAIN_WRITES;
    for (int atomic = 0; atomic < 2; atomic++) {
        file = new_file("");
        MPI_File_set_atomicity(file, atomic);
        pthread_t writer;
        pthread_create(&writer, NULL, write_alone, NULL);
        await(&delays, atomic + 1, "no write was seen");
        MPI_File_write_at(file, BYTES, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        CHECK_EQUAL(is_locked(0), atomic);
        CHECK_EQUAL(is_locked(BYTES), false);
        ticks += EXCHANGES;
        pthread_join(writer, NULL);
        MPI_File_close(&file);
    }
}

const struct test_case test_cases[] = {
    TEST_THREADED(a_blocking_collective_writes_in_its_own_thread, 2),
    TEST_THREADED(a_nonblocking_collective_holds_up_no_other_thread, 2),
    TEST_THREADED(a_slow_conversion_holds_up_no_other_thread, 2),
    TEST_THREADED(threads_write_different_bytes_of_a_file_at_once, 1),
    {0},
};
