/* The progress thread's conduct: when it exists and wakes, and what it leaves to the program. */
#include "test/support/deny.h"
#include "test/support/message.h"
#include "test/support/turns.h"

#include <fenv.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { LONG = MIB };

/* ---- What /proc says ---- */

/* `text` must be all zeros. */
static bool read_file(pid_t thread, const char *name, char *text, size_t room)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    const bool is_read = fread(text, 1, room - 1, file) > 0;
    fclose(file);
    return is_read;
}

/* The number after `label` in a thread's file; 0 for a label alone, and -1 without it. */
static long read_field(pid_t thread, const char *name, const char *label)
{
    char text[8192] = "";
    const char *found = read_file(thread, name, text, sizeof text) ? strstr(text, label) : NULL;
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

/* 0 if there is none. */
static pid_t progress_thread(void)
{
    glob_t threads;
    pid_t found = 0;
    CHECK_EQUAL(glob("/proc/self/task/*", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        const pid_t thread = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
        if (read_field(thread, "comm", "tern-progress") == 0)
            found = thread;
    }
    globfree(&threads);
    return found;
}

static long wake_ups(void)
{
    const long count = read_field(progress_thread(), "status", "\nvoluntary_ctxt_switches:");
    CHECK(count >= 0, "there is no progress thread");
    return count;
}

/* ---- Steps ---- */

static void start_with(const char *name, const char *value)
{
    setenv(name, value, 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &world_rank);
    MPI_Comm_size(WORLD, &world_size);
}

/* Rank 0 is away while it gets a long message. */
static void receive_in_background(void)
{
    struct message message = message_stamped(LONG, CONTIGUOUS, world_rank);
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        MPI_Request request = start_receive(&message, NONBLOCKING, 1, 1);
        give_turn(peer);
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

/* The same message, which has to wait for rank 0. */
static void receive_in_foreground(void)
{
    struct message message = message_stamped(LONG, CONTIGUOUS, world_rank);
    MPI_Request request;
    const pid_t peer = begin_turns();
    if (world_rank == 0) {
        request = start_receive(&message, NONBLOCKING, 1, 1);
        give_turn(peer);
        await_turn();
    } else {
        await_turn();
        request = start_send(&message, SYNCHRONOUS, NONBLOCKING, 0, 1);
        for (int looks = 0; looks < 10; looks++) {
            usleep(5000);
            check_pending(request);
        }
        give_turn(peer);
    }
    finish(&request);
    message_check(&message, 1, LONG);
    message_free(&message);
    CHECK_EQUAL(progress_thread(), 0);
}

/* ---- Free when unused ---- */

/* Whether it is in a ppoll whose third argument, the time limit, is null. */
static bool sleeps_without_timer(pid_t thread)
{
    char text[256] = "", *at = text;
    if (!read_file(thread, "syscall", text, sizeof text))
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
    usleep(20000); /* a thread names itself */
    CHECK_EQUAL(progress_thread(), 0);
}

static void reuse_cancel_slots(void)
{
    for (int i = 0; i < 10000; i++) {
        MPI_Request request;
        MPI_Isend(NULL, 0, MPI_BYTE, 1 - world_rank, 3, WORLD, &request);
        MPI_Recv(NULL, 0, MPI_BYTE, 1 - world_rank, 3, WORLD, MPI_STATUS_IGNORE);
        finish(&request);
    }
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
    usleep(20000);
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

/* ---- The program's functions and settings ---- */

static atomic_int calls_here, calls_elsewhere;

static void count_call(void)
{
    ++*(syscall(SYS_gettid) == getpid() ? &calls_here : &calls_elsewhere);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    count_call();
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

/* Rank 0 is away while the other's operand comes, and returns once `is_over` says so. */
static void reduce_while_away(bool (*is_over)(void))
{
    MPI_Op op;
    MPI_Request request;
    int sum = 1 + world_rank;
    MPI_Op_create(add, true, &op);
    const pid_t peer = begin_turns();
    if (world_rank == 1)
        await_turn();
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
    if (world_rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    give_turn(peer);
    if (world_rank == 0)
        await_turn();
    for (int looks = 0; world_rank == 0 && !is_over(); looks++) {
        CHECK(looks < 20000, "the function was never called");
        usleep(1000);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, 3);
    MPI_Op_free(&op);
}

static bool after_a_while(void)
{
    usleep(50000);
    return true;
}

static bool was_called_elsewhere(void)
{
    return calls_elsewhere > 0;
}

static void a_user_operation_waits_for_the_program(void)
{
    reduce_while_away(after_a_while);
    CHECK(calls_here > 0, "the function was never called");
    CHECK_EQUAL(calls_elsewhere, 0);
}

static void a_user_operation_waits_even_if_a_tool_has_threads(void)
{
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &(int){0});
    start_with("TERN_MCA_mpi_background_progress", "true");
    a_user_operation_waits_for_the_program();
    MPI_T_finalize();
}

static void a_user_operation_runs_in_the_background_if_the_thread_level_allows(void)
{
    reduce_while_away(was_called_elsewhere);
}

static void hear(MPI_T_event_instance event, MPI_T_event_registration registration,
                 MPI_T_cb_safety safety, void *data)
{
    (void)event, (void)registration, (void)safety, (void)data;
    count_call();
}

static void a_tool_hears_of_background_work_in_the_programs_thread(void)
{
    int index;
    MPI_T_event_registration registration;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    CHECK_EQUAL(MPI_T_event_get_index("pml_ob1_request_completed", &index), MPI_SUCCESS);
    MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_MPI_RESTRICTED, MPI_INFO_NULL,
                                  NULL, hear);
    receive_in_background();
    MPI_Barrier(WORLD);
    CHECK(calls_here > 0, "nothing was heard");
    CHECK_EQUAL(calls_elsewhere, 0);
    MPI_T_finalize();
}

static void a_reduction_rounds_as_the_program_did_when_it_started_it(void)
{
    receive_in_background(); /* the thread begins with the default mode */
    double sum = world_rank ? 0x1p-60 : 1;
    MPI_Request request;
    const pid_t peer = begin_turns();
    if (world_rank == 1)
        await_turn();
    fesetround(FE_UPWARD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    fesetround(FE_TONEAREST);
    give_turn(peer);
    if (world_rank == 0) {
        await_turn();
        after_a_while();
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum > 1, "the sum was rounded down");
    CHECK_EQUAL(fegetround(), FE_TONEAREST);
}

static void the_thread_runs_where_the_rank_could_when_mpi_started(void)
{
    cpu_set_t ranks, one, threads;
    sched_getaffinity(0, sizeof ranks, &ranks);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    receive_in_background();
    if (world_rank == 1)
        return;
    CHECK_EQUAL(sched_getaffinity(progress_thread(), sizeof threads, &threads), 0);
    CHECK(CPU_EQUAL(&threads, &ranks), "it has %d of %d", CPU_COUNT(&threads), CPU_COUNT(&ranks));
}

/* ---- Hard times ---- */

static void without_membarrier_there_is_still_progress(void)
{
    if (!deny_call(SYS_membarrier))
        test_skip("there are no seccomp filters here");
    start_with("TERN_MCA_mpi_background_progress", "true");
    receive_in_background();
}

static void without_a_thread_nothing_is_lost(void)
{
    if (!deny_call(SYS_clone3))
        test_skip("there are no seccomp filters here");
    pthread_t thread;
    if (pthread_create(&thread, NULL, await_silence, NULL) == 0)
        test_skip("threads are not made by clone3 here");
    receive_in_foreground();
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
        if (child == 0)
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
    TEST_BACKGROUND(a_user_operation_waits_for_the_program, 2),
    TEST_BARE(a_user_operation_waits_even_if_a_tool_has_threads, 2),
    TEST_THREADED(a_user_operation_runs_in_the_background_if_the_thread_level_allows, 2),
    TEST_BACKGROUND(a_tool_hears_of_background_work_in_the_programs_thread, 2),
    TEST_BACKGROUND(a_reduction_rounds_as_the_program_did_when_it_started_it, 2),
    TEST(the_thread_runs_where_the_rank_could_when_mpi_started, 2),
    TEST_BARE(without_membarrier_there_is_still_progress, 2),
    TEST(without_a_thread_nothing_is_lost, 2),
    TEST(a_forked_child_can_exit_while_the_thread_works, 2),
    TEST_BARE(buffers_are_left_alone_once_the_program_exits, 2),
    TEST_BARE(buffers_are_left_alone_for_a_handler_from_after_mpi_init, 2),
    TEST_BARE(a_network_too_leaves_buffers_alone_once_the_program_exits, 2),
    TEST_BARE(a_network_is_answered_after_exit_if_nothing_is_pending, 2),
    {0},
};
