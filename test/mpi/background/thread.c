/* The progress thread costs nothing when unused: when it exists, and how often it wakes. */
#include "test/mpi/background/steps.h"

#include <pthread.h>
#include <sys/syscall.h>

/* Whether it is in a ppoll whose third argument, the time limit, is null. */
static bool sleeps_without_timer(pid_t thread)
{
    char text[256] = "", *at = text;
    if (!read_thread_file(thread, "syscall", text, sizeof text))
        return false;
    unsigned long fields[4];
    for (size_t i = 0; i < 4; i++)
        fields[i] = strtoul(at, &at, 0);
    return fields[0] == SYS_ppoll && !fields[3];
}

/* Once the thread has started, and is dormant. It naps first if it finds the program in MPI. */
static long wake_ups_at_rest(void)
{
    for (int looks = 0;; looks++) {
        CHECK(looks < 20000, "the thread never went to sleep");
        const pid_t thread = progress_thread();
        if (thread && sleeps_without_timer(thread))
            return wake_ups();
        usleep(1000);
    }
}

static void use_short_messages_and_blocking_calls(void)
{
    struct message in = message_blank(1000, CONTIGUOUS), out = message_stamped(1000, CONTIGUOUS, 0);
    for (int i = 0; i < 100; i++) {
        MPI_Request requests[] = {start_receive(&in, NONBLOCKING, 1 - world_rank, 1),
                                  start_send(&out, i % BUFFERED, NONBLOCKING, 1 - world_rank, 1)};
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    (world_rank ? receive_stamped : send_stamped)(LONG, 0, 1 - world_rank, 1);
    MPI_Barrier(WORLD);
    message_free(&in);
    message_free(&out);
}

static void short_messages_and_blocking_calls_start_no_thread(void)
{
    use_short_messages_and_blocking_calls();
    CHECK_EQUAL(progress_thread(), 0);
}

/* So many sends follow the first that its cancel slot is reused, and its cancel has to ask. */
static void a_summons_ends_with_its_cancel(void)
{
    MPI_Request first;
    MPI_Status status;
    if (world_rank == 0)
        MPI_Isend(NULL, 0, MPI_BYTE, 1, 2, WORLD, &first);
    reuse_cancel_slots();
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        MPI_Cancel(&first);
        MPI_Wait(&first, &status);
        CHECK(was_cancelled(&status), "the send was not cancelled");
    }
    MPI_Barrier(WORLD);
    const long before = wake_ups_at_rest();
    use_short_messages_and_blocking_calls();
    CHECK_EQUAL(wake_ups_at_rest(), before);
}

/* Among so many ranks, a ring holds more messages than there are cancel slots. */
static void sends_to_a_rank_that_has_read_none_can_all_be_cancelled(void)
{
    enum { RANKS = 20, SENDS = 6000 };
    static MPI_Request sends[SENDS];
    int processes[RANKS];
    gather_processes(processes);
    if (world_rank == 1) {
        give_turn(processes[0]);
        await_turn();
    } else if (world_rank == 0) {
        await_turn();
        for (int i = 0; i < SENDS; i++)
            MPI_Isend(NULL, 0, MPI_BYTE, 1, 1, WORLD, &sends[i]);
        for (int i = 0; i < SENDS; i++) {
            MPI_Cancel(&sends[i]);
            const MPI_Status status = finish(&sends[i]);
            CHECK(was_cancelled(&status), "send %d was not cancelled", i);
        }
        give_turn(processes[1]);
    }
    MPI_Barrier(WORLD);
    check_nothing_left();
}

/* No thread would be started, so the sender has no answer to wait for. */
static void turned_off_it_holds_up_no_send_that_reuses_a_cancel_slot(void)
{
    enum { RANKS = 20, SENDS = 3000 };
    const int self = getpid();
    int processes[RANKS];
    CHECK(!turn_has_come((struct timespec){0}), "a turn was left over");
    start_with("TERN_MCA_mpi_background_progress", "false");
    MPI_Allgather(&self, 1, MPI_INT, processes, 1, MPI_INT, WORLD);
    if (world_rank == 1) {
        give_turn(processes[0]);
        await_turn();
        for (int i = 0; i < SENDS; i++)
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
    } else if (world_rank == 0) {
        await_turn();
        for (int i = 0, is_done; i < SENDS; i++) {
            MPI_Request send;
            MPI_Isend(NULL, 0, MPI_BYTE, 1, 1, WORLD, &send);
            MPI_Test(&send, &is_done, MPI_STATUS_IGNORE);
            CHECK(is_done, "send %d waits for its destination", i);
        }
        give_turn(processes[1]);
    }
    MPI_Finalize();
}

static void a_blocking_matched_receive_starts_no_thread(void)
{
    struct message message = message_stamped(LONG, BLOCKS_OF_8, world_rank);
    if (world_rank == 0) {
        MPI_Message matched;
        MPI_Mprobe(1, 1, WORLD, &matched, MPI_STATUS_IGNORE);
        MPI_Mrecv(message.data, message.count, message.type, &matched, MPI_STATUS_IGNORE);
    } else {
        start_send(&message, STANDARD, BLOCKING, 0, 1);
    }
    message_check(&message, 1, LONG);
    CHECK_EQUAL(progress_thread(), 0);
    message_free(&message);
}

static void a_nonblocking_matched_receive_goes_on(void)
{
    struct message message = message_stamped(LONG, BLOCKS_OF_8, world_rank);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        MPI_Message matched;
        MPI_Request request;
        give_turn(peer);
        MPI_Mprobe(1, 1, WORLD, &matched, MPI_STATUS_IGNORE);
        MPI_Imrecv(message.data, message.count, message.type, &matched, &request);
        await_turn();
        finish(&request);
    } else {
        await_turn();
        start_send(&message, SYNCHRONOUS, BLOCKING, 0, 1);
        give_turn(peer);
    }
    message_check(&message, 1, LONG);
    message_free(&message);
}

/* The stretch is longer than any timer of a waiter. */
static void *await_silence(void *peer)
{
    enum { STRETCH_MICROSECONDS = 300000, STRETCHES = 30 };
    for (long before = -1, stretches = 0, now; (now = wake_ups()) != before; before = now) {
        CHECK(stretches++ < STRETCHES, "the thread keeps waking: %ld times so far", now);
        usleep(STRETCH_MICROSECONDS);
    }
    if (peer)
        give_turn(*(const pid_t *)peer);
    return NULL;
}

enum idleness { WITH_NOTHING_PENDING, WITH_A_RECEIVE_POSTED, IN_A_WAIT };

static void check_idle(enum idleness idleness)
{
    receive_in_background();
    struct message message = message_stamped(LONG, CONTIGUOUS, world_rank);
    MPI_Request request = MPI_REQUEST_NULL;
    pid_t peer = begin_turns();
    if (world_rank == 1) {
        await_turn();
        request = start_send(&message, STANDARD, NONBLOCKING, 0, 1);
    } else if (idleness == WITH_NOTHING_PENDING) {
        await_silence(&peer);
        request = start_receive(&message, NONBLOCKING, 1, 1);
    } else {
        pthread_t watcher;
        request = start_receive(&message, NONBLOCKING, 1, 1);
        CHECK_EQUAL(pthread_create(&watcher, NULL, await_silence, &peer), 0);
        if (idleness == IN_A_WAIT)
            finish(&request);
        pthread_join(watcher, NULL);
    }
    finish(&request);
    message_check(&message, 1, LONG);
    message_free(&message);
    receive_in_background();
}

static void the_thread_sleeps_when_nothing_is_pending(void)
{
    check_idle(WITH_NOTHING_PENDING);
}

static void the_thread_sleeps_until_a_posted_receive_has_its_message(void)
{
    check_idle(WITH_A_RECEIVE_POSTED);
}

static void the_thread_sleeps_while_the_program_waits(void)
{
    check_idle(IN_A_WAIT);
}

static void the_thread_sleeps_until_a_network_has_input(void)
{
    start_with("TERN_MCA_btl", "self,tcp");
    check_idle(WITH_NOTHING_PENDING);
}

/* Its timers wake it about once in 2 ms. A slow run only makes the allowance larger. */
static void check_wake_ups(long since, double began, int events)
{
    const long count = wake_ups() - since, allowed = 100 + (long)(1000 * (MPI_Wtime() - began));
    CHECK(count <= allowed, "%d events woke it %ld times, not at most %ld", events, count, allowed);
}

static void short_messages_to_a_rank_that_is_away_seldom_wake_it(void)
{
    enum { MESSAGES = 1000 };
    receive_in_background();
    struct message message = message_blank(LONG, CONTIGUOUS);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        const long since = wake_ups();
        const double began = MPI_Wtime();
        MPI_Request request = start_receive(&message, NONBLOCKING, 1, 1);
        give_turn(peer);
        await_turn();
        check_wake_ups(since, began, MESSAGES);
        finish(&request);
        for (int i = 0; i < MESSAGES; i++)
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
    } else {
        await_turn();
        for (int i = 0; i < MESSAGES; i++) {
            MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
            usleep(50);
        }
        start_send(&message, SYNCHRONOUS, BLOCKING, 0, 1);
        give_turn(peer);
    }
    message_free(&message);
}

static void long_messages_that_are_waited_for_at_once_seldom_wake_it(void)
{
    enum { EXCHANGES = 2000, BYTES = 128 * KIB };
    receive_in_background();
    struct message in = message_blank(BYTES, CONTIGUOUS), out = message_blank(BYTES, CONTIGUOUS);
    const long since = world_rank ? 0 : wake_ups();
    const double began = MPI_Wtime();
    for (int i = 0; i < EXCHANGES; i++) {
        MPI_Request requests[] = {start_receive(&in, NONBLOCKING, 1 - world_rank, 1),
                                  start_send(&out, STANDARD, NONBLOCKING, 1 - world_rank, 1)};
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    if (world_rank == 0)
        check_wake_ups(since, began, EXCHANGES);
    message_free(&in);
    message_free(&out);
}

static void the_parameter_turns_it_off(void)
{
    start_with("TERN_MCA_mpi_background_progress", "false");
    receive_in_foreground();
}

const struct test_case test_cases[] = {
    TEST(short_messages_and_blocking_calls_start_no_thread, 2),
    TEST(a_summons_ends_with_its_cancel, 2),
    TEST(sends_to_a_rank_that_has_read_none_can_all_be_cancelled, 20),
    TEST_BARE(turned_off_it_holds_up_no_send_that_reuses_a_cancel_slot, 20),
    TEST(a_blocking_matched_receive_starts_no_thread, 2),
    TEST(a_nonblocking_matched_receive_goes_on, 2),
    TEST(the_thread_sleeps_when_nothing_is_pending, 2),
    TEST(the_thread_sleeps_until_a_posted_receive_has_its_message, 2),
    TEST_BACKGROUND(the_thread_sleeps_while_the_program_waits, 2),
    TEST_BARE(the_thread_sleeps_until_a_network_has_input, 2),
    TEST(short_messages_to_a_rank_that_is_away_seldom_wake_it, 2),
    TEST(long_messages_that_are_waited_for_at_once_seldom_wake_it, 2),
    TEST_BARE(the_parameter_turns_it_off, 2),
    {0},
};
