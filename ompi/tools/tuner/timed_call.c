#include "ompi/tools/tuner/timed_call.h"

#include <mpi.h>
#include <string.h>

static size_t sent_blocks(const struct timed_call *call, bool is_root)
{
    enum collective_kind collective = call->collective;
    return collective == COLLECTIVE_ALLTOALL || collective == COLLECTIVE_REDUCE_SCATTER ||
                   (collective == COLLECTIVE_SCATTER && is_root)
               ? (size_t)call->ranks
               : 1;
}

static size_t received_blocks(const struct timed_call *call, bool is_root)
{
    switch (call->collective) {
    case COLLECTIVE_ALLGATHER:
    case COLLECTIVE_ALLTOALL:
        return (size_t)call->ranks;
    case COLLECTIVE_GATHER:
        return is_root ? (size_t)call->ranks : 0;
    case COLLECTIVE_REDUCE:
        return is_root;
    case COLLECTIVE_BCAST:
        return !is_root;
    default:
        return 1;
    }
}

size_t timed_call_room(const struct timed_call *call)
{
    return call->bytes * size_max(sent_blocks(call, true), received_blocks(call, true));
}

static void make_call(const struct timed_call *call, int root)
{
    int count = (int)(call->bytes / sizeof(double));
    double *in = call->in, *out = call->out;
    MPI_Comm world = MPI_COMM_WORLD;
    switch (call->collective) {
    case COLLECTIVE_ALLREDUCE:
        MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, world);
        break;
    case COLLECTIVE_REDUCE:
        MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, world);
        break;
    case COLLECTIVE_REDUCE_SCATTER:
        MPI_Reduce_scatter_block(in, out, count, MPI_DOUBLE, MPI_SUM, world);
        break;
    case COLLECTIVE_SCAN:
        MPI_Scan(in, out, count, MPI_DOUBLE, MPI_SUM, world);
        break;
    case COLLECTIVE_BCAST:
        MPI_Bcast(call->rank == root ? in : out, count, MPI_DOUBLE, root, world);
        break;
    case COLLECTIVE_GATHER:
        MPI_Gather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, root, world);
        break;
    case COLLECTIVE_SCATTER:
        MPI_Scatter(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, root, world);
        break;
    case COLLECTIVE_ALLGATHER:
        MPI_Allgather(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, world);
        break;
    case COLLECTIVE_ALLTOALL:
        MPI_Alltoall(in, count, MPI_DOUBLE, out, count, MPI_DOUBLE, world);
        break;
    default:
        MPI_Barrier(world);
    }
}

/* ---- Checking ---- */

/* Whole numbers, so that sums are exact in any order. */
static double given(int rank, size_t index)
{
    return (rank + 1.0) * (double)(1 + index % 8191);
}

static double sum_of_first(int ranks, size_t index)
{
    return ranks * (ranks + 1.0) / 2 * given(0, index);
}

static double expected(const struct timed_call *call, int root, int block, size_t index)
{
    size_t in_own_block = (size_t)call->rank * call->bytes / sizeof(double) + index;
    switch (call->collective) {
    case COLLECTIVE_REDUCE_SCATTER:
        return sum_of_first(call->ranks, in_own_block);
    case COLLECTIVE_SCAN:
        return sum_of_first(call->rank + 1, index);
    case COLLECTIVE_BCAST:
        return given(root, index);
    case COLLECTIVE_SCATTER:
        return given(root, in_own_block);
    case COLLECTIVE_GATHER:
    case COLLECTIVE_ALLGATHER:
        return given(block, index);
    case COLLECTIVE_ALLTOALL:
        return given(block, in_own_block);
    default:
        return sum_of_first(call->ranks, index);
    }
}

bool timed_call_is_right(const struct timed_call *call, int root)
{
    size_t count = call->bytes / sizeof(double), sent = sent_blocks(call, call->rank == root);
    size_t blocks = received_blocks(call, call->rank == root);
    for (size_t index = 0; index < sent * count; index++)
        call->in[index] = given(call->rank, index);
    memset(call->out, 0, blocks * call->bytes);
    make_call(call, root);
    for (size_t block = 0; block < blocks; block++)
        for (size_t index = 0; index < count; index++)
            if (call->out[block * count + index] != expected(call, root, (int)block, index))
                return false;
    return true;
}

/* ---- Timing ---- */

double timed_call_seconds(const struct timed_call *call, int first_root, int calls)
{
    double seconds = 0;
    for (int turn = 0; turn < calls; turn++) {
        int root = (first_root + turn) % call->ranks;
        /* As a real program writes what it sends. Zeros are as quick to add as any numbers. */
        memset(call->in, 0, sent_blocks(call, call->rank == root) * call->bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        make_call(call, root);
        seconds += MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds / calls;
}
