/* Rank 0 runs out of memory. When it has none at all it gives rank 1 up, which lives on: that is
 * how a call comes to return a buffer that its peer still knows of. */
#include "test/engine/turns.h"
#include "test/failure/survive.h"
#include "test/p2p/message.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { LONG_BYTES = 16 * MIB, EAGER_BYTES = 8 * KIB, LONG = 1, EAGER = 2, NEVER = 3 };

static void limit_address_space(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = bytes;
    CHECK_EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
}

static atomic_bool has_no_memory;

/* This takes the C library's place. Under a real limit, what Tern frees would serve it again. */
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return has_no_memory ? NULL : memalign(_Alignof(max_align_t), size);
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

/* Rank 1's part: a message that rank 0 has no receive for, and then no more MPI for a while. */
static void send_the_last_straw(pid_t peer)
{
    static char data[EAGER_BYTES];
    MPI_Request request;
    MPI_Isend(data, EAGER_BYTES, MPI_BYTE, 0, EAGER, WORLD, &request);
    give_turn(peer);
    await_turn();
}

/* Rank 0's. The long message may or may not have got through by then. */
static int give_up_during(MPI_Request *request)
{
    MPI_Request never;
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, NEVER, WORLD, &never);
    await_turn();
    has_no_memory = true;
    const int code = CHECK_CLASS(MPI_Wait(&never, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    has_no_memory = false;
    check_text(code, "out of memory");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    return MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void a_receive_buffer_is_not_written_once_given_back(void)
{
    struct message message = message_stamped(LONG_BYTES, BLOCKS_OF_32K, world_rank);
    MPI_Request request =
        world_rank == 1 ? start_send(&message, STANDARD, NONBLOCKING, 0, LONG) : MPI_REQUEST_NULL;
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        request = start_receive(&message, NONBLOCKING, 1, LONG);
        give_turn(peer);
        if (give_up_during(&request) == MPI_SUCCESS)
            message_check(&message, 1, LONG_BYTES);
        message_stamp(&message, 2);
        give_turn(peer);
        await_turn();
        message_check(&message, 2, LONG_BYTES);
    } else {
        await_turn();
        send_the_last_straw(peer);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(MPI_Recv(NULL, 0, MPI_BYTE, 0, NEVER, WORLD, MPI_STATUS_IGNORE), "it has no sender");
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
        give_turn(peer);
        CHECK(give_up_during(&request), "a long send ended without its receive");
        memset(message.data, 'B', LONG_BYTES);
        give_turn(peer);
    } else {
        await_turn();
        send_the_last_straw(peer);
        CHECK_CLASS(MPI_Recv(BUFFER(message), 0, LONG, WORLD, MPI_STATUS_IGNORE),
                    MPI_ERR_PROC_ABORTED);
        CHECK(!memchr(message.data, 'B', LONG_BYTES), "it read what was written afterwards");
    }
    survive();
}

const struct test_case test_cases[] = {
    TEST(senders_are_slowed_when_memory_is_short, 2),
    TEST(a_receive_buffer_is_not_written_once_given_back, 2),
    TEST(a_send_buffer_is_not_read_once_given_back, 2),
    {0},
};
