/* Nonblocking collectives on hundreds of communicators at once. Each rank goes through the
 * communicators in its own order, so none may wait for memory that another holds. */
#include "test/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMMUNICATORS = 400, FEW = 100, CALLS_EACH = 2, LONG_COUNT = 5000, LONG_EVERY = 23 };
/* Half a page for each communicator. The rings of messages take more pages as they fill. */
enum { MOST_GROWTH_KIB = 2 * (COMMUNICATORS - FEW) };
enum kind { BARRIER, BCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, KINDS };

struct call {
    enum kind kind;
    int id, rank, size, root, count; /* `count` is that of a block, where there are blocks */
    int *in, *out;
};

static MPI_Comm comms[COMMUNICATORS];
static struct call calls[COMMUNICATORS * CALLS_EACH];
static MPI_Request requests[COMMUNICATORS * CALLS_EACH];

static int input(const struct call *call, int from, int index)
{
    return call->id * 1009 + index * 73 + from + 1;
}

static int expected(const struct call *call, int index)
{
    int block = index / call->count, offset = index % call->count;
    int sum = call->size * input(call, 0, index) + call->size * (call->size - 1) / 2;
    switch (call->kind) {
    case BCAST:
        return call->rank == call->root ? 0 : input(call, call->root, index);
    case REDUCE:
        return call->rank == call->root ? sum : 0;
    case ALLREDUCE:
        return sum;
    case ALLGATHER:
        return input(call, block, offset);
    case ALLTOALL:
        return input(call, block, call->rank * call->count + offset);
    default:
        return 0;
    }
}

static int length_of(const struct call *call)
{
    return call->count * (call->kind >= ALLGATHER ? call->size : 1);
}

static void start(int id, bool is_long)
{
    MPI_Comm comm = comms[id / CALLS_EACH];
    struct call *call = &calls[id];
    *call = (struct call){.kind = (enum kind)((id + id / 7) % KINDS), .id = id};
    MPI_Comm_rank(comm, &call->rank);
    MPI_Comm_size(comm, &call->size);
    int root = call->root = id % call->size;
    int count = call->count = is_long ? LONG_COUNT : 1 + id % 13;
    int *in = call->in = test_alloc((size_t)length_of(call) * sizeof(int));
    int *out = call->out = test_alloc((size_t)length_of(call) * sizeof(int));
    for (int i = 0; i < length_of(call); i++)
        in[i] = input(call, call->rank, i);
    MPI_Request *request = &requests[id];
    switch (call->kind) {
    case BCAST:
        MPI_Ibcast(call->rank == root ? in : out, count, MPI_INT, root, comm, request);
        break;
    case REDUCE:
        MPI_Ireduce(in, out, count, MPI_INT, MPI_SUM, root, comm, request);
        break;
    case ALLREDUCE:
        MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, comm, request);
        break;
    case ALLGATHER:
        MPI_Iallgather(in, count, MPI_INT, out, count, MPI_INT, comm, request);
        break;
    case ALLTOALL:
        MPI_Ialltoall(in, count, MPI_INT, out, count, MPI_INT, comm, request);
        break;
    default:
        MPI_Ibarrier(comm, request);
    }
}

static void finish(int id)
{
    struct call *call = &calls[id];
    test_context("call %d, of kind %d and count %d", id, call->kind, call->count);
    MPI_Wait(&requests[id], MPI_STATUS_IGNORE);
    for (int i = 0; i < length_of(call); i++)
        CHECK(call->out[i] == expected(call, i), "element %d is %d, not %d", i, call->out[i],
              expected(call, i));
    free(call->in);
    free(call->out);
}

static void shuffle(int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = (int)(test_random() % (uint64_t)(i + 1));
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* Starts all the calls of the first `count` communicators, and then waits in another order. */
static void run_round(int count, bool some_long)
{
    int order[COMMUNICATORS * CALLS_EACH];
    for (int turn = 0; turn < CALLS_EACH; turn++) {
        shuffle(order, count);
        for (int i = 0; i < count; i++) {
            int id = order[i] * CALLS_EACH + turn;
            start(id, some_long && id % LONG_EVERY == 0);
        }
    }
    shuffle(order, count * CALLS_EACH);
    for (int i = 0; i < count * CALLS_EACH; i++)
        finish(order[i]);
}

/* Copies of the world, and halves and thirds of it in either order. */
static void make_communicators(int first, int end)
{
    for (int i = first; i < end; i++) {
        if (i % 2)
            MPI_Comm_split(MPI_COMM_WORLD, world_rank % (1 + i % 3), i % 4 == 1 ? -world_rank : 0,
                           &comms[i]);
        else
            MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    }
}

static void free_communicators(void)
{
    for (int i = 0; i < COMMUNICATORS; i++)
        MPI_Comm_free(&comms[i]);
}

static void collectives_end_in_whatever_order_they_start(void)
{
    test_random_stream((uint64_t)world_rank);
    for (int life = 0; life < 2; life++) {
        make_communicators(0, COMMUNICATORS);
        run_round(COMMUNICATORS, true);
        run_round(COMMUNICATORS, true);
        free_communicators();
    }
}

static long shared_kib(void)
{
    FILE *file = fopen("/proc/self/status", "re");
    CHECK(file, "cannot read /proc/self/status");
    long kib = -1;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, "RssShmem:", strlen("RssShmem:")) == 0)
            kib = strtol(line + strlen("RssShmem:"), NULL, 10);
    fclose(file);
    return kib;
}

static void shared_memory_does_not_grow_with_the_communicators(void)
{
    test_random_stream((uint64_t)world_rank);
    make_communicators(0, FEW);
    for (int round = 0; round < COMMUNICATORS / FEW; round++)
        run_round(FEW, false);
    long before = shared_kib();
    make_communicators(FEW, COMMUNICATORS);
    run_round(COMMUNICATORS, false);
    long after = shared_kib();
    CHECK(before >= 0 && after - before <= MOST_GROWTH_KIB,
          "%ld KiB for %d communicators, and %ld KiB for %d", before, FEW, after, COMMUNICATORS);
    free_communicators();
}

const struct test_case test_cases[] = {
    TEST(collectives_end_in_whatever_order_they_start, 6),
    TEST(shared_memory_does_not_grow_with_the_communicators, 6),
    {0},
};
