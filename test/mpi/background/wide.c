/* On a wide host, too, a receiver does not wait for a sender that is outside MPI. */
#include "test/support/message.h"
#include "test/support/turns.h"

static void a_send_of_any_size_needs_no_second_call(void)
{
    enum { SENDS = 8 };
    static const size_t sizes[] = {8000, 24000, 48000, 70000};
    int processes[2] = {getpid(), getpid()};
    turn_has_come((struct timespec){0});
    for (int root = 0; root < 2; root++)
        MPI_Bcast(&processes[root], 1, MPI_INT, root, WORLD);
    for (int size = 0; size < LENGTH(sizes) && world_rank < 2; size++) {
        test_context("%zu bytes", sizes[size]);
        struct message out = message_stamped(sizes[size], CONTIGUOUS, size);
        MPI_Request sends[SENDS];
        for (int i = 0; i < SENDS && world_rank == 0; i++)
            sends[i] = start_send(&out, STANDARD, NONBLOCKING, 1, i);
        if (world_rank == 0)
            give_turn(processes[1]);
        await_turn();
        for (int i = 0; i < SENDS; i++)
            if (world_rank == 0)
                finish(&sends[i]);
            else
                receive_stamped(out.bytes, size, 0, i);
        if (world_rank == 1)
            give_turn(processes[0]);
        message_free(&out);
    }
}

const struct test_case test_cases[] = {TEST(a_send_of_any_size_needs_no_second_call, 64), {0}};
