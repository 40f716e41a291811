/* scenes NAME [NUMBER]: programs to be summarised, traced, run with no buffering, or checked. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { LONG = 1 << 20 };
static int rank, size;
static char out[LONG], in[LONG];

/* Rank 1 keeps rank 0 waiting for `number` ms. Rank 2 is later still, while rank 0 is away. */
static void late(int number)
{
    MPI_Request request;
    int index;
    if (rank == 0) {
        MPI_Irecv(in, LONG, MPI_BYTE, 2, 0, WORLD, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        MPI_Recv(out, LONG, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, 2, 0, WORLD);
        usleep(2000U * (unsigned)number);
        MPI_Waitany(1, &request, &index, IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, IGNORE);
        usleep(1000U * (unsigned)number);
        MPI_Send(out, rank == 1 ? LONG : 100, MPI_BYTE, 0, rank == 1, WORLD);
    }
}

/* Each rank in turn keeps all the others waiting. */
static void all_late(int milliseconds)
{
    for (int sender = 0; sender < size; sender++) {
        if (rank == sender)
            usleep((useconds_t)milliseconds * 1000);
        else
            MPI_Recv(NULL, 0, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE);
        for (int step = 1; rank == sender && step < size; step++)
            MPI_Send(NULL, 0, MPI_BYTE, (rank + step) % size, 0, WORLD);
    }
}

/* Each rank sends `number` messages to the next, all at once, each with its own tag and length.
 * They are received out of order, in every way; and one more is cancelled. */
static void ring(int number)
{
    MPI_Request *requests = malloc(2 * (size_t)number * sizeof(MPI_Request)), unwanted;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, half = number / 2;
    char *room = malloc((size_t)number * 1000);
    MPI_Issend(NULL, 0, MPI_BYTE, next, number, WORLD, &unwanted);
    MPI_Cancel(&unwanted);
    MPI_Wait(&unwanted, IGNORE);
    for (int tag = half - 1; tag >= 0; tag--)
        MPI_Irecv(room + tag * 1000L, 1000, MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD,
                  &requests[number + tag]);
    for (int tag = 0; tag < number; tag++)
        MPI_Isend(out, tag == number - 1 ? LONG : tag % 1000, MPI_BYTE, next, tag, WORLD,
                  &requests[tag]);
    for (int tag = number - 1; tag >= half; tag--) {
        MPI_Message message;
        MPI_Mprobe(previous, tag, WORLD, &message, IGNORE);
        MPI_Mrecv(in, LONG, MPI_BYTE, &message, IGNORE);
    }
    MPI_Waitall(number + half, requests, MPI_STATUSES_IGNORE);
    free(requests);
    free(room);
}

/* Nothing here relies on buffering. */
static void safe(int bytes)
{
    static char attached[LONG + MPI_BSEND_OVERHEAD];
    MPI_Comm comm;
    void *detached;
    int sum;
    MPI_Comm_split(WORLD, 0, rank, &comm);
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(out, bytes, MPI_BYTE, rank ^ 1, 0, comm);
    MPI_Barrier(comm);
    MPI_Recv(in, bytes, MPI_BYTE, rank ^ 1, 0, comm, IGNORE);
    MPI_Buffer_detach(&detached, &sum);
    MPI_Sendrecv_replace(in, bytes, MPI_BYTE, rank ^ 1, 0, rank ^ 1, 0, comm, IGNORE);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
    MPI_Comm_free(&comm);
    if (rank == 0)
        printf("%d\n", sum);
}

static void send_first(int bytes)
{
    MPI_Send(out, bytes, MPI_BYTE, rank ^ 1, 0, WORLD);
    MPI_Recv(in, bytes, MPI_BYTE, rank ^ 1, 0, WORLD, IGNORE);
}

static void broadcast_first(int bytes)
{
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, IGNORE);
    MPI_Bcast(out, bytes, MPI_BYTE, 0, WORLD);
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
}

/* ---- For Memcheck, whose reports name these functions ---- */

static __attribute__((noinline)) void use(const char *bytes, int count)
{
    if (memchr(bytes, 1, (size_t)count))
        abort();
}

static __attribute__((noinline)) void use_what_never_came(const char *byte)
{
    if (*(const volatile char *)byte == 1)
        puts("");
}

static __attribute__((noinline)) void write_before_the_match(char *byte)
{
    *(volatile char *)byte = 0;
}

static __attribute__((noinline)) void write_after_the_match(char *byte)
{
    *(volatile char *)byte = 2;
}

/* Sends uninitialized data and then initialized data, each into an uninitialized buffer. */
static void innocent(int unused)
{
    (void)unused;
    for (int bytes = 4; bytes <= LONG; bytes *= 8)
        for (int set = 0; set < 2; set++) {
            char *buffer = malloc(2 * (size_t)bytes);
            MPI_Datatype halves;
            MPI_Request request;
            MPI_Type_vector(2, bytes / 2, bytes, MPI_BYTE, &halves);
            MPI_Type_commit(&halves);
            memset(buffer + bytes / 2, 0, rank ? (size_t)bytes / 2 : 0);
            if (rank == 0) {
                MPI_Send(set ? out : buffer, bytes, MPI_BYTE, 1, 0, WORLD);
            } else {
                MPI_Irecv(buffer, 1, halves, 0, 0, WORLD, &request);
                use(buffer + bytes / 2, bytes / 2);
                MPI_Wait(&request, IGNORE);
                use(buffer, set * bytes / 2);
                use(buffer + bytes, set * bytes / 2);
            }
            MPI_Type_free(&halves);
            free(buffer);
        }
    /* Several laps of a ring, so that packets start where uninitialized bytes once were. */
    char *unset = malloc(2000);
    for (int bytes = 0; bytes < 2000; bytes++)
        for (int peer = 0; peer < 2; peer++)
            MPI_Sendrecv(unset, bytes, MPI_BYTE, rank ^ peer, 0, in, bytes, MPI_BYTE, rank ^ peer,
                         0, WORLD, IGNORE);
    free(unset);
    memset(in, 0, LONG);
    MPI_Allreduce(MPI_IN_PLACE, in, LONG, MPI_BYTE, MPI_BOR, WORLD);
    use(in, LONG);
}

static void guilty(int unused)
{
    (void)unused;
    char *buffer = malloc(LONG);
    MPI_Request request;
    memset(buffer + 9, 0, 1);
    MPI_Irecv(buffer, 16, MPI_BYTE, 0, 0, WORLD, &request);
    write_before_the_match(buffer);
    MPI_Send(out, 8, MPI_BYTE, 0, 0, WORLD);
    MPI_Wait(&request, IGNORE);
    use(buffer, 8);
    use(buffer + 9, 1);
    use_what_never_came(buffer + 8);

    MPI_Request sending;
    MPI_Isend(out, LONG, MPI_BYTE, 0, 0, WORLD, &sending);
    MPI_Probe(0, 0, WORLD, IGNORE);
    MPI_Irecv(buffer, LONG, MPI_BYTE, 0, 0, WORLD, &request);
    write_after_the_match(buffer + LONG - 1);
    MPI_Wait(&request, IGNORE);
    MPI_Wait(&sending, IGNORE);
    free(buffer);
}

static void list_controls(int count)
{
    char name[128];
    MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
    for (int i = 0; !MPI_T_cvar_get_info(i, name, &(int){sizeof name}, NULL, NULL, NULL, NULL, NULL,
                                         NULL, NULL);
         i++)
        puts(name);
    MPI_T_finalize();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(int number);
    } scenes[] = {
        {"late", late},         {"all_late", all_late},     {"ring", ring},
        {"safe", safe},         {"send_first", send_first}, {"broadcast_first", broadcast_first},
        {"innocent", innocent}, {"guilty", guilty},         {"controls", list_controls}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    size_t i = 0, count = sizeof scenes / sizeof *scenes;
    while (i < count && (argc < 2 || strcmp(argv[1], scenes[i].name) != 0))
        i++;
    if (i < count)
        scenes[i].play(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0);
    MPI_Finalize();
    return i == count;
}
