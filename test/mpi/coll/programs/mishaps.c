/* What happens to collectives that wait on shared memory when a rank is late, refuses a call or
 * dies. test_mishaps.py runs these. */
#include "test/support/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

/* In ints: a post that fits a slot, one that takes a buffer, and one that streams or is lent. */
static const int counts[] = {2, 3000, 150000};
enum { SIZES = 3, LONGEST = 150000 };

enum call { BCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, CALLS };

static int *in, *out;

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    CHECK(text, "%s is not set", variable);
    return (int)strtol(text, NULL, 10);
}

static void allocate(bool mapped)
{
    size_t bytes = LONGEST * sizeof(int);
    if (mapped) {
        MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &in);
        MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &out);
    } else {
        in = test_alloc(bytes);
        out = test_alloc(bytes);
    }
}

static int start(enum call call, int count, int root, MPI_Request *request)
{
    int each = count < 0 ? count : (count + world_size - 1) / world_size;
#define EITHER(Name, Iname, ...)                                                                   \
    (request ? MPI_##Iname(__VA_ARGS__, WORLD, request) : MPI_##Name(__VA_ARGS__, WORLD))
    if (call == BCAST)
        return EITHER(Bcast, Ibcast, world_rank == root ? in : out, count, MPI_INT, root);
    if (call == REDUCE)
        return EITHER(Reduce, Ireduce, in, out, count, MPI_INT, MPI_SUM, root);
    if (call == ALLREDUCE)
        return EITHER(Allreduce, Iallreduce, in, out, count, MPI_INT, MPI_SUM);
    if (call == ALLGATHER)
        return EITHER(Allgather, Iallgather, in, each, MPI_INT, out, each, MPI_INT);
    return EITHER(Alltoall, Ialltoall, in, each, MPI_INT, out, each, MPI_INT);
}

static int expected(enum call call, int count, int root, int turn, int i)
{
    int each = (count - 1) / world_size + 1;
    if (call == BCAST)
        return turn + i + root;
    if (call == REDUCE || call == ALLREDUCE)
        return world_size * (turn + i) + world_size * (world_size - 1) / 2;
    return turn + i / each + i % each + (call == ALLTOALL ? world_rank * each : 0);
}

/* Where it succeeds, the result must be right. The data differs in every turn. */
static int try_call(enum call call, int count, int turn, bool blocking)
{
    int root = turn % world_size;
    MPI_Request request;
    for (int i = 0; i < count + world_size && i < LONGEST; i++)
        in[i] = turn + i + world_rank;
    int code = start(call, count, root, blocking ? NULL : &request);
    if (!code && !blocking)
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    bool gets_result = call == BCAST ? world_rank != root : call != REDUCE || world_rank == root;
    for (int i = 0; !code && gets_result && i < count; i++)
        CHECK_EQUAL(out[i], expected(call, count, root, turn, i));
    return code;
}

/* ---- Late ranks ---- */

static double seconds_of_processor(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void ranks_sleep_until_a_late_one_comes(void)
{
    allocate(false);
    MPI_Barrier(WORLD);
    double before = seconds_of_processor();
    for (enum call call = BCAST; call <= ALLREDUCE; call += ALLREDUCE) {
        if (world_rank == 1)
            usleep(500000);
        try_call(call, LONGEST, 0, true);
    }
    double used = seconds_of_processor() - before;
    CHECK(used < 0.1, "it spent %.2f s of a wait of 1 s on the processor", used);
    free(in);
    free(out);
}

/* The job never spins. A wake-up that is lost costs 250 ms, so these would take minutes. */
static void every_sleeper_is_woken(void)
{
    allocate(true);
    for (int turn = 0; turn < 600; turn++) {
        if (world_rank == turn / 7 % world_size)
            usleep(1000);
        try_call(turn % CALLS, counts[turn % SIZES], turn, turn % 2);
    }
    MPI_Free_mem(in);
    MPI_Free_mem(out);
}

/* There are more of them than slots, and the others first wait for what the root sends later. */
static void a_root_may_run_ahead_with_short_broadcasts(void)
{
    if (world_rank)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int turn = 0; turn < 500; turn++) {
        int values[100] = {world_rank ? -1 : turn};
        MPI_Bcast(values, turn % 2 ? 1 : 100, MPI_INT, 0, WORLD);
        CHECK_EQUAL(values[0], turn);
    }
    for (int rank = 1; !world_rank && rank < world_size; rank++)
        MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD);
}

/* ---- Limits ---- */

static void shared_collectives_need_no_further_address_space(void)
{
    allocate(false);
    char pages[32];
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file && fgets(pages, sizeof pages, file), "cannot read /proc/self/statm");
    fclose(file);
    struct rlimit before, tight;
    getrlimit(RLIMIT_AS, &before);
    tight = before;
    tight.rlim_cur = strtoul(pages, NULL, 10) * (rlim_t)getpagesize() + (512 << 10);
    CHECK_EQUAL(setrlimit(RLIMIT_AS, &tight), 0);
    for (int turn = 0; turn < 2 * CALLS; turn++)
        CHECK_EQUAL(try_call(turn % CALLS, counts[turn / CALLS], turn, true), MPI_SUCCESS);
    setrlimit(RLIMIT_AS, &before);
}

/* ---- Refusals and deaths ---- */

static void a_refused_call_hangs_nobody_and_reaches_no_later_one(void)
{
    int scene = number_in("TERN_TEST_SCENE");
    enum call call = scene % CALLS;
    allocate(scene % 2);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int size = 0, turn = 0; size < SIZES; size++) {
        test_context("%d ints", counts[size]);
        CHECK_EQUAL(try_call(call, counts[size], turn++, true), MPI_SUCCESS);
        bool refuses = world_rank == (scene + size) % world_size;
        int code = refuses ? start(call, -1, turn % world_size, NULL)
                           : try_call(call, counts[size], turn, true);
        CHECK_EQUAL(code, code || refuses ? MPI_ERR_COUNT : MPI_SUCCESS);
        CHECK_EQUAL(try_call(ALLREDUCE, 2, ++turn, true), MPI_SUCCESS);
        CHECK_EQUAL(try_call(call, counts[size], ++turn, true), MPI_SUCCESS);
    }
}

static void vanish(int signal)
{
    (void)signal;
    _exit(0);
}

/* The survivors go on until a call fails, and then to MPI_Finalize. */
static void all_calls_return_whenever_a_rank_dies(void)
{
    int scene = number_in("TERN_TEST_SCENE"), code = MPI_SUCCESS;
    enum call call = scene % CALLS;
    allocate(scene % 2);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    signal(SIGALRM, vanish);
    if (world_rank == scene / 2 % world_size)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000 + 337 * scene}, NULL);
    for (int turn = 0; code == MPI_SUCCESS; turn++)
        code = try_call(call, counts[scene % SIZES], turn, scene % 4 != 3);
    CHECK_EQUAL(code, MPI_ERR_PROC_ABORTED);
    CHECK_EQUAL(MPI_Finalize(), MPI_ERR_PROC_ABORTED);
}

const struct test_case test_cases[] = {
    TEST(ranks_sleep_until_a_late_one_comes, 5),
    TEST(every_sleeper_is_woken, 5),
    TEST(a_root_may_run_ahead_with_short_broadcasts, 5),
    TEST(shared_collectives_need_no_further_address_space, 5),
    TEST(a_refused_call_hangs_nobody_and_reaches_no_later_one, 5),
    TEST(all_calls_return_whenever_a_rank_dies, 5),
    {0},
};
