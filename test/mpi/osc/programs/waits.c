/* Epochs that wait for each other, and epochs that are only slow. test_hangs.py runs these cases.
 */
#include "test/mpi/osc/programs/flavor.h"

#include <unistd.h>

static struct window open_halo(void)
{
    struct window window = open_window(MPI_COMM_WORLD, sizeof(long));
    MPI_Win_set_name(window.win, "halo");
    return window;
}

static void wait_for_ever_for(int rank)
{
    MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* ---- Deadlocks ---- */

static void crossed_locks(void)
{
    MPI_Win win = open_halo().win;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - world_rank, 0, win);
}

/* The cycle goes through the lock's holder, rank 1, and not through its owner. */
static void holder_waits_for_a_message(void)
{
    MPI_Win win = open_halo().win;
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win);
    wait_for_ever_for(0);
}

static void start_without_post(void)
{
    begin_with(MPI_Win_start, 1 - world_rank, open_halo().win);
}

static void wait_without_complete(void)
{
    MPI_Win win = open_halo().win;
    begin_with(MPI_Win_post, 1 - world_rank, win);
    begin_with(MPI_Win_start, 1 - world_rank, win);
    MPI_Win_wait(win);
}

static void skipped_fence(void)
{
    MPI_Win win = open_window(MPI_COMM_WORLD, sizeof(long)).win;
    if (world_rank == 0)
        MPI_Win_fence(0, win);
    wait_for_ever_for(0);
}

/* ---- No deadlocks ---- */

/* Rank 0 computes, while each other rank waits for it in a different call. */
static void one_rank_computes(void)
{
    enum { PAUSE = 3 }; /* twice what it takes to find a deadlock */
    struct window window = open_halo();
    MPI_Win win = window.win;
    if (world_rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        sleep(PAUSE);
        MPI_Win_unlock(3, win);
        begin_with(MPI_Win_post, 2, win);
        begin_with(MPI_Win_start, 3, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    } else if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, win);
        MPI_Win_unlock(3, win);
    } else if (world_rank == 2) {
        begin_with(MPI_Win_start, 0, win);
        MPI_Win_complete(win);
    } else {
        begin_with(MPI_Win_post, 0, win);
        MPI_Win_wait(win);
    }
    close_window(&window);
}

const struct test_case test_cases[] = {
    TEST(crossed_locks, 2),
    TEST(holder_waits_for_a_message, 3),
    TEST(start_without_post, 2),
    TEST(wait_without_complete, 2),
    TEST(skipped_fence, 2),
    TEST(one_rank_computes, 4),
    {0},
};
