/* Targets that make no MPI call, and the order in which locks are granted. */
#include "test/mpi/osc/windows.h"

#include <sched.h>

enum { DONE, LOG_LENGTH, LOG, DATA = 16, LONGS = 40000 };

/* Reads this rank's own window with no MPI call. To ThreadSanitizer that races with the progress
 * thread, as it does for any program that relies on the unified model. */
__attribute__((no_sanitize("thread"))) static long peek(const Window *window, int index)
{
    return ((const volatile long *)window->base)[index];
}

static void use_every_path(const Window *window, int count, int stride)
{
    long *out = test_alloc(count * sizeof(long)), *in = test_alloc(count * sizeof(long));
    MPI_Aint there = at(window, 1, DATA);
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_Type_vector(count, 1, stride, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < count; i++)
        out[i] = i + count;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win);
    MPI_Put(out, count, MPI_LONG, 1, there, 1, spaced, window->win);
    MPI_Win_flush(1, window->win);
    MPI_Accumulate(out, count, MPI_LONG, 1, there, 1, spaced, MPI_SUM, window->win);
    MPI_Get_accumulate(out, count, MPI_LONG, in, count, MPI_LONG, 1, there, 1, spaced, MPI_SUM,
                       window->win);
    MPI_Win_flush(1, window->win);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(in[i], 2 * out[i]);
    MPI_Rget(in, count, MPI_LONG, 1, there, 1, spaced, window->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(in[i], 3 * out[i]);
    MPI_Win_unlock(1, window->win);
    MPI_Type_free(&spaced);
    free(out);
    free(in);
}

/* The target returns to MPI only once the origin's last epoch has reached it. */
static void a_target_that_never_calls_mpi_is_served(void)
{
    static const int counts[] = {1, 200, 3000, LONGS};
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, (DATA + 2 * LONGS) * sizeof(long));
        for (int i = 0; world_rank == 0 && i < 2 * LENGTH(counts); i++) {
            test_context("%s window, %d longs, stride %d", flavour_names[flavour], counts[i / 2],
                         1 + i % 2);
            use_every_path(&window, counts[i / 2], 1 + i % 2);
        }
        if (world_rank == 0) {
            MPI_Win_lock_all(0, window.win);
            put_long(&window, 1, 1, DONE);
            MPI_Win_unlock_all(window.win);
        }
        while (world_rank == 1 && !peek(&window, DONE))
            sleep_ms(1);
        window_close(&window);
    }
}

/* Rank 1's lock passes from one other rank to the next while rank 1 is away. */
static void a_lock_changes_hands_while_its_owner_is_away(void)
{
    enum { TURNS = 50 };
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, sizeof(long));
        for (int turn = 0; world_rank != 1 && turn < TURNS; turn++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
            put_long(&window, get_long(&window, 1, DONE) + 1, 1, DONE);
            MPI_Win_unlock(1, window.win);
        }
        while (world_rank == 1 && peek(&window, DONE) < (long)TURNS * (world_size - 1))
            sleep_ms(1);
        window_close(&window);
    }
}

/* Each rank asks again as soon as it has unlocked, and holds the lock until both others have had
 * time to ask. An unfair lock lets one rank take turn after turn. */
static void a_rank_that_asks_again_goes_to_the_back(void)
{
    enum { TURNS = 12 };
    Window window = window_open(ALLOCATED, (LOG + 3 * TURNS) * sizeof(long));
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
        put_long(&window, world_rank, 0, LOG + (int)fetch_and(&window, MPI_SUM, 1, 0, LOG_LENGTH));
        sleep_ms(10);
        MPI_Win_unlock(0, window.win);
    }
    MPI_Barrier(WORLD);
    int changes = 0;
    begin_local(&window);
    for (int i = 1; world_rank == 0 && i < 3 * TURNS; i++)
        changes += peek(&window, LOG + i) != peek(&window, LOG + i - 1);
    end_local(&window);
    CHECK(world_rank != 0 || changes >= TURNS, "the lock changed hands %d times", changes);
    window_close(&window);
}

/* Ranks 0 and 1 each hold their own lock when a writer comes to wait for it, and then want the
 * other's. */
static void lock_all_passes_a_writer_that_waits_for_it(void)
{
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, sizeof(long));
        if (world_rank < 2)
            MPI_Win_lock_all(0, window.win);
        MPI_Barrier(WORLD);
        if (world_rank < 2) {
            sleep_ms(50);
            CHECK(get_long(&window, 1 - world_rank, 0) <= 1, "the word is garbage");
            CHECK_EQUAL(get_long(&window, world_rank, 0), 0);
            MPI_Win_unlock_all(window.win);
        } else {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank - 2, 0, window.win);
            put_long(&window, 1, world_rank - 2, 0);
            MPI_Win_unlock(world_rank - 2, window.win);
        }
        window_close(&window);
    }
}

/* Ranks 0 and 1 have epochs on both windows. Each holds a lock that a writer waits for, and then
 * wants the other's, in a window where it has had more epochs. */
static void lock_all_passes_writers_in_two_windows(void)
{
    Window windows[] = {window_open(ALLOCATED, sizeof(long)), window_open(CREATED, sizeof(long))};
    Window *first = &windows[world_rank % 2], *second = &windows[1 - world_rank % 2];
    if (world_rank < 2) {
        MPI_Win_lock_all(0, second->win);
        MPI_Win_unlock_all(second->win);
        MPI_Win_lock_all(0, windows[0].win);
        MPI_Win_lock_all(0, windows[1].win);
        CHECK_EQUAL(get_long(first, 2 + world_rank, 0), 0);
    }
    MPI_Barrier(WORLD);
    if (world_rank < 2) {
        sleep_ms(50);
        CHECK(get_long(second, 3 - world_rank, 0) <= 1, "the word is garbage");
        CHECK_EQUAL(get_long(first, 2 + world_rank, 0), 0);
        MPI_Win_unlock_all(windows[1].win);
        MPI_Win_unlock_all(windows[0].win);
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, first->win);
        put_long(first, 1, world_rank, 0);
        MPI_Win_unlock(world_rank, first->win);
    }
    window_close(&windows[0]);
    window_close(&windows[1]);
}

/* Rank 1's epoch has begun before the writer asks, and rank 0's lasts until that one has ended. */
static void an_open_lock_all_epoch_is_not_shut_out(void)
{
    Window window = window_open(ALLOCATED, sizeof(long));
    if (world_rank == 1) {
        MPI_Win_lock_all(0, window.win);
        MPI_Win_unlock_all(window.win);
    }
    if (world_rank < 2)
        MPI_Win_lock_all(0, window.win);
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Win_unlock_all(window.win);
    } else if (world_rank == 1) {
        sleep_ms(50);
        CHECK_EQUAL(get_long(&window, 0, 0), 0);
        MPI_Win_unlock_all(window.win);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
        put_long(&window, 1, 0, 0);
        MPI_Win_unlock(0, window.win);
    }
    window_close(&window);
}

/* A writer makes the word odd for a while, and a reader must never see that. */
static void lock_all_and_exclusive_locks_mix_at_random(void)
{
    enum { EPOCHS = 500 };
    Window window = window_open(ALLOCATED, sizeof(long));
    long writes = 0;
    test_random_stream((uint64_t)world_rank);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        int target = (int)(test_random() % (uint64_t)world_size), way = (int)(test_random() % 3);
        if (way == 0)
            MPI_Win_lock_all(0, window.win);
        else
            MPI_Win_lock(way == 1 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, window.win);
        long value = get_long(&window, target, 0);
        CHECK_EQUAL(value % 2, 0);
        for (int step = 1; way == 2 && step <= 2; step++, writes++) {
            put_long(&window, value + step, target, 0);
            sched_yield();
        }
        if (way == 0) {
            sched_yield();
            CHECK_EQUAL(get_long(&window, (target + 1) % world_size, 0) % 2, 0);
            CHECK_EQUAL(get_long(&window, target, 0), value);
            MPI_Win_unlock_all(window.win);
        } else {
            MPI_Win_unlock(target, window.win);
        }
    }
    MPI_Barrier(WORLD);
    writes -= peek(&window, 0);
    MPI_Allreduce(MPI_IN_PLACE, &writes, 1, MPI_LONG, MPI_SUM, WORLD);
    CHECK_EQUAL(writes, 0);
    window_close(&window);
}

/* The readers' epochs overlap, and go on until the writer has had its turn. They outlast its
 * first patience. */
static void lock_all_does_not_starve_a_writer(void)
{
    Window window = window_open(ALLOCATED, sizeof(long));
    if (world_rank == 1) {
        sleep_ms(50);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
        put_long(&window, 1, 0, DONE);
        MPI_Win_unlock(0, window.win);
    }
    for (long seen = 0; world_rank > 1 && !seen;) {
        MPI_Win_lock_all(0, window.win);
        seen = get_long(&window, 0, DONE);
        sleep_ms(world_rank == 2 ? 130 : 170);
        MPI_Win_unlock_all(window.win);
    }
    window_close(&window);
}

/* The target answers only once the put has come, and the origin makes no call that synchronises. */
static void a_batch_leaves_while_its_origin_waits_for_a_message(void)
{
    Window window = window_open(CREATED, 8 * sizeof(long));
    MPI_Datatype scattered;
    MPI_Type_create_indexed_block(3, 1, (int[]){5, DONE, 2}, MPI_LONG, &scattered);
    MPI_Type_commit(&scattered);
    if (world_rank == 0) {
        static const long ones[] = {1, 1, 1};
        MPI_Win_lock_all(0, window.win);
        MPI_Put(ones, 3, MPI_LONG, 1, 0, 1, scattered, window.win);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Win_unlock_all(window.win);
    } else {
        while (!peek(&window, DONE))
            MPI_Win_sync(window.win);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    }
    MPI_Type_free(&scattered);
    window_close(&window);
}

/* The get is too long for any transport to hold, so the target is still reading when a hasty unlock
 * would arrive. It overwrites its window as soon as it has the lock. */
static void an_unlock_waits_for_the_data_of_a_long_get(void)
{
    enum { COUNT = 2 << 20 };
    Window window = window_open(CREATED, 2 * COUNT * sizeof(long));
    long *in = test_alloc(COUNT * sizeof(long)), *own = window.base;
    MPI_Datatype spaced;
    MPI_Type_vector(COUNT, 1, 2, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    if (world_rank == 0)
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.win);
    MPI_Barrier(WORLD);
    if (world_rank == 0) {
        in[COUNT - 1] = -1;
        MPI_Get(in, COUNT, MPI_LONG, 1, 0, 1, spaced, window.win);
        MPI_Win_unlock(1, window.win);
        CHECK_EQUAL(in[COUNT - 1], 0);
    } else {
        begin_local(&window);
        own[2 * COUNT - 2] = 1;
        end_local(&window);
    }
    MPI_Type_free(&spaced);
    free(in);
    window_close(&window);
}

/* Loads and stores give MPI_Win_lock_all no later moment at which to lock. */
static void lock_all_guards_loads_from_a_shared_window(void)
{
    volatile long *word;
    MPI_Win win;
    MPI_Win_allocate_shared(world_rank ? 0 : sizeof(long), 1, MPI_INFO_NULL, WORLD, (void *)&word,
                            &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, (void *)&word);
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        *word = 1;
        MPI_Barrier(WORLD);
        sleep_ms(50);
        *word = 2;
        MPI_Win_unlock(0, win);
    } else {
        MPI_Barrier(WORLD);
        MPI_Win_lock_all(0, win);
        CHECK_EQUAL(*word, 2);
        MPI_Win_unlock_all(win);
    }
    MPI_Win_free(&win);
}

const struct test_case test_cases[] = {
    TEST_BACKGROUND(a_target_that_never_calls_mpi_is_served, 2),
    TEST_BACKGROUND(a_lock_changes_hands_while_its_owner_is_away, 4),
    TEST(a_rank_that_asks_again_goes_to_the_back, 3),
    TEST(lock_all_passes_a_writer_that_waits_for_it, 4),
    TEST(lock_all_passes_writers_in_two_windows, 4),
    TEST(an_open_lock_all_epoch_is_not_shut_out, 3),
    TEST(lock_all_and_exclusive_locks_mix_at_random, 4),
    TEST(lock_all_does_not_starve_a_writer, 4),
    TEST(a_batch_leaves_while_its_origin_waits_for_a_message, 2),
    TEST(an_unlock_waits_for_the_data_of_a_long_get, 2),
    TEST(lock_all_guards_loads_from_a_shared_window, 2),
    {0},
};
