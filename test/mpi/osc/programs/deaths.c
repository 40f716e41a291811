/* Calls on a window return on every survivor when a rank dies. test_deaths.py runs these cases. */
#include "test/mpi/osc/programs/flavor.h"
#include "test/support/death.h"
#include "test/support/turns.h"

#include <sys/mman.h>

#define CHECK_LOST(call) CHECK_CLASS(call, MPI_ERR_PROC_ABORTED)
#define CHECK_DONE(call) CHECK_CLASS(call, MPI_SUCCESS)

enum { LONG = 1 << 20 };

static char buffer[LONG];

static struct window open_returning(MPI_Comm comm)
{
    struct window window = open_window(comm, LONG);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    return window;
}

static MPI_Comm split_off(int victim)
{
    MPI_Comm survivors;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == victim ? MPI_UNDEFINED : 0, 0, &survivors);
    return survivors;
}

static void finalize_together(MPI_Comm survivors)
{
    MPI_Barrier(survivors);
    MPI_Comm_free(&survivors);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_SURVIVED(MPI_Finalize());
}

/* ---- One death, which each survivor meets in another call ---- */

/* The ranks of a scene's window. The third is the world's first, and only some scenes have it. */
enum { SURVIVOR, VICTIM, BYSTANDER };

static pid_t bystander;

static int put(const struct window *window, int rank, int bytes)
{
    return MPI_Put(buffer, bytes, MPI_BYTE, rank, window->starts[rank], bytes, MPI_BYTE,
                   window->win);
}

static int read_word(const struct window *window, int rank)
{
    static long word;
    return MPI_Fetch_and_op(NULL, &word, MPI_LONG, rank, window->starts[rank], MPI_NO_OP,
                            window->win);
}

static int either(int first, int second)
{
    return first ? first : second;
}

static void lock_victim(const struct window *window)
{
    CHECK_DONE(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, VICTIM, 0, window->win));
}

static void lock_bystander(const struct window *window)
{
    CHECK_DONE(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, BYSTANDER, 0, window->win));
}

static void share_survivor(const struct window *window)
{
    CHECK_DONE(MPI_Win_lock(MPI_LOCK_SHARED, SURVIVOR, 0, window->win));
}

static void lock_all(const struct window *window)
{
    CHECK_DONE(MPI_Win_lock_all(0, window->win));
}

static void post_to_victim(const struct window *window)
{
    CHECK_DONE(begin_with(MPI_Win_post, VICTIM, window->win));
}

static int unlock_victim(const struct window *window)
{
    return MPI_Win_unlock(VICTIM, window->win);
}

static int unlock_all(const struct window *window)
{
    return MPI_Win_unlock_all(window->win);
}

static int put_and_flush(const struct window *window)
{
    const int code = put(window, VICTIM, 8);
    return either(code, MPI_Win_flush(VICTIM, window->win));
}

static int put_much_and_flush_locally(const struct window *window)
{
    static int calls; /* mapped memory would be written many times over */
    const int code = put(window, VICTIM, calls++ < 16 ? LONG : 8);
    return either(code, MPI_Win_flush_local(VICTIM, window->win));
}

static int read_and_flush_all(const struct window *window)
{
    const int code = read_word(window, VICTIM);
    return either(code, MPI_Win_flush_all(window->win));
}

static int flush_two_in_turn(const struct window *window)
{
    const int code = put_and_flush(window);
    CHECK_DONE(read_word(window, SURVIVOR));
    CHECK_DONE(MPI_Win_flush(SURVIVOR, window->win));
    return code;
}

static int get_and_wait(const struct window *window)
{
    MPI_Request request;
    const int code = MPI_Rget(buffer, 8, MPI_BYTE, VICTIM, window->starts[VICTIM], 8, MPI_BYTE,
                              window->win, &request);
    return either(code, MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static int lock_and_unlock(const struct window *window)
{
    const int code = MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, window->win);
    return code ? code : unlock_victim(window);
}

static int read_in_an_epoch_to_all(const struct window *window)
{
    lock_all(window);
    const int code = read_word(window, VICTIM);
    return either(code, unlock_all(window));
}

static int fence(const struct window *window)
{
    return MPI_Win_fence(0, window->win);
}

static int start(const struct window *window)
{
    return begin_with(MPI_Win_start, VICTIM, window->win);
}

static int wait_for_completion(const struct window *window)
{
    return MPI_Win_wait(window->win);
}

static int test_for_completion(const struct window *window)
{
    int has_ended;
    const int code = MPI_Win_test(window->win, &has_ended);
    CHECK(code || !has_ended, "the epoch ended without its origin");
    return code;
}

static int wait_for_own_lock(const struct window *window)
{
    return MPI_Win_lock(MPI_LOCK_EXCLUSIVE, SURVIVOR, 0, window->win);
}

static int wait_for_victims_lock(const struct window *window)
{
    return MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, window->win);
}

/* The bystander stays outside MPI until the wait has ended. */
static int wait_for_bystanders_lock(const struct window *window)
{
    const int code = MPI_Win_lock(MPI_LOCK_SHARED, BYSTANDER, 0, window->win);
    give_turn(bystander);
    return code;
}

/* An operation on mapped memory succeeds until the death is known, so `step` is repeated until it
 * fails. Each scene ends with MPI_Win_free, and one has nothing else. */
static const struct scene {
    int (*step)(const struct window *window);
    void (*survivor_begins)(const struct window *window);
    int (*survivor_ends)(const struct window *window);
    void (*victim_begins)(const struct window *window);
} scenes[] = {
    {.step = NULL},
    {put_and_flush, lock_victim, unlock_victim, NULL},
    {put_much_and_flush_locally, lock_victim, unlock_victim, NULL},
    {read_and_flush_all, lock_all, unlock_all, NULL},
    {flush_two_in_turn, lock_all, unlock_all, NULL},
    {get_and_wait, lock_all, unlock_all, NULL},
    {.step = lock_and_unlock},
    {.step = read_in_an_epoch_to_all},
    {.step = fence},
    {.step = start},
    {wait_for_completion, .survivor_begins = post_to_victim},
    {test_for_completion, .survivor_begins = post_to_victim},
    {wait_for_own_lock, .victim_begins = share_survivor},
    {wait_for_victims_lock, .victim_begins = lock_victim},
    {wait_for_bystanders_lock, .victim_begins = lock_bystander},
};
enum { SCENES = sizeof scenes / sizeof *scenes, LAST_RANK = SCENES + 1 };

/* Scene N is for rank N + 1 of the world. The result is this rank's last window. */
static struct window set_up_scenes(void)
{
    struct window window = {0};
    for (int i = 0; i < SCENES; i++) {
        const int role = world_rank == i + 1 ? SURVIVOR : world_rank ? VICTIM : BYSTANDER;
        const bool takes_part = role == SURVIVOR || world_rank == LAST_RANK ||
                                (role == BYSTANDER && scenes[i].victim_begins == lock_bystander);
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, takes_part ? 0 : MPI_UNDEFINED, role, &comm);
        if (!takes_part)
            continue;
        window = open_returning(comm);
        MPI_Comm_free(&comm);
        if (role == SURVIVOR && scenes[i].survivor_begins)
            scenes[i].survivor_begins(&window);
        if (role == VICTIM && scenes[i].victim_begins)
            scenes[i].victim_begins(&window);
    }
    return window;
}

static void play_scene(const struct scene *scene, const struct window *window)
{
    enum { PATIENCE = 20, STEPS_BETWEEN_NAPS = 16 };
    if (!scene->step)
        return;
    const double began = MPI_Wtime();
    int code;
    for (int steps = 1; !(code = scene->step(window)); steps++) {
        CHECK(MPI_Wtime() - began < PATIENCE, "%d steps have not noticed the death", steps);
        if (steps % STEPS_BETWEEN_NAPS == 0)
            usleep(2000);
    }
    CHECK_LOST(code);
    if (scene->survivor_ends)
        CHECK_SURVIVED(scene->survivor_ends(window));
}

/* The victim is stopped first, so that most calls are under way when it dies. */
static void each_call_notices(void)
{
    int processes[LAST_RANK + 1];
    gather_processes(processes);
    bystander = processes[0];
    MPI_Comm survivors = split_off(LAST_RANK);
    struct window window = set_up_scenes();
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == LAST_RANK)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(survivors);
    if (world_rank == 0)
        kill(processes[LAST_RANK], SIGSTOP);
    MPI_Barrier(survivors);
    test_context("scene %d", world_rank - 1);
    if (world_rank == 0) {
        usleep(100000);
        kill(processes[LAST_RANK], SIGKILL);
        await_turn();
    } else {
        play_scene(&scenes[world_rank - 1], &window);
    }
    CHECK_LOST(close_window(&window));
    finalize_together(survivors);
}

/* ---- A death in the middle of an accumulate ---- */

static void die(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

static int add(const struct window *window, const long *terms, int count, int rank, size_t at)
{
    const int code = MPI_Accumulate(terms, count, MPI_LONG, rank, window->starts[rank] + at, count,
                                    MPI_LONG, MPI_SUM, window->win);
    return either(code, MPI_Win_flush(rank, window->win));
}

/* The victim's last operand lies on a page that it cannot read. */
static void die_adding(const struct window *window, int count, int rank)
{
    char *pages = mmap(NULL, 2 * LONG, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_EQUAL(mprotect(pages + LONG, LONG, PROT_NONE), 0);
    signal(SIGSEGV, die);
    add(window, (long *)(pages + LONG) - (count - 1), count, rank, 0);
    CHECK(false, "the victim has outlived its accumulate");
}

/* The survivors go on adding, with short and long vectors, to the second half of rank 0's part. */
static void add_after_a_death(int victims_count, int victims_target)
{
    enum { THE_VICTIM = 2, TERMS = 512 };
    MPI_Comm survivors = split_off(THE_VICTIM);
    struct window window = open_returning(MPI_COMM_WORLD);
    CHECK_DONE(MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win));
    if (world_rank == THE_VICTIM) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        die_adding(&window, victims_count, victims_target);
    }
    MPI_Barrier(survivors);
    if (world_rank == 0) {
        MPI_Send(NULL, 0, MPI_BYTE, THE_VICTIM, 0, MPI_COMM_WORLD);
        usleep(100000); /* most often, the victim is then dead and nobody knows */
    }
    MPI_Barrier(survivors);
    long ones[TERMS];
    for (int i = 0; i < TERMS; i++)
        ones[i] = 1;
    CHECK_DONE(add(&window, ones, 1, 0, LONG / 2));
    CHECK_DONE(add(&window, ones, TERMS, 0, LONG / 2));
    CHECK_DONE(MPI_Win_unlock_all(window.win));
    MPI_Barrier(survivors);
    const long *sums = (long *)((char *)window.base + LONG / 2);
    for (int i = 0; world_rank == 0 && i < TERMS; i++)
        CHECK_EQUAL(sums[i], i ? 2 : 4);
    CHECK_LOST(close_window(&window));
    finalize_together(survivors);
}

static void dies_in_an_atomic_instruction(void)
{
    add_after_a_death(1, world_rank);
}

static void dies_in_a_long_accumulate(void)
{
    add_after_a_death(LONG / 2 / sizeof(long), 0);
}

/* ---- Survivors that differ in what they know ---- */

/* The death lets a rank out of MPI_Win_free while another still has an epoch open to it. */
static void one_survivor_frees_first(void)
{
    enum { THE_VICTIM = 0, EARLY = 1, LATE = 4 };
    MPI_Comm survivors = split_off(THE_VICTIM);
    struct window window = open_returning(MPI_COMM_WORLD);
    const bool is_own = window.flavor == CREATED || window.flavor == DYNAMIC;
    int processes[LATE + 1];
    gather_processes(processes);
    if (world_rank == LATE)
        CHECK_DONE(MPI_Win_lock(MPI_LOCK_SHARED, EARLY, 0, window.win));
    if (world_rank == THE_VICTIM)
        MPI_Recv(NULL, 0, MPI_BYTE, EARLY, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(survivors);
    if (world_rank == EARLY)
        kill(processes[THE_VICTIM], SIGKILL);
    CHECK_LOST(MPI_Recv(NULL, 0, MPI_BYTE, THE_VICTIM, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    MPI_Barrier(survivors);
    if (world_rank == LATE) {
        await_turn();
        memset(buffer, 1, LONG);
        CHECK_SURVIVED(put(&window, EARLY, LONG));
        CHECK_SURVIVED(MPI_Win_unlock(EARLY, window.win));
    }
    CHECK_LOST(MPI_Win_free(&window.win));
    if (is_own)
        memset(window.base, 0, LONG);
    if (world_rank == EARLY)
        give_turn(processes[LATE]);
    MPI_Barrier(survivors);
    if (is_own) {
        CHECK(!memchr(window.base, 1, LONG), "a put has landed after MPI_Win_free");
        free(window.base);
    }
    finalize_together(survivors);
}

/* ---- A death at each step of a collective call ---- */

/* A scene for each flavor. The survivors may differ in whether they have a window. */
static void live_and_end(MPI_Comm comm, int scene)
{
    void *base = buffer;
    MPI_Win win;
    int rank;
    MPI_Comm_rank(comm, &rank);
    death_arm();
    /* With sizes that differ, the creation has all its steps. */
    if (!CHECK_SURVIVED(
            make_window((enum flavor)scene, scene == SHARED ? 8 + rank : 8, comm, &base, &win))) {
        CHECK_EQUAL(win, MPI_WIN_NULL);
        return;
    }
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_SURVIVED(MPI_Win_fence(0, win));
    CHECK_SURVIVED(MPI_Win_free(&win));
    CHECK_EQUAL(win, MPI_WIN_NULL);
}

static void each_step(void)
{
    death_sweep(3, FLAVORS, live_and_end);
}

const struct test_case test_cases[] = {
    TEST(each_call_notices, LAST_RANK + 1),
    TEST(dies_in_an_atomic_instruction, 3),
    TEST(dies_in_a_long_accumulate, 3),
    TEST(one_survivor_frees_first, 5),
    TEST(each_step, 3),
    {0},
};
