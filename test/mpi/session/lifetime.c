/* Sessions beside each other and beside MPI_Init, and what their ends complete. */
#include "test/mpi/dpm/jobs.h"
#include "test/mpi/session/opened.h"
#include "test/support/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONG = 4 << 20, A_WHILE = 100000 };

static void check_world(int initialized, int finalized)
{
    int flag;
    MPI_Initialized(&flag);
    CHECK_EQUAL(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQUAL(flag, finalized);
}

static void use_and_close(struct opened *opened)
{
    CHECK_EQUAL(sum_over(opened->comm, opened->rank), opened->size * (opened->size - 1) / 2);
    close_session(opened);
}

static void a_session_can_follow_the_last_one_with_the_ranks_out_of_step(void)
{
    for (int round = 0; round < 100; round++) {
        struct opened opened = open_session("same tag");
        check_world(0, 0);
        use_and_close(&opened);
        usleep(round < opened.size && round == opened.rank ? A_WHILE : 0);
    }
}

static void a_session_outlives_mpi_finalize_and_another_follows(void)
{
    struct opened first = open_session("first");
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    int in[2] = {0};
    MPI_Request receive;
    MPI_Irecv(in, 1, pair, MPI_ANY_SOURCE, 0, first.comm, &receive);
    MPI_Init(NULL, NULL);
    check_world(1, 0);
    CHECK_EQUAL(sum_over(MPI_COMM_WORLD, 1), first.size);
    MPI_Finalize();
    check_world(1, 1);
    MPI_Send((int[]){7, 8}, 1, pair, (first.rank + 1) % first.size, 0, first.comm);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    CHECK_EQUAL(in[1], 8);
    MPI_Type_free(&pair);
    use_and_close(&first);
    struct opened second = open_session("second");
    use_and_close(&second);
}

static void the_world_model_outlives_a_session(void)
{
    struct opened opened = open_session("inside");
    use_and_close(&opened);
    CHECK_EQUAL(sum_over(MPI_COMM_WORLD, 1), world_size);
}

static void mpi_init_can_follow_the_last_session(void)
{
    struct opened opened = open_session("before");
    use_and_close(&opened);
    MPI_Init(NULL, NULL);
    CHECK_EQUAL(sum_over(MPI_COMM_WORLD, 1), opened.size);
}

static void one_ranks_session_keeps_every_rank_ready_for_more(void)
{
    MPI_Session early = world_rank == 1 ? session_with("", NULL) : MPI_SESSION_NULL;
    MPI_Finalize();
    if (world_rank != 0) {
        MPI_Session own = session_with("", NULL);
        MPI_Group all, others;
        MPI_Comm comm;
        MPI_Group_from_session_pset(own, "mpi://WORLD", &all);
        MPI_Group_excl(all, 1, &(int){0}, &others);
        MPI_Comm_create_from_group(others, "others", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        CHECK_EQUAL(sum_over(comm, 1), world_size - 1);
        MPI_Group_free(&all);
        MPI_Group_free(&others);
        use_and_close(&(struct opened){own, comm, world_rank - 1, world_size - 1});
    }
    if (world_rank == 1)
        MPI_Session_finalize(&early);
}

/* The standard's example: one rank has in one session what the others have in two. */
static void ranks_may_divide_their_communicators_among_different_numbers_of_sessions(void)
{
    struct opened first = open_session("first");
    MPI_Session second = first.rank == 0 ? first.session : session_with("", NULL);
    MPI_Comm other = comm_of_pset(second, "mpi://WORLD", "second");
    CHECK_EQUAL(sum_over(first.comm, 1) + sum_over(other, 1), 2 * first.size);
    MPI_Comm_free(&other);
    if (first.rank == 1)
        MPI_Session_finalize(&second);
    close_session(&first);
    if (first.rank == 2)
        MPI_Session_finalize(&second);
}

/* ---- What an end completes. The sender overwrites its memory right after it ---- */

enum way { FREED_REQUEST, BUFFERED };

static void send_and_forget(enum way way, char *memory, MPI_Comm comm)
{
    MPI_Request send;
    memset(memory, 'x', LONG);
    if (way == BUFFERED) {
        MPI_Buffer_attach(memory + LONG, LONG + MPI_BSEND_OVERHEAD);
        MPI_Bsend(memory, LONG, MPI_CHAR, 1, 0, comm);
    } else {
        MPI_Isend(memory, LONG, MPI_CHAR, 1, 0, comm, &send);
        MPI_Request_free(&send);
    }
} // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the request was freed

static void check_delivery(enum way way, bool by_world)
{
    struct opened opened = open_session("delivery");
    char *memory = test_alloc(3 * (size_t)LONG);
    if (by_world)
        MPI_Init(NULL, NULL);
    MPI_Comm comm = by_world ? MPI_COMM_WORLD : opened.comm;
    if (opened.rank == 0) {
        send_and_forget(way, memory, comm);
    } else {
        usleep(A_WHILE);
        MPI_Recv(memory, LONG, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(strspn(memory, "x"), LONG);
    }
    if (by_world)
        MPI_Finalize();
    else
        close_session(&opened);
    explicit_bzero(memory, 3 * (size_t)LONG);
    if (by_world)
        close_session(&opened);
    free(memory);
}

static void finalizing_a_session_delivers_a_send_whose_request_was_freed(void)
{
    check_delivery(FREED_REQUEST, false);
}

static void finalizing_a_session_delivers_its_buffered_sends(void)
{
    check_delivery(BUFFERED, false);
}

static void mpi_finalize_beside_a_session_delivers_buffered_sends(void)
{
    check_delivery(BUFFERED, true);
}

static void finalizing_a_session_fills_a_receive_whose_request_was_freed(void)
{
    struct opened opened = open_session("receive");
    int value = 0;
    MPI_Request receive;
    if (opened.rank == 0) {
        usleep(A_WHILE);
        MPI_Send(&(int){5}, 1, MPI_INT, 1, 0, opened.comm);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, opened.comm, &receive);
        MPI_Request_free(&receive);
    }
    close_session(&opened);
    CHECK_EQUAL(value, 5 * opened.rank);
}

static void a_session_does_not_wait_for_the_sends_of_another(void)
{
    struct opened first = open_session("first"), second = open_session("second");
    char *memory = test_alloc(LONG + 1);
    if (first.rank == 0)
        send_and_forget(FREED_REQUEST, memory, second.comm);
    close_session(&first);
    MPI_Barrier(second.comm);
    if (first.rank == 1) {
        MPI_Recv(memory, LONG, MPI_CHAR, 0, 0, second.comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(strspn(memory, "x"), LONG);
    }
    close_session(&second);
    free(memory);
}

static void mpi_finalize_withdraws_what_the_world_left_unmatched_but_not_a_sessions(void)
{
    struct opened opened = open_session("leftovers");
    char *memory = test_alloc(3 * (size_t)LONG);
    MPI_Request receive;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &receive);
    MPI_Request_free(&receive);
    if (opened.rank == 0) {
        send_and_forget(FREED_REQUEST, memory, opened.comm);
        send_and_forget(FREED_REQUEST, memory, MPI_COMM_WORLD);
        send_and_forget(BUFFERED, memory, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    if (opened.rank == 1) {
        MPI_Recv(memory, LONG, MPI_CHAR, 0, 0, opened.comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(strspn(memory, "x"), LONG);
    }
    close_session(&opened);
    free(memory);
}

/* ---- Threads ---- */

enum { THREADS = 4 };

static void *use_sessions(void *number)
{
    char tag[16];
    snprintf(tag, sizeof tag, "thread %d", *(const int *)number);
    for (int round = 0; round < 10; round++) {
        struct opened opened = open_session(tag);
        for (int i = 0; i < 20; i++) {
            int in = -1, next = (opened.rank + 1) % opened.size;
            MPI_Request requests[2];
            MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, i, opened.comm, &requests[0]);
            MPI_Isend(number, 1, MPI_INT, next, i, opened.comm, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            CHECK_EQUAL(in, *(const int *)number);
        }
        use_and_close(&opened);
    }
    return NULL;
}

static void run_threads(void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, use_sessions, &numbers[i]), 0);
    }
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void threads_open_the_first_sessions_at_once(void)
{
    run_threads(NULL);
}

static void use_world(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    CHECK_EQUAL(sum_over(MPI_COMM_WORLD, 1), 2);
    MPI_Finalize();
}

static void threads_use_sessions_across_mpi_init_and_mpi_finalize(void)
{
    MPI_Session session = session_with("", NULL);
    run_threads(use_world);
    MPI_Session_finalize(&session);
}

/* A long transfer keeps the progress thread at work while the level rises. */
static void a_later_session_may_ask_for_more_threads(void)
{
    struct opened single = open_at_level("single", "MPI_THREAD_SINGLE");
    char *memory = test_alloc(2 * (size_t)LONG);
    MPI_Request request;
    MPI_Isendrecv(memory, LONG, MPI_CHAR, 1 - single.rank, 0, memory + LONG, LONG, MPI_CHAR,
                  1 - single.rank, 0, single.comm, &request);
    usleep(1000);
    MPI_Session multiple = session_with("", NULL);
    run_threads(NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Session_finalize(&multiple);
    use_and_close(&single);
    free(memory);
}

static void a_child_opens_a_session_after_mpi_finalize(void)
{
    bool is_child;
    MPI_Session session;
    MPI_Init(NULL, NULL);
    MPI_Comm inter = family(__func__, 2, &is_child);
    MPI_Comm_disconnect(&inter);
    MPI_Finalize();
    CHECK_EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    MPI_Session_finalize(&session);
}

/* ---- The process's end ---- */

static void a_forked_child_that_exits_leaves_the_job_alone(void)
{
    struct opened opened = open_session("parent");
    use_and_close(&opened);
    if (opened.rank == 0) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            MPI_Session session;
            exit(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
        }
        waitpid(child, &status, 0);
        CHECK_EQUAL(status, 0);
    }
    opened = open_session("parent");
    use_and_close(&opened);
}

static struct opened last;

static void close_last(void)
{
    use_and_close(&last);
}

static void an_exit_handler_may_end_the_last_session(void)
{
    atexit(close_last);
    struct opened earlier = open_session("earlier");
    close_session(&earlier);
    last = open_session("last");
}

const struct test_case test_cases[] = {
    TEST_BARE(a_session_can_follow_the_last_one_with_the_ranks_out_of_step, 3),
    TEST_BARE(a_session_outlives_mpi_finalize_and_another_follows, 3),
    TEST(the_world_model_outlives_a_session, 2),
    TEST_BARE(mpi_init_can_follow_the_last_session, 2),
    TEST(one_ranks_session_keeps_every_rank_ready_for_more, 3),
    TEST_BARE(ranks_may_divide_their_communicators_among_different_numbers_of_sessions, 3),
    TEST_BARE(finalizing_a_session_delivers_a_send_whose_request_was_freed, 2),
    TEST_BARE(finalizing_a_session_delivers_its_buffered_sends, 2),
    TEST_BARE(mpi_finalize_beside_a_session_delivers_buffered_sends, 2),
    TEST_BARE(finalizing_a_session_fills_a_receive_whose_request_was_freed, 2),
    TEST_BARE(a_session_does_not_wait_for_the_sends_of_another, 2),
    TEST(mpi_finalize_withdraws_what_the_world_left_unmatched_but_not_a_sessions, 2),
    TEST_BARE_THREADED(threads_open_the_first_sessions_at_once, 2),
    TEST_BARE_THREADED(threads_use_sessions_across_mpi_init_and_mpi_finalize, 2),
    TEST_BARE_THREADED(a_later_session_may_ask_for_more_threads, 2),
    TEST_BARE(a_child_opens_a_session_after_mpi_finalize, 1),
    TEST_BARE(a_forked_child_that_exits_leaves_the_job_alone, 2),
    TEST_BARE(an_exit_handler_may_end_the_last_session, 2),
    {0},
};
