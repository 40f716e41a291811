/* to_self BYTES STEP...: one process takes the steps in order, and fails if a byte is wrong.
 *
 *     N         sends N messages from one buffer to another
 *     cuda      loads and starts the driver
 *     pinned    takes new buffers from cuMemHostAlloc
 *     free      frees the buffers
 *     poll      stays in MPI for a while
 *     watched   prints whether a userfaultfd watches some mapping */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static unsigned char *buffers[2];
static size_t bytes;
static void *driver;
static int is_pinned;

static void require(int condition)
{
    if (!condition)
        abort();
}

#define CU(name, parameters, ...)                                                                  \
    require(((int(*) parameters)dlsym(driver, #name))(__VA_ARGS__) == 0)

static void start_cuda(void)
{
    void *context;
    require((driver = dlopen("libcuda.so.1", RTLD_NOW)) != NULL);
    CU(cuInit, (unsigned), 0);
    CU(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
    CU(cuCtxSetCurrent, (void *), context);
}

static void free_buffers(void)
{
    for (int i = 0; i < 2; i++)
        if (is_pinned)
            CU(cuMemFreeHost, (void *), buffers[i]);
        else
            munmap(buffers[i], bytes);
}

static void pin_buffers(void)
{
    free_buffers();
    for (int i = 0; i < 2; i++)
        CU(cuMemHostAlloc, (unsigned char **, size_t, unsigned), &buffers[i], bytes, 0);
    is_pinned = 1;
}

static void send_messages(long count)
{
    static unsigned char round;
    while (count-- > 0) {
        memset(buffers[0], ++round, bytes);
        MPI_Sendrecv(buffers[0], (int)bytes, MPI_BYTE, 0, 0, buffers[1], (int)bytes, MPI_BYTE, 0, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        require(memcmp(buffers[0], buffers[1], bytes) == 0);
    }
}

/* The engine's first tick comes a second after it starts. */
static void poll_for_a_while(void)
{
    for (int round = 0, found; round < 130; round++) {
        usleep(10000);
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
}

static void print_watched(void)
{
    FILE *smaps = fopen("/proc/self/smaps", "r");
    int found = 0;
    for (char line[512]; fgets(line, sizeof line, smaps);)
        found |= strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " uw");
    fclose(smaps);
    printf("watched %d\n", found);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    bytes = strtoul(argv[1], NULL, 10);
    for (int i = 0; i < 2; i++)
        buffers[i] = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (char **step = argv + 2; *step; step++)
        if (strcmp(*step, "cuda") == 0)
            start_cuda();
        else if (strcmp(*step, "pinned") == 0)
            pin_buffers();
        else if (strcmp(*step, "free") == 0)
            free_buffers();
        else if (strcmp(*step, "poll") == 0)
            poll_for_a_while();
        else if (strcmp(*step, "watched") == 0)
            print_watched();
        else
            send_messages(strtol(*step, NULL, 10));
    return MPI_Finalize();
}
