#include "ompi/tools/tuner/exercise.h"

#include "ompi/tools/tuner/verdict.h"

#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST = 2 << 10,
    LARGEST = 256 << 10,
    STRIDED_BYTES = 1 << 20,
    BUFFER_BYTES = 4 << 20,
    MOST_TRIPS = 200,
    LEAST_TRIPS = 5,
};
static const double seconds_per_size = 0.004;

static int rank;
static char *outgoing, *incoming;

/* The median time of a round trip, on rank 0. With `late`, rank 1 posts its receive only after the
 * message has arrived. */
static double time_trips(int count, MPI_Datatype type, bool late)
{
    double times[MOST_TRIPS], began = MPI_Wtime();
    size_t trips = 0;
    for (int goes_on = 1; goes_on; trips++) {
        /* A real program writes what it sends, which takes those cache lines back from the other
         * core. */
        MPI_Aint lower, extent;
        MPI_Type_get_extent(type, &lower, &extent);
        memset(outgoing, (int)trips, (size_t)(extent * count));
        double start = MPI_Wtime();
        if (rank == 0) {
            goes_on = trips + 1 < LEAST_TRIPS ||
                      (trips + 1 < MOST_TRIPS && start - began < seconds_per_size);
            MPI_Send(outgoing, count, type, 1, goes_on, MPI_COMM_WORLD);
            MPI_Recv(incoming, count, type, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Status status;
            if (late)
                MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            MPI_Recv(incoming, count, type, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            goes_on = status.MPI_TAG;
            MPI_Send(outgoing, count, type, 0, 0, MPI_COMM_WORLD);
        }
        times[trips] = MPI_Wtime() - start;
    }
    return verdict_median(times, trips);
}

static double time_blocks(int block)
{
    MPI_Datatype type;
    MPI_Type_vector(STRIDED_BYTES / block, block, 2 * block, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    double seconds = time_trips(1, type, false);
    MPI_Type_free(&type);
    return seconds;
}

/* A geometric mean, so that each message size counts the same, however long it takes. */
static double geometric_mean(const char *name)
{
    bool is_bulk = strcmp(name, "bulk") == 0, is_strided = strcmp(name, "blocks") == 0;
    double logarithms = 0, sizes = 0;
    for (int bytes = is_bulk ? LARGEST : SMALLEST; bytes <= (is_bulk ? BUFFER_BYTES : LARGEST);
         bytes *= is_bulk ? 4 : 2, sizes++)
        logarithms += log(is_strided ? time_blocks(bytes) : time_trips(bytes, MPI_BYTE, !is_bulk));
    return exp(logarithms / sizes);
}

int exercise_run(const char *name)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Alloc_mem(BUFFER_BYTES, MPI_INFO_NULL, &outgoing);
    MPI_Alloc_mem(BUFFER_BYTES, MPI_INFO_NULL, &incoming);
    double seconds = geometric_mean(name);
    if (rank == 0)
        printf("%g\n", seconds * 1e6);
    MPI_Free_mem(outgoing);
    MPI_Free_mem(incoming);
    return MPI_Finalize();
}
