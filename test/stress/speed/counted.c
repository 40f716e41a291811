/* Rank 0 runs under callgrind, and dumps its count after each batch of calls. Ranks 0 and 1 take
 * turns, so that no call has to wait and the counts are the same in every run. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { BATCH = 64, ROUNDS = 6, COMMUNICATORS = 1000, DEEPEST = 100000 };

static int rank, processes[2];
static double items[DEEPEST];
static MPI_Request requests[DEEPEST];
static sigset_t turn;

static void dump(const char *name, int calls)
{
    char text[64];
    snprintf(text, sizeof text, "%s %d", name, calls);
    CALLGRIND_DUMP_STATS_AT(text);
}

static void pass_turn(void)
{
    kill(processes[1 - rank], SIGUSR1);
    sigwaitinfo(&turn, NULL);
}

static void send_batch(MPI_Comm comm, int blocking)
{
    CALLGRIND_ZERO_STATS;
    for (int i = 0; i < BATCH; i++)
        if (blocking)
            MPI_Send(&items[i], 1, MPI_DOUBLE, 1 - rank, 0, comm);
        else
            MPI_Isend(&items[i], 1, MPI_DOUBLE, 1 - rank, 0, comm, &requests[i]);
    if (!blocking)
        MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
    dump(blocking ? "send" : "isend", BATCH);
}

static void receive_batch(MPI_Comm comm, int blocking)
{
    CALLGRIND_ZERO_STATS;
    for (int i = 0; i < BATCH; i++)
        if (blocking)
            MPI_Recv(&items[i], 1, MPI_DOUBLE, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
        else
            MPI_Irecv(&items[i], 1, MPI_DOUBLE, 1 - rank, 0, comm, &requests[i]);
    if (!blocking)
        MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
    dump(blocking ? "recv" : "irecv", BATCH);
}

static void exchange(MPI_Comm comm)
{
    MPI_Sendrecv(&(int){getpid()}, 1, MPI_INT, 1 - rank, 0, &processes[1 - rank], 1, MPI_INT,
                 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 1)
        sigwaitinfo(&turn, NULL);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        if (rank == 1)
            receive_batch(comm, round % 2);
        send_batch(comm, round % 2);
        if (rank == 1 && round == 2 * ROUNDS - 1)
            kill(processes[0], SIGUSR1);
        else
            pass_turn();
        if (rank == 0)
            receive_batch(comm, round % 2);
    }
}

/* Each message is for the receive at the far end of the queue, and the other way round. */
static void match_at(int depth)
{
    char name[32];
    CALLGRIND_ZERO_STATS;
    for (int tag = 0; tag < depth; tag++)
        MPI_Irecv(&items[tag], 1, MPI_DOUBLE, 0, tag, MPI_COMM_SELF, &requests[tag]);
    for (int tag = depth; tag-- > 0;)
        MPI_Send(&(double){0}, 1, MPI_DOUBLE, 0, tag, MPI_COMM_SELF);
    MPI_Waitall(depth, requests, MPI_STATUSES_IGNORE);
    snprintf(name, sizeof name, "posted:%d", depth);
    dump(name, depth);

    for (int tag = 0; tag < depth; tag++)
        MPI_Send(&(double){0}, 1, MPI_DOUBLE, 0, tag, MPI_COMM_SELF);
    for (int tag = depth; tag-- > 0;)
        MPI_Recv(&items[tag], 1, MPI_DOUBLE, MPI_ANY_SOURCE, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    snprintf(name, sizeof name, "unexpected:%d", depth);
    dump(name, depth);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    sigemptyset(&turn);
    sigaddset(&turn, SIGUSR1);
    sigprocmask(SIG_BLOCK, &turn, NULL);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm comm = MPI_COMM_WORLD;
    for (int i = 0; strcmp(scene, "communicators") == 0 && i < COMMUNICATORS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    /* Every idle rank has had a ring to the two busy ones. */
    for (int root = 0; root < 2; root++) {
        int size;
        MPI_Comm_size(comm, &size);
        for (int other = 2; other < size; other++)
            if (rank == root || rank == other)
                MPI_Sendrecv(NULL, 0, MPI_BYTE, root + other - rank, 0, NULL, 0, MPI_BYTE,
                             root + other - rank, 0, comm, MPI_STATUS_IGNORE);
    }
    if (strcmp(scene, "depths") == 0) {
        for (int round = 0; round < ROUNDS; round++)
            match_at(100);
        match_at(DEEPEST);
    } else if (rank < 2) {
        /* Long enough for the rings of the others to count as idle. */
        for (int i = 0, found; i < 20000; i++)
            MPI_Iprobe(MPI_ANY_SOURCE, 1, comm, &found, MPI_STATUS_IGNORE);
        exchange(comm);
    }
    for (int size, other = 2; rank == 0 && !MPI_Comm_size(comm, &size) && other < size; other++)
        MPI_Send(NULL, 0, MPI_BYTE, other, 2, comm);
    if (rank >= 2)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 2, comm, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
