/* The collectives against their models, for a job whose parameters force the algorithms.
 *
 * TERN_TEST_COLLECTIVES lists the collectives to run, by their names in those parameters.
 * TERN_TEST_BYTES lists the sizes: of a vector, or of all the blocks together. */
#include "test/mpi/coll/moves.h"
#include "test/mpi/coll/reductions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SHORT_BYTES = 64, EVERY_FORM = 2 * FORMS, MOST_ROOTS = 16, LATE_MICROSECONDS = 2000 };

/* The ranks all run on one machine, so they share this clock. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The root comes late. */
static void trial_barrier(struct trial *t)
{
    if (t->form == FORM_PERSISTENT) {
        MPI_Barrier_init(t->comm, MPI_INFO_NULL, &t->request);
        MPI_Start(&t->request);
        MPI_Wait(&t->request, MPI_STATUS_IGNORE);
    }
    if (t->rank == t->root)
        usleep(LATE_MICROSECONDS);
    double entered = now();
    if (t->form == FORM_BLOCKING)
        MPI_Barrier(t->comm);
    else if (t->form == FORM_NONBLOCKING)
        MPI_Ibarrier(t->comm, &t->request);
    else
        MPI_Start(&t->request);
    if (t->form != FORM_BLOCKING)
        MPI_Wait(&t->request, MPI_STATUS_IGNORE);
    double left = now();
    if (t->form == FORM_PERSISTENT)
        MPI_Request_free(&t->request);
    MPI_Allreduce(MPI_IN_PLACE, &entered, 1, MPI_DOUBLE, MPI_MAX, t->comm);
    CHECK(left >= entered, "it left %g s before the last rank entered", entered - left);
}

enum { REDUCES = 1, HAS_ROOT = 2, HAS_BLOCKS = 4, HAS_NO_DATA = 8 };

static const struct collective {
    const char *name;
    void (*run)(struct trial *);
    int traits;
} collectives[] = {
    {"barrier", trial_barrier, HAS_ROOT | HAS_NO_DATA},
    {"bcast", trial_bcast, HAS_ROOT},
    {"allreduce", trial_allreduce, REDUCES},
    {"gather", trial_gather, HAS_ROOT | HAS_BLOCKS},
    {"reduce", trial_reduce, REDUCES | HAS_ROOT},
    {"allgather", trial_allgather, HAS_BLOCKS},
    {"reduce_scatter", trial_reduce_scatter, REDUCES | HAS_BLOCKS},
    {"scatter", trial_scatter, HAS_ROOT | HAS_BLOCKS},
    {"scan", trial_scans, REDUCES},
    {"alltoall", trial_alltoall, HAS_BLOCKS},
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    CHECK(value, "%s is not set", name);
    return value;
}

static bool is_listed(const char *name)
{
    const char *list = variable("TERN_TEST_COLLECTIVES");
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
    }
    return false;
}

/* A short size is that of each block. At the first size, the ranks are the root in turn. */
static void run_collective(const struct collective *collective, MPI_Comm comm, const char *where,
                           int bytes, bool is_first)
{
    int size, items = bytes / (int)sizeof(struct item);
    MPI_Comm_size(comm, &size);
    if (collective->traits & HAS_BLOCKS && bytes > SHORT_BYTES)
        items = (items + size - 1) / size;
    int turns = is_first ? EVERY_FORM : bytes <= SHORT_BYTES ? FORMS : 1;
    if (is_first && collective->traits & HAS_ROOT && size > turns)
        turns = size < MOST_ROOTS ? size : MOST_ROOTS;
    enum operation end = collective->traits & REDUCES ? OPERATIONS : PREDEFINED + 1;
    for (enum operation operation = PREDEFINED; operation < end; operation++) {
        char name[100];
        snprintf(name, sizeof name, "%s on %s, operation %d", collective->name, where, operation);
        operation_begin(operation);
        trials_run_turns(comm, name, items, turns, collective->run);
        operation_end();
    }
}

/* Different collectives follow each other, so each finds what another has left. */
static void run_on(MPI_Comm comm, const char *where)
{
    uint64_t stream = test_random();
    const char *sizes = variable("TERN_TEST_BYTES");
    for (bool is_first = true; *sizes; is_first = false) {
        char *end;
        int bytes = (int)strtol(sizes, &end, 10);
        CHECK(end != sizes, "'%s' is not a list of sizes", sizes);
        sizes = end + (*end == ',');
        for (size_t c = 0; c < sizeof collectives / sizeof *collectives; c++)
            if (is_listed(collectives[c].name) &&
                (is_first || !(collectives[c].traits & HAS_NO_DATA)))
                run_collective(&collectives[c], comm, where, bytes, is_first);
    }
    /* Communicators of different sizes have drawn different numbers of values. */
    test_random_stream(stream);
    if (comm != MPI_COMM_WORLD)
        MPI_Comm_free(&comm);
}

static void results_match_the_model(void)
{
    run_on(MPI_COMM_WORLD, "the world");

    int key = 0;
    for (int rank = 0; rank < world_size; rank++) {
        int drawn = (int)(test_random() % 1000);
        key = rank == world_rank ? drawn : key;
    }
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 3 == 1, key, &comm);
    run_on(comm, "a shuffled part");

    int local_size;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -world_rank, MPI_INFO_NULL, &comm);
    MPI_Comm_size(comm, &local_size);
    if (local_size < world_size)
        run_on(comm, "a host");
    else
        MPI_Comm_free(&comm);
}

const struct test_case test_cases[] = {
    TEST(results_match_the_model, 10),
    {0},
};
