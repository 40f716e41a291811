/* busy: ranks that compute between their messages. Prints microseconds for one step of each scene,
 * as a mean, so that rare interruptions count. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 8 << 20, KIB = 1024, SHORT_MESSAGES = 32, LONG_TAG = 1, SHORT_TAG };
enum { TURNS_PER_MICROSECOND = 500, TURNS_PER_SCENE = 50000 * TURNS_PER_MICROSECOND };

static int left, right;
static char *in, *out;

/* A fixed amount of work, which takes about that long on a 3 GHz core. */
static void compute(int microseconds)
{
    static volatile double kept;
    double x = kept;
    for (long turns = (long)microseconds * TURNS_PER_MICROSECOND; turns > 0; turns--)
        x = x * 0.5 + 1;
    kept = x;
}

static void start_exchange(int bytes, MPI_Request requests[2])
{
    MPI_Irecv(in, bytes, MPI_BYTE, left, LONG_TAG, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, bytes, MPI_BYTE, right, LONG_TAG, MPI_COMM_WORLD, &requests[1]);
}

static void wait_then_compute(int bytes, int microseconds)
{
    MPI_Request requests[2];
    start_exchange(bytes, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    compute(microseconds);
}

static void compute_then_wait(int bytes, int microseconds)
{
    MPI_Request requests[2];
    start_exchange(bytes, requests);
    compute(microseconds);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void compute_during_allreduce(int bytes, int microseconds)
{
    MPI_Request request;
    MPI_Iallreduce(out, in, bytes / (int)sizeof(double), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                   &request);
    compute(microseconds);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Short messages come to a rank that computes with a long receive posted. */
static void chatter(int bytes, int microseconds)
{
    MPI_Request requests[SHORT_MESSAGES + 1];
    MPI_Irecv(in, bytes, MPI_BYTE, left, LONG_TAG, MPI_COMM_WORLD, &requests[SHORT_MESSAGES]);
    for (int i = 0; i < SHORT_MESSAGES; i++) {
        compute(microseconds / SHORT_MESSAGES);
        MPI_Isend(NULL, 0, MPI_BYTE, right, SHORT_TAG, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < SHORT_MESSAGES; i++)
        MPI_Recv(NULL, 0, MPI_BYTE, left, SHORT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, bytes, MPI_BYTE, right, LONG_TAG, MPI_COMM_WORLD);
    MPI_Waitall(SHORT_MESSAGES + 1, requests, MPI_STATUSES_IGNORE);
}

static const struct scene {
    const char *name;
    void (*step)(int bytes, int microseconds);
    int bytes, microseconds;
} scenes[] = {
    {"wait,compute", wait_then_compute, 256 * KIB, 100},
    {"compute,wait", compute_then_wait, 64 * KIB, 50},
    {"compute,wait", compute_then_wait, 256 * KIB, 300},
    {"compute,wait", compute_then_wait, 1024 * KIB, 1000},
    {"compute,wait", compute_then_wait, LONGEST, 10000},
    {"allreduce", compute_during_allreduce, 8, 200},
    {"chatter", chatter, 256 * KIB, 5000},
};

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    if (!(in = malloc(2 * LONGEST)))
        return MPI_Abort(MPI_COMM_WORLD, 1);
    out = (char *)memset(in, 1, 2 * LONGEST) + LONGEST;
    for (const struct scene *it = scenes; it < scenes + sizeof scenes / sizeof *scenes; it++) {
        const int steps = TURNS_PER_SCENE / TURNS_PER_MICROSECOND / it->microseconds;
        it->step(it->bytes, it->microseconds);
        MPI_Barrier(MPI_COMM_WORLD);
        const double began = MPI_Wtime();
        for (int step = 0; step < steps; step++)
            it->step(it->bytes, it->microseconds);
        if (rank == 0)
            printf("%s:%d:%d %.2f\n", it->name, it->bytes, it->microseconds,
                   1e6 * (MPI_Wtime() - began) / steps);
    }
    free(in);
    return MPI_Finalize();
}
