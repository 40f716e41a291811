/* The progress thread when system calls are denied, and when the program forks or exits. */
#include "test/mpi/background/steps.h"
#include "test/support/deny.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void without_membarrier_there_is_still_progress(void)
{
    if (!deny_call(SYS_membarrier))
        test_skip("there are no seccomp filters here");
    start_with("TERN_MCA_mpi_background_progress", "true");
    receive_in_background();
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void without_a_thread_nothing_is_lost(void)
{
    if (!deny_call(SYS_clone3))
        test_skip("there are no seccomp filters here");
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        test_skip("threads are not made by clone3 here");
    receive_in_foreground();
}

static bool is_child;

/* AddressSanitizer's allocator is not safe across fork: if the progress thread held its lock, the
 * child's search for leaks would wait for ever. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void); // NOLINT
int __lsan_is_turned_off(void)                                         // NOLINT
{
    return is_child;
}

static void a_forked_child_can_exit_while_the_thread_works(void)
{
    struct message in = message_blank(LONG, BLOCKS_OF_13);
    struct message out = message_stamped(LONG, BLOCKS_OF_8, world_rank);
    for (int round = 0, status; round < 5; round++) {
        MPI_Request requests[] = {start_receive(&in, NONBLOCKING, 1 - world_rank, 1),
                                  start_send(&out, STANDARD, NONBLOCKING, 1 - world_rank, 1)};
        usleep(200);
        const pid_t child = fork();
        is_child = child == 0;
        if (is_child)
            exit(EXIT_SUCCESS);
        CHECK_EQUAL(waitpid(child, &status, 0), child);
        CHECK(WIFEXITED(status), "the child ended with %#x", status);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        message_check(&in, 1 - world_rank, LONG);
    }
    message_free(&in);
    message_free(&out);
}

/* Exit handlers and destructors may free the buffers of pending operations. This one ends MPI. */
static struct message late;
static MPI_Request late_request;
static pid_t late_peer;

static void check_and_finalize(void)
{
    give_turn(late_peer);
    await_turn();
    after_a_while();
    message_check(&late, 0, 0);
    finish(&late_request);
    message_check(&late, 1, late.bytes);
    MPI_Finalize();
}

static void (*late_handler)(void);

static void run_late_handler(void)
{
    if (world_rank == 0)
        late_handler();
}

/* Rank 0's handler is older than the thread, like the destructor of a global object. */
static void start_with_exit_handler(const char *transports, void (*handler)(void))
{
    late_handler = handler;
    atexit(run_late_handler);
    start_with("TERN_MCA_btl", transports);
    late_peer = begin_turns();
}

static void exit_with_a_receive_pending(size_t bytes)
{
    late = world_rank ? message_stamped(bytes, CONTIGUOUS, 1) : message_blank(bytes, CONTIGUOUS);
    if (world_rank == 0) {
        late_request = start_receive(&late, NONBLOCKING, 1, 1);
        after_a_while();
        exit(EXIT_SUCCESS);
    }
    await_turn();
    late_request = start_send(&late, STANDARD, NONBLOCKING, 0, 1);
    give_turn(late_peer);
    finish(&late_request);
}

static void buffers_are_left_alone_once_the_program_exits(void)
{
    start_with_exit_handler("self,sm", check_and_finalize);
    exit_with_a_receive_pending(LONG);
}

/* Like the destructor of a function's static object. The thread has started, but had no work. */
static void buffers_are_left_alone_for_a_handler_from_after_mpi_init(void)
{
    start_with("TERN_MCA_btl", "self,sm");
    reuse_cancel_slots();
    late_peer = begin_turns();
    if (world_rank == 0)
        atexit(check_and_finalize);
    exit_with_a_receive_pending(LONG);
}

static void a_network_too_leaves_buffers_alone_once_the_program_exits(void)
{
    start_with_exit_handler("self,tcp", check_and_finalize);
    exit_with_a_receive_pending(1000);
}

static void stay_away_and_finalize(void)
{
    give_turn(late_peer);
    await_turn();
    MPI_Finalize();
}

static void a_network_is_answered_after_exit_if_nothing_is_pending(void)
{
    MPI_Request request;
    MPI_Status status;
    start_with_exit_handler("self,tcp", stay_away_and_finalize);
    if (world_rank == 0)
        exit(EXIT_SUCCESS);
    await_turn();
    MPI_Issend(NULL, 0, MPI_BYTE, 0, 1, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    CHECK(was_cancelled(&status), "the send was not cancelled");
    give_turn(late_peer);
}

const struct test_case test_cases[] = {
    TEST_BARE(without_membarrier_there_is_still_progress, 2),
    TEST(without_a_thread_nothing_is_lost, 2),
    TEST(a_forked_child_can_exit_while_the_thread_works, 2),
    TEST_BARE(buffers_are_left_alone_once_the_program_exits, 2),
    TEST_BARE(buffers_are_left_alone_for_a_handler_from_after_mpi_init, 2),
    TEST_BARE(a_network_too_leaves_buffers_alone_once_the_program_exits, 2),
    TEST_BARE(a_network_is_answered_after_exit_if_nothing_is_pending, 2),
    {0},
};
