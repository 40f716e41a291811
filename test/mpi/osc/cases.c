/* What programs have been known to trip over in other libraries' windows. */
#include "test/mpi/osc/windows.h"

#include <pthread.h>

static long sum_over(MPI_Comm comm, long mine)
{
    long sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, comm);
    return sum;
}

/* ---- Progress ---- */

static void one_epoch(const Window *window, int target, long value)
{
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window->win);
    put_long(window, value, target, 1);
    CHECK_EQUAL(get_long(window, target, 1), value);
    CHECK_EQUAL(fetch_and(window, MPI_SUM, 1, target, 1), value);
    MPI_Win_unlock(target, window->win);
}

/* An epoch completes while its target only waits for a message, or computes between probes, or
 * polls a word of its own window atomically, as the standard's semaphore example does. */
static void an_epoch_ends_while_its_target_waits_for_something_else(void)
{
    enum { RECEIVING, PROBING, POLLING, WAYS };
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, 2 * sizeof(long));
        for (int way = 0; way < WAYS; way++) {
            test_context("%s window, way %d", flavour_names[flavour], way);
            if (world_rank == 0) {
                sleep_ms(20);
                one_epoch(&window, 1, 10 + way);
                if (way == POLLING) {
                    MPI_Win_lock_all(0, window.win);
                    fetch_and(&window, MPI_SUM, 1, 1, 0);
                    MPI_Win_unlock_all(window.win);
                }
                MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
                continue;
            }
            for (int found = 0; way == PROBING && !found; sleep_ms(1)) {
                MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
            }
            if (way == POLLING) {
                MPI_Win_lock_all(0, window.win);
                while (!fetch_and(&window, MPI_NO_OP, 0, 1, 0))
                    continue;
                MPI_Win_unlock_all(window.win);
            }
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
        window_close(&window);
    }
}

/* ---- Accumulates ---- */

/* Sums are atomic with each other whatever the call, the length and the origin, the target itself
 * included. A processor atomic for one word and a lock for many would lose updates. */
static void sums_are_atomic_whatever_the_call_and_length(void)
{
    enum { ROUNDS = 60, WORDS = 4096, TICKET = WORDS - 1, SWAPPED = WORDS };
    long *ones = test_alloc(WORDS * sizeof(long)), *old = test_alloc(WORDS * sizeof(long));
    for (int i = 0; i < WORDS; i++)
        ones[i] = 1;
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, (WORDS + 1) * sizeof(long));
        int drawn[2 * ROUNDS * MAX_RANKS] = {0};
        long swaps = 0, guess = 0;
        MPI_Win_lock_all(0, window.win);
        for (int round = 0; round < ROUNDS; round++) {
            long tickets[2], next = guess + 1, seen;
            MPI_Get_accumulate(ones, WORDS, MPI_LONG, old, WORDS, MPI_LONG, 0, at(&window, 0, 0),
                               WORDS, MPI_LONG, MPI_SUM, window.win);
            MPI_Accumulate(ones, 1, MPI_LONG, 0, at(&window, 0, 0), 1, MPI_LONG, MPI_SUM,
                           window.win);
            MPI_Compare_and_swap(&next, &guess, &seen, MPI_LONG, 0, at(&window, 0, SWAPPED),
                                 window.win);
            tickets[0] = fetch_and(&window, MPI_SUM, 1, 0, TICKET);
            tickets[1] = old[TICKET];
            for (int i = 0; i < 2; i++) {
                CHECK(tickets[i] >= 0 && tickets[i] < LENGTH(drawn), "ticket %ld", tickets[i]);
                drawn[tickets[i]]++;
            }
            swaps += seen == guess;
            guess = seen == guess ? next : seen;
        }
        MPI_Win_unlock_all(window.win);
        swaps = sum_over(WORLD, swaps);
        MPI_Allreduce(MPI_IN_PLACE, drawn, LENGTH(drawn), MPI_INT, MPI_SUM, WORLD);
        for (int i = 0; i < 2 * ROUNDS * world_size; i++)
            CHECK_EQUAL(drawn[i], 1);
        if (world_rank == 0) {
            const long *words = window.base;
            begin_local(&window);
            for (int i = 0; i < WORDS; i++)
                CHECK_EQUAL(words[i], (i == 0 || i == TICKET ? 2 : 1) * ROUNDS * world_size);
            CHECK_EQUAL(words[SWAPPED], swaps);
            end_local(&window);
        }
        window_close(&window);
    }
    free(ones);
    free(old);
}

static void accumulate_layouts(Flavour flavour, int count)
{
    /* Element i lies at 2i in the origin, at 3 (count - 1 - i) + 1 in the target, and at 4i in
     * the result. */
    Window window = window_open(flavour, 3 * count * sizeof(long));
    long *origin = test_alloc(2 * count * sizeof(long)),
         *result = test_alloc(4 * count * sizeof(long));
    long *words = window.base;
    int *places = test_alloc(count * sizeof(int)), peer = 1 - world_rank;
    MPI_Datatype origin_type, target_type, result_type;
    test_context("%s window, %d elements", flavour_names[flavour], count);
    for (int i = 0; i < count; i++) {
        origin[2 * i] = 1000000L * (i + 1);
        places[i] = 3 * (count - 1 - i) + 1;
    }
    begin_local(&window);
    for (int i = 0; i < 3 * count; i++)
        words[i] = i;
    end_local(&window);
    MPI_Type_vector(count, 1, 2, MPI_LONG, &origin_type);
    MPI_Type_create_indexed_block(count, 1, places, MPI_LONG, &target_type);
    MPI_Type_create_resized(MPI_LONG, 0, 4 * sizeof(long), &result_type);
    MPI_Type_commit(&origin_type);
    MPI_Type_commit(&target_type);
    MPI_Type_commit(&result_type);

    MPI_Win_fence(0, window.win);
    MPI_Accumulate(origin, 1, origin_type, peer, at(&window, peer, 0), 1, target_type, MPI_SUM,
                   window.win);
    MPI_Get_accumulate(origin, 1, origin_type, result, count, result_type, peer,
                       at(&window, peer, 0), 1, target_type, MPI_SUM, window.win);
    MPI_Type_free(&origin_type);
    MPI_Type_free(&target_type);
    MPI_Type_free(&result_type);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);

    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(result[4 * i], places[i] + origin[2 * i]);
        CHECK_EQUAL(result[4 * i + 1], 0);
        CHECK_EQUAL(words[places[i]], places[i] + 2 * origin[2 * i]);
        CHECK_EQUAL(words[places[i] - 1], places[i] - 1);
        CHECK_EQUAL(words[places[i] + 1], places[i] + 1);
    }
    free(origin);
    free(result);
    free(places);
    window_close(&window);
}

static void accumulate_pairs(Flavour flavour)
{
    enum { PAIRS = 50 };
    struct {
        short value;
        int index;
    } mine[PAIRS], *best;
    Window window = window_open(flavour, sizeof mine);
    test_context("%s window, MPI_SHORT_INT", flavour_names[flavour]);
    for (int i = 0; i < PAIRS; i++) {
        mine[i].value = (short)(1 + i + (i + world_rank) % 2);
        mine[i].index = 70000 + world_rank;
    }
    MPI_Win_fence(0, window.win);
    MPI_Accumulate(mine, PAIRS, MPI_SHORT_INT, 0, window.start[0], PAIRS, MPI_SHORT_INT, MPI_MAXLOC,
                   window.win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
    best = window.base;
    for (int i = 0; world_rank == 0 && i < PAIRS; i++) {
        CHECK_EQUAL(best[i].value, 2 + i);
        CHECK_EQUAL(best[i].index, 70000 + (i + 1) % 2);
    }
    window_close(&window);
}

/* Origin, target and result have three layouts, freed before the epoch ends; the target's
 * description is longer than any eager message. Then a pair type with a hole in it. */
static void accumulates_take_three_layouts(void)
{
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        accumulate_layouts(flavour, 1);
        accumulate_layouts(flavour, 17);
        accumulate_layouts(flavour, 20000);
    }
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++)
        accumulate_pairs(flavour);
}

/* ---- Shapes of windows ---- */

static void shared_layout_on(MPI_Comm comm, const MPI_Aint *sizes)
{
    int me, size, unit, first = -1;
    char *mine, *base, *bases[MAX_RANKS], *end = NULL;
    MPI_Aint bytes;
    MPI_Win win;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &size);
    test_context("%d processes, rank 0 has %ld bytes", size, (long)sizes[0]);
    MPI_Win_allocate_shared(sizes[me], 1 + me, MPI_INFO_NULL, comm, &mine, &win);
    for (int i = 0; i < size; i++) {
        MPI_Win_shared_query(win, i, &bytes, &unit, &bases[i]);
        CHECK_EQUAL(bytes, sizes[i]);
        if (bytes == 0)
            continue;
        CHECK_EQUAL(unit, 1 + i);
        CHECK(i != me || bases[i] == mine, "the query disagrees with the allocation");
        CHECK(!end || bases[i] == end, "rank %d starts %td bytes late", i, bases[i] - end);
        end = bases[i] + bytes;
        first = first < 0 ? i : first;
    }
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &base);
    CHECK_EQUAL(bytes, first < 0 ? 0 : sizes[first]);
    if (first >= 0) {
        CHECK(base == bases[first], "MPI_PROC_NULL does not give the first segment");
        CHECK_EQUAL((uintptr_t)base % _Alignof(long double), 0);
    }

    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (MPI_Aint i = 0; i < sizes[me]; i++)
        mine[i] = (char)(1 + me);
    MPI_Win_sync(win);
    MPI_Barrier(comm);
    MPI_Win_sync(win);
    for (int i = 0; i < size; i++)
        for (MPI_Aint j = 0; j < sizes[i]; j++)
            CHECK_EQUAL(bases[i][j], 1 + i);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

/* Shared segments of odd and zero sizes follow each other with no padding, and the first is
 * aligned for any predefined type, as is every rank's part of MPI_Win_allocate (since MPI 4.0). */
static void shared_parts_are_adjacent_and_aligned(void)
{
    static const MPI_Aint sizes[][MAX_RANKS] = {{5, 4099, 1, 64}, {0, 13, 0, 4099}, {0, 0, 0, 0}};
    MPI_Comm host;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    for (int i = 0; i < LENGTH(sizes); i++) {
        shared_layout_on(host, sizes[i]);
        shared_layout_on(MPI_COMM_SELF, sizes[i]);
    }
    MPI_Comm_free(&host);

    void *base;
    MPI_Win win;
    test_context("MPI_Win_allocate");
    MPI_Win_allocate(sizeof(long double) + 1 + world_rank, 1, MPI_INFO_NULL, WORLD, &base, &win);
    CHECK_EQUAL((uintptr_t)base % _Alignof(long double), 0);
    MPI_Win_free(&win);
}

/* ---- Synchronisation ---- */

/* A quality matter, as the standard promises no fairness: readers whose shared locks overlap
 * don't starve the writer that they wait for. */
static void overlapping_readers_do_not_starve_a_writer(void)
{
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, sizeof(long));
        if (world_rank == 1) {
            sleep_ms(100);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
            put_long(&window, 1, 0, 0);
            MPI_Win_unlock(0, window.win);
        }
        for (long seen = 0; world_rank > 1 && !seen;) {
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win);
            seen = get_long(&window, 0, 0);
            sleep_ms(world_rank == 2 ? 23 : 37);
            MPI_Win_unlock(0, window.win);
        }
        window_close(&window);
    }
}

enum { THREADS = 4, THREAD_ROUNDS = 100 };

typedef struct {
    int number;
    const Window *common;
    MPI_Comm comm;
} Worker;

static void *rma_worker(void *argument)
{
    const Worker *worker = argument;
    const Window *common = worker->common;
    int peer = 1 - world_rank, slot = 1 + worker->number;
    test_context("%s window, thread %d", flavour_names[common->flavour], worker->number);
    for (long round = 1; round <= THREAD_ROUNDS; round++) {
        long back;
        MPI_Request request;
        fetch_and(common, MPI_SUM, 1, round % 2, 0);
        MPI_Put(&round, 1, MPI_LONG, peer, at(common, peer, slot), 1, MPI_LONG, common->win);
        if (worker->number % 2)
            MPI_Win_flush_all(common->win);
        else
            MPI_Win_flush(peer, common->win);
        MPI_Rget(&back, 1, MPI_LONG, peer, at(common, peer, slot), 1, MPI_LONG, common->win,
                 &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(back, round);
    }

    int *own;
    MPI_Win win;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, worker->comm, &own, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&slot, 1, MPI_INT, peer, 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_EQUAL(*own, slot);
    MPI_Win_free(&win);
    return NULL;
}

/* Threads share one epoch, and each flushes while the others issue more. Then each makes a window
 * of its own. */
static void threads_share_an_epoch_and_make_windows(void)
{
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, (1 + THREADS) * sizeof(long));
        Worker workers[THREADS];
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (Worker){.number = i, .common = &window};
            MPI_Comm_dup(WORLD, &workers[i].comm);
        }
        MPI_Win_lock_all(0, window.win);
        for (int i = 0; i < THREADS; i++)
            CHECK_EQUAL(pthread_create(&threads[i], NULL, rma_worker, &workers[i]), 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        MPI_Barrier(WORLD);
        CHECK_EQUAL(fetch_and(&window, MPI_NO_OP, 0, world_rank, 0), THREADS * THREAD_ROUNDS);
        MPI_Win_unlock_all(window.win);
        for (int i = 0; i < THREADS; i++)
            MPI_Comm_free(&workers[i].comm);
        window_close(&window);
    }
}

const struct test_case test_cases[] = {
    TEST(an_epoch_ends_while_its_target_waits_for_something_else, 2),
    TEST(sums_are_atomic_whatever_the_call_and_length, 3),
    TEST(accumulates_take_three_layouts, 2),
    TEST(shared_parts_are_adjacent_and_aligned, 4),
    TEST(overlapping_readers_do_not_starve_a_writer, 4),
    TEST_THREADED(threads_share_an_epoch_and_make_windows, 2),
    {0},
};
