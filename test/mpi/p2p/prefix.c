/* A sender that has found its receives posted starts on a long message without waiting for the CTS.
 * These cases make that guess right and wrong in turn. */
#include "test/support/message.h"

#include <stdlib.h>

enum { ROUNDS = 150 };
enum timing { POSTED, UNEXPECTED, TRUNCATED, CANCELLED, TIMINGS };

static void send_one(const struct message *message, enum timing timing)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Barrier(WORLD);
    MPI_Isend(BUFFER(*message), 1, 0, WORLD, &request);
    if (timing == CANCELLED) {
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status), "a send without a receive was not cancelled");
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void receive_one(size_t bytes, enum shape shape, enum timing timing, int stamp)
{
    struct message message = message_blank(timing == TRUNCATED ? bytes / 8 : bytes, shape);
    MPI_Request request = MPI_REQUEST_NULL;
    if (timing == POSTED || timing == TRUNCATED)
        MPI_Irecv(BUFFER(message), 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Barrier(WORLD);
    if (timing == UNEXPECTED)
        MPI_Irecv(BUFFER(message), 0, 0, WORLD, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE),
                timing == TRUNCATED ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    message_check(&message, stamp, timing == CANCELLED ? 0 : message.bytes);
    message_free(&message);
}

static void a_wrong_guess_about_the_receive_changes_no_byte(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        const size_t bytes = 64 * KIB + 8 * (1 + test_random() % (round % 2 ? 300 : 20000));
        const enum timing timing = round % 3 ? POSTED : (enum timing)(test_random() % TIMINGS);
        const enum shape shape = test_random() % 4 ? CONTIGUOUS : BLOCKS_OF_13;
        test_context("round %d, %zu bytes, timing %d", round, bytes, (int)timing);
        if (world_rank == 1) {
            receive_one(bytes, shape, timing, round);
            continue;
        }
        struct message message = message_stamped(bytes, CONTIGUOUS, round);
        send_one(&message, timing);
        message_free(&message);
    }
    check_nothing_left();
}

const struct test_case test_cases[] = {TEST(a_wrong_guess_about_the_receive_changes_no_byte, 2),
                                       {0}};
