/* hosts GATE COLLECTIVE:BYTES...: prints each row's median time in microseconds, and checks its
 * results. It is for hosts made of namespaces, which share a clock and the empty file GATE.
 *
 * Each call is timed alone, from when all ranks are released until the last returns. The ranks are
 * released through the file, so the time does not depend on the library's barrier. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RANKS = 256, LEAST_CALLS = 3, MOST_CALLS = 301, ROW_MICROSECONDS = 150000 };
enum { ROOT = 0, POLL_NANOSECONDS = 1000000 };

/* The last rank to arrive writes `opened`, and each rank its own times. Passing the gate orders
 * those writes before the other ranks' reads. */
static struct gate {
    atomic_int arrived, generation;
    double opened, entered[MOST_RANKS], returned[MOST_RANKS];
} * gate;

static int rank, size;
static double *in, *out;

static void fail(const char *what, const char *row)
{
    printf("Failed on rank %d: %s: %s\n", rank, row, what);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* A waiting rank sleeps, but polls now and then, as its library may still hold data to send. */
static void pass_gate(void)
{
    int generation = gate->generation, found;
    if (++gate->arrived == size) {
        gate->arrived = 0;
        gate->opened = now();
        gate->generation++;
        syscall(SYS_futex, &gate->generation, FUTEX_WAKE, INT_MAX);
    }
    while (gate->generation == generation) {
        struct timespec limit = {.tv_nsec = POLL_NANOSECONDS};
        syscall(SYS_futex, &gate->generation, FUTEX_WAIT, generation, &limit);
        if (gate->generation == generation)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
}

/* Those from REDUCE_SCATTER on have a block for each rank. */
enum collective {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    SCAN,
    REDUCE_SCATTER,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    COLLECTIVES
};

static const char *const names[COLLECTIVES] = {
    "barrier", "bcast",   "reduce",    "allreduce", "scan", "reduce_scatter_block",
    "gather",  "scatter", "allgather", "alltoall"};

static int call(enum collective collective, int count)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = MPI_DOUBLE;
    switch (collective) {
    case BCAST:
        return MPI_Bcast(rank == ROOT ? in : out, count, type, ROOT, world);
    case REDUCE:
        return MPI_Reduce(in, out, count, type, MPI_SUM, ROOT, world);
    case ALLREDUCE:
        return MPI_Allreduce(in, out, count, type, MPI_SUM, world);
    case SCAN:
        return MPI_Scan(in, out, count, type, MPI_SUM, world);
    case REDUCE_SCATTER:
        return MPI_Reduce_scatter_block(in, out, count, type, MPI_SUM, world);
    case GATHER:
        return MPI_Gather(in, count, type, out, count, type, ROOT, world);
    case SCATTER:
        return MPI_Scatter(in, count, type, out, count, type, ROOT, world);
    case ALLGATHER:
        return MPI_Allgather(in, count, type, out, count, type, world);
    case ALLTOALL:
        return MPI_Alltoall(in, count, type, out, count, type, world);
    default:
        return MPI_Barrier(world);
    }
}

/* Whole numbers, so that a sum is exact in any order. */
static double input(int from, int index)
{
    return (double)index * MOST_RANKS + from + 1;
}

static double sum(int ranks, int index)
{
    return ranks * (input(0, index) + input(ranks - 1, index)) / 2;
}

/* Element `index` of this rank's result, or 0 if the call must not write it. */
static double expected(enum collective collective, int count, int index)
{
    int block = index / count, offset = index % count, own = rank * count + offset;
    switch (collective) {
    case BCAST:
        return rank == ROOT ? 0 : input(ROOT, index);
    case REDUCE:
        return rank == ROOT ? sum(size, index) : 0;
    case ALLREDUCE:
        return sum(size, index);
    case SCAN:
        return sum(rank + 1, index);
    case REDUCE_SCATTER:
        return block ? 0 : sum(size, own);
    case GATHER:
        return rank == ROOT ? input(block, offset) : 0;
    case SCATTER:
        return block ? 0 : input(ROOT, own);
    case ALLGATHER:
        return input(block, offset);
    case ALLTOALL:
        return input(block, own);
    default:
        return 0;
    }
}

/* Every rank returns the same time. */
static double time_call(enum collective collective, int count, const char *row)
{
    pass_gate();
    double start = gate->opened, end = 0;
    gate->entered[rank] = now();
    call(collective, count);
    gate->returned[rank] = now();
    pass_gate();
    for (int peer = 0; peer < size; peer++) {
        end = gate->returned[peer] > end ? gate->returned[peer] : end;
        if (collective == BARRIER && gate->entered[peer] > gate->returned[rank])
            fail("it returned before another rank had entered", row);
    }
    return end - start;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void run_row(const char *row)
{
    enum collective collective = BARRIER;
    size_t length = strcspn(row, ":");
    while (strlen(names[collective]) != length || strncmp(row, names[collective], length) != 0)
        if (++collective == COLLECTIVES)
            fail("there is no such collective", row);
    int blocks = collective >= REDUCE_SCATTER ? size : 1;
    int count = row[length] ? (int)(strtol(row + length + 1, NULL, 10) / 8 / blocks) : 0;
    count = count > 0 ? count : 1;
    int total = count * blocks;
    in = calloc((size_t)total, sizeof *in);
    out = calloc((size_t)total, sizeof *out);
    if (!in || !out)
        fail("no memory", row);
    for (int i = 0; i < total; i++)
        in[i] = input(rank, i);

    /* The first call makes connections, and is not counted. */
    time_call(collective, count, row);
    memset(out, 0, (size_t)total * sizeof *out);
    double times[MOST_CALLS], spent = 0;
    int calls = 0;
    while (calls < LEAST_CALLS || (calls < MOST_CALLS && spent < ROW_MICROSECONDS))
        spent += times[calls++] = time_call(collective, count, row);
    for (int i = 0; i < total; i++)
        if (out[i] != expected(collective, count, i))
            fail("the result is wrong", row);
    qsort(times, (size_t)calls, sizeof *times, ascending);
    if (rank == 0)
        printf("%s %.1f\n", row, times[calls / 2]);
    free(in);
    free(out);
}

/* Prints the lowest rank of each rank's host, to show where the launcher has put them. */
static void print_placement(void)
{
    MPI_Comm host;
    int lowest, all[MOST_RANKS];
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Allreduce(&rank, &lowest, 1, MPI_INT, MPI_MIN, host);
    MPI_Gather(&lowest, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int peer = 0; rank == 0 && peer < size; peer++)
        printf("%s%d%s", peer ? "," : "placement ", all[peer], peer == size - 1 ? "\n" : "");
    MPI_Comm_free(&host);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 2 || size > MOST_RANKS)
        fail("hosts GATE COLLECTIVE:BYTES..., on up to 256 ranks", "usage");
    int file = open(argv[1], O_RDWR);
    if (file < 0 || ftruncate(file, sizeof *gate) != 0)
        fail("cannot write it", argv[1]);
    gate = mmap(NULL, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (gate == MAP_FAILED)
        fail("cannot map it", argv[1]);
    print_placement();
    for (int i = 2; i < argc; i++)
        run_row(argv[i]);
    MPI_Finalize();
    return 0;
}
