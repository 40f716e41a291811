/* What the summary, the trace and the list of leaks have to show. test_reports.py runs these. */
#include "test/mpi/osc/programs/flavor.h"

enum { WORDS = 1 << 14 };

static long terms[WORDS], results[WORDS];

/* test_reports.py has the count and the bytes of each call. */
static void every_call(void)
{
    struct window window = open_window(MPI_COMM_WORLD, sizeof terms);
    MPI_Win win = window.win;
    const int other = 1 - world_rank;
    const MPI_Aint at = window.starts[other];
    MPI_Request request;

    MPI_Win_fence(0, win);
    for (int i = 0; i < 3; i++) /* all but the first could take the fast path */
        MPI_Put(terms, 1, MPI_LONG, other, at + 8L * i, 1, MPI_LONG, win);
    MPI_Put(terms, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    begin_with(MPI_Win_post, other, win);
    begin_with(MPI_Win_start, other, win);
    MPI_Get(results, WORDS, MPI_LONG, other, at, WORDS, MPI_LONG, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, win);
    MPI_Raccumulate(terms, 5, MPI_LONG, other, at, 5, MPI_LONG, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        MPI_Fetch_and_op(terms, results, MPI_LONG, other, at, MPI_SUM, win);
        MPI_Win_flush(other, win);
    }
    MPI_Win_unlock(other, win);

    MPI_Win_lock_all(0, win);
    MPI_Compare_and_swap(terms, terms + 1, results, MPI_INT, other, at, win);
    MPI_Win_flush_local_all(win);
    MPI_Win_unlock_all(win);
    close_window(&window);
}

static void leaves_a_window(void)
{
    static struct window kept;
    struct window freed = open_window(MPI_COMM_WORLD, 8);
    kept = open_window(MPI_COMM_WORLD, 8);
    MPI_Win_set_name(kept.win, "halo");
    close_window(&freed);
}

/* Each window has an epoch of another kind open, with operations in it that nothing has flushed. */
static void leaves_epochs_open(void)
{
    enum { FENCED, STARTED, LOCKED, ALL_LOCKED, KINDS };
    static struct window windows[KINDS];
    const int other = 1 - world_rank;
    MPI_Datatype strided;
    MPI_Type_vector(WORDS / 8, 1, 2, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    for (int kind = 0; kind < KINDS; kind++)
        windows[kind] = open_window(MPI_COMM_WORLD, 2 * sizeof terms);
    MPI_Win_fence(0, windows[FENCED].win);
    begin_with(MPI_Win_post, other, windows[STARTED].win);
    begin_with(MPI_Win_start, other, windows[STARTED].win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, windows[LOCKED].win);
    MPI_Win_lock_all(0, windows[ALL_LOCKED].win);
    for (int kind = 0; kind < KINDS; kind++) {
        MPI_Win win = windows[kind].win;
        const MPI_Aint at = windows[kind].starts[other];
        MPI_Put(terms, WORDS, MPI_LONG, other, at + (MPI_Aint)sizeof terms, WORDS, MPI_LONG, win);
        MPI_Get(results + kind * WORDS / KINDS, WORDS / 8, MPI_LONG, other, at, 1, strided, win);
        MPI_Accumulate(terms, 1, MPI_LONG, other, at + 8, 1, MPI_LONG, MPI_SUM, win);
    }
    MPI_Type_free(&strided);
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    for (int kind = 0; kind < KINDS; kind++) /* the memory can still be read */
        CHECK_EQUAL(*(volatile long *)windows[kind].base, 0);
}

const struct test_case test_cases[] = {
    TEST(every_call, 2),
    TEST(leaves_a_window, 2),
    TEST(leaves_epochs_open, 2),
    {0},
};
