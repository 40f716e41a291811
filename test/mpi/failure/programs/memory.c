/* Rank 0 runs out of memory. */
#include "test/mpi/failure/programs/survive.h"
#include "test/support/message.h"
#include "test/support/starve.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { LONG_BYTES = 16 * MIB, EAGER_BYTES = 8 * KIB, LONG = 1 };

static void limit_address_space(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = bytes;
    CHECK_EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
}

static rlim_t mapped_bytes(void)
{
    char line[100];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file), "cannot read the size of this process");
    fclose(file);
    return strtoull(line, NULL, 10) * (rlim_t)getpagesize();
}

static void senders_are_slowed_when_memory_is_short(void)
{
    enum { ROOM = 16 * MIB, SENDS = 3 * ROOM / EAGER_BYTES };
    static MPI_Request sends[SENDS];
    struct message message = message_stamped(EAGER_BYTES, CONTIGUOUS, 1);
    MPI_Barrier(WORLD);
    if (world_rank == 0)
        limit_address_space(mapped_bytes() + ROOM);
    MPI_Barrier(WORLD);
    for (int i = 0; world_rank == 1 && i < SENDS; i++)
        sends[i] = start_send(&message, STANDARD, NONBLOCKING, 0, i);
    MPI_Barrier(WORLD);
    for (int i = 0; world_rank == 0 && i < SENDS; i++) {
        MPI_Status status;
        message_stamp(&message, 2);
        MPI_Recv(BUFFER(message), 1, MPI_ANY_TAG, WORLD, &status);
        check_status(&status, 1, i, EAGER_BYTES);
        message_check(&message, 1, EAGER_BYTES);
    }
    if (world_rank == 1)
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    MPI_Finalize();
    survive();
}

static void a_receive_buffer_is_not_written_once_given_back(void)
{
    struct message message = message_stamped(LONG_BYTES, BLOCKS_OF_32K, world_rank);
    MPI_Request request =
        world_rank == 1 ? start_send(&message, STANDARD, NONBLOCKING, 0, LONG) : MPI_REQUEST_NULL;
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        request = start_receive(&message, NONBLOCKING, 1, LONG);
        if (give_up_during(&request, peer) == MPI_SUCCESS)
            message_check(&message, 1, LONG_BYTES);
        message_stamp(&message, 2);
        give_turn(peer);
        await_turn();
        message_check(&message, 2, LONG_BYTES);
    } else {
        send_the_last_straw(peer);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        learn_of_it();
        give_turn(peer);
    }
    survive();
}

static void a_send_buffer_is_not_read_once_given_back(void)
{
    struct message message = message_blank(LONG_BYTES, CONTIGUOUS);
    memset(message.data, world_rank ? 0 : 'A', LONG_BYTES);
    MPI_Request request =
        world_rank == 0 ? start_send(&message, STANDARD, NONBLOCKING, 1, LONG) : MPI_REQUEST_NULL;
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        CHECK(give_up_during(&request, peer), "a long send ended without its receive");
        memset(message.data, 'B', LONG_BYTES);
        give_turn(peer);
    } else {
        send_the_last_straw(peer);
        CHECK_CLASS(MPI_Recv(BUFFER(message), 0, LONG, WORLD, MPI_STATUS_IGNORE),
                    MPI_ERR_PROC_ABORTED);
        CHECK(!memchr(message.data, 'B', LONG_BYTES), "it read what was written afterwards");
    }
    survive();
}

/* A connection allocates its buffers at first use, and they are its largest allocations. */
static void lack_buffers(bool sends)
{
    if (world_rank == 0)
        largest_allocation = 48 * KIB;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    const int peer = 1 - world_rank;
    const int code = sends == (world_rank == 0)
                         ? MPI_Ssend(NULL, 0, MPI_BYTE, peer, 0, WORLD)
                         : MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    int class;
    MPI_Error_class(code, &class);
    CHECK_EQUAL(class, world_rank == 0 ? MPI_ERR_NO_MEM : MPI_ERR_PROC_ABORTED);
    survive();
}

static void a_send_fails_without_buffers(void)
{
    lack_buffers(true);
}

static void a_receive_fails_without_buffers(void)
{
    lack_buffers(false);
}

const struct test_case test_cases[] = {
    TEST(a_send_fails_without_buffers, 2),
    TEST(a_receive_fails_without_buffers, 2),
    TEST(senders_are_slowed_when_memory_is_short, 2),
    TEST(a_receive_buffer_is_not_written_once_given_back, 2),
    TEST(a_send_buffer_is_not_read_once_given_back, 2),
    {0},
};
