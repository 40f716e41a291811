/* Latency and bandwidth of messages in GPU memory between two ranks, each beside what a program
 * can do by hand. contrib/bench/gpu builds and runs it.
 *
 *     gpu device | staged [LARGEST MESSAGE [SECONDS FOR EACH FIGURE]]
 *
 * The first word chooses the yardstick for device-to-device messages: a cudaMemcpyAsync between the
 * two ranks' devices, or the slower direction of a pinned one. MPI's parameters choose the path. */
#include <cuda_runtime.h>
#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 4, THREADS = 256, GOAL_PERCENT = 80 };

static int rank;
static double budget = 0.2;
static cudaStream_t stream;
static char *far; /* rank 0's buffer on the GPU of rank 1 */

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "gpu: %s\n", cudaGetErrorString(error));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* The seconds that a step takes, after two to warm up, in the longest of doubling batches. */
template <class Step> static double timed(Step step)
{
    step();
    step();
    for (long steps = 1;; steps *= 2) {
        MPI_Barrier(MPI_COMM_WORLD);
        double seconds = -MPI_Wtime();
        for (long i = 0; i < steps; i++)
            step();
        seconds += MPI_Wtime();
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (seconds >= budget / 2)
            return seconds / steps;
    }
}

/* Rank 0 alone copies, so that the ranks do not compete for a GPU that they share. */
static double copy_time(char *to, const char *from, size_t bytes)
{
    auto window = [=] {
        for (int i = 0; rank == 0 && i < WINDOW; i++)
            check(cudaMemcpyAsync(to + i * bytes, from, bytes, cudaMemcpyDefault, stream));
        if (rank == 0)
            check(cudaStreamSynchronize(stream));
    };
    return timed(window) / WINDOW;
}

static void pass(int sender, void *buffer, int count, MPI_Datatype type)
{
    if (rank == sender)
        MPI_Send(buffer, count, type, 1 - rank, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer, count, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double latency(void *buffer, int count, MPI_Datatype type)
{
    return timed([=] { pass(0, buffer, count, type), pass(1, buffer, count, type); }) / 2;
}

static double streamed_time(char *buffer, int bytes)
{
    auto window = [=] {
        MPI_Request requests[WINDOW];
        for (size_t i = 0; i < WINDOW; i++)
            if (rank == 0)
                MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(buffer + i * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        pass(1, NULL, 0, MPI_BYTE);
    };
    return timed(window) / WINDOW;
}

static void contiguous(const char *title, char *buffer, char *device, char *pinned, int largest,
                       bool staged)
{
    if (rank == 0)
        printf("\n%s, beside %s\n%10s %12s %10s %10s %6s\n", title,
               staged ? "a pinned cudaMemcpyAsync" : "a cudaMemcpyAsync between the devices", "bytes", "latency us", "GB/s",
               "copy GB/s", "ratio");
    double ratio = 0;
    for (long size = 4; size < 16L * largest; size *= 16) {
        int bytes = size < largest ? (int)size : largest;
        double one_way = latency(buffer, bytes, MPI_BYTE), message = streamed_time(buffer, bytes);
        double copy = copy_time(device, staged ? pinned : far, bytes);
        double back = staged ? copy_time(pinned, device, bytes) : 0;
        copy = back > copy ? back : copy;
        ratio = copy / message;
        if (rank == 0)
            printf("%10d %12.2f %10.3f %10.3f %6.2f\n", bytes, one_way * 1e6, bytes / message / 1e9,
                   bytes / copy / 1e9, ratio);
    }
    if (rank == 0)
        printf("%d bytes reach %.0f%% of cudaMemcpyAsync; the goal at 64 MiB is %d%%\n", largest,
               100 * ratio, GOAL_PERCENT);
}

/* Without peer access, a copy between two GPUs would go through the host. */
static void allocate_far(int devices, size_t bytes)
{
    int reaches = 0;
    check(cudaSetDevice(1 % devices));
    check(cudaMalloc(&far, bytes));
    check(cudaSetDevice(0));
    if (devices > 1)
        check(cudaDeviceCanAccessPeer(&reaches, 0, 1));
    if (reaches)
        check(cudaDeviceEnablePeerAccess(1, 0));
}

/* Blocks of `width` doubles, with gaps as long. */
__global__ static void pack(double *packed, double *spread, int count, int width, bool unpacks)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    double *place = spread + i + i / width * width;
    if (unpacks)
        *place = packed[i];
    else
        packed[i] = *place;
}

static void pass_by_hand(int sender, double *packed, double *spread, int count, int width)
{
    if (rank != sender)
        pass(sender, packed, count, MPI_DOUBLE);
    pack<<<(count + THREADS - 1) / THREADS, THREADS, 0, stream>>>(packed, spread, count, width,
                                                                  rank != sender);
    check(cudaGetLastError());
    check(cudaStreamSynchronize(stream));
    if (rank == sender)
        pass(sender, packed, count, MPI_DOUBLE);
}

static void strided(char *device, int largest)
{
    double *spread = (double *)device, *packed = (double *)(device + (size_t)WINDOW * largest);
    if (rank == 0)
        printf("\nStrided, beside a hand-written kernel and a contiguous message\n"
               "%10s %8s %12s %12s %6s\n",
               "bytes", "block", "latency us", "by hand us", "ratio");
    for (long bytes = 16 << 10; bytes <= largest; bytes *= 16)
        for (int width = 1; width <= 512; width *= 8) {
            int count = (int)(bytes / sizeof(double));
            MPI_Datatype type;
            MPI_Type_vector(count / width, width, 2 * width, MPI_DOUBLE, &type);
            MPI_Type_commit(&type);
            double typed = latency(spread, 1, type),
                   round_trip = timed([=] {
                       pass_by_hand(0, packed, spread, count, width);
                       pass_by_hand(1, packed, spread, count, width);
                   });
            MPI_Type_free(&type);
            if (rank == 0)
                printf("%10ld %8zu %12.2f %12.2f %6.2f\n", bytes, width * sizeof(double),
                       typed * 1e6, round_trip / 2 * 1e6, round_trip / 2 / typed);
        }
}

int main(int argc, char **argv)
{
    int size, devices;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long largest = argc > 2 ? strtol(argv[2], NULL, 0) : 64 << 20;
    budget = argc > 3 ? strtod(argv[3], NULL) : budget;
    bool staged = argc > 1 && strcmp(argv[1], "staged") == 0;
    if (size != 2 || argc < 2 || (!staged && strcmp(argv[1], "device") != 0) || largest < 8 ||
        largest > 1 << 30 || largest % 8) {
        fprintf(stderr, "usage: mpirun -n 2 gpu device|staged [BYTES [SECONDS]], where BYTES is a "
                        "multiple of 8 up to 1 GiB\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    char *device, *pinned;
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice(rank % devices));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&device, (WINDOW + 1) * largest));
    check(cudaMallocHost(&pinned, WINDOW * largest));
    check(cudaMemsetAsync(device, 0, (WINDOW + 1) * largest));
    check(cudaDeviceSynchronize());
    memset(pinned, 0, WINDOW * largest);
    if (rank == 0 && !staged)
        allocate_far(devices, largest);
    if (rank == 0)
        printf("%s. A ratio above 1 favours MPI.\n",
               devices > 1 ? "Each rank has a GPU" : "The ranks share a GPU");

    contiguous(staged ? "Device to device, staged" : "Device to device", device, device, pinned,
               (int)largest, staged);
    if (staged) {
        contiguous("Device to host", rank == 0 ? device : pinned, device, pinned, (int)largest,
                   true);
        contiguous("Host to device", rank == 1 ? device : pinned, device, pinned, (int)largest,
                   true);
    }
    strided(device, (int)largest);
    check(cudaFree(device));
    if (far)
        check(cudaFree(far));
    check(cudaFreeHost(pinned));
    MPI_Finalize();
}
