/* traffic SCENE: pairs of ranks exchange numbered messages, and check every byte and the order.
 * Midway, rank 0 runs the shell command in TERN_TEST_CUT, if there is one. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW = 32, LONGEST_SHORT = 5000, LONG_WORDS = 4 << 20, LAST_TAG = 1 };

static int rank, other;

static void require(bool holds, const char *what, size_t number)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d: message %zu has the wrong %s\n", rank, number, what);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static void cut(void)
{
    const char *command = getenv("TERN_TEST_CUT");
    if (rank == 0 && command && system(command) != 0) // NOLINT(cert-env33-c)
        MPI_Abort(MPI_COMM_WORLD, 4);
}

static uint64_t word_of(int sender, size_t number, size_t index)
{
    return (number * 2 + (size_t)sender + 1) * UINT64_C(0x9e3779b97f4a7c15) + index;
}

static void fill(uint64_t *words, size_t count, size_t number)
{
    for (size_t i = 0; i < count; i++)
        words[i] = word_of(rank, number, i);
}

static void check(const uint64_t *words, size_t count, size_t number, const MPI_Status *status)
{
    int received;
    MPI_Get_count(status, MPI_UINT64_T, &received);
    require((size_t)received == count, "length", number);
    for (size_t i = 0; i < count; i++)
        require(words[i] == word_of(other, number, i), "data", number);
}

/* Mostly a few words, and now and then several packets or a rendezvous. */
static size_t length_of(size_t number)
{
    return 1 + number * 2654435761U % (number % 7 ? 12 : LONGEST_SHORT);
}

static void exchange_short(size_t rounds, size_t cut_at)
{
    static uint64_t out[WINDOW][LONGEST_SHORT], in[WINDOW][LONGEST_SHORT];
    for (size_t round = 0; round < rounds; round++) {
        MPI_Request sends[WINDOW];
        for (size_t i = 0; i < WINDOW; i++) {
            size_t number = round * WINDOW + i;
            if (round == cut_at && i == WINDOW / 2)
                cut();
            fill(out[i], length_of(number), number);
            MPI_Isend(out[i], (int)length_of(number), MPI_UINT64_T, other, 0, MPI_COMM_WORLD,
                      &sends[i]);
        }
        for (size_t i = 0; i < WINDOW; i++) {
            MPI_Status status;
            MPI_Recv(in[i], LONGEST_SHORT, MPI_UINT64_T, other, 0, MPI_COMM_WORLD, &status);
            check(in[i], length_of(round * WINDOW + i), round * WINDOW + i, &status);
        }
        MPI_Waitall(WINDOW, sends, MPI_STATUSES_IGNORE);
    }
}

/* The links are slow enough for the cut to come in the middle of the second. The buffers are reused
 * at once, so that a late transfer would show. */
static void exchange_long(void)
{
    static uint64_t out[LONG_WORDS], in[LONG_WORDS];
    for (size_t number = 0; number < 3; number++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        fill(out, LONG_WORDS, number);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Irecv(in, LONG_WORDS, MPI_UINT64_T, other, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, LONG_WORDS, MPI_UINT64_T, other, 0, MPI_COMM_WORLD, &requests[1]);
        int done = false;
        for (double end = MPI_Wtime() + 0.02; number == 1 && !done && MPI_Wtime() < end;)
            MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
        if (number == 1)
            cut();
        MPI_Waitall(2, requests, statuses);
        check(in, LONG_WORDS, number, &statuses[0]);
    }
}

/* No operation of the sender's is left to notice that the message is lost. */
static void send_last(bool then_finalizes)
{
    uint64_t word = word_of(rank, 0, 0);
    MPI_Status status;
    if (rank < other) {
        cut();
        MPI_Send(&word, 1, MPI_UINT64_T, other, LAST_TAG, MPI_COMM_WORLD);
        while (!then_finalizes && access("arrived", F_OK) != 0)
            usleep(10000);
        return;
    }
    MPI_Recv(&word, 1, MPI_UINT64_T, other, LAST_TAG, MPI_COMM_WORLD, &status);
    check(&word, 1, 0, &status);
    FILE *arrived = fopen("arrived", "w");
    require(arrived && fclose(arrived) == 0, "receipt", 0);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = rank ^ 1;
    exchange_short(2, SIZE_MAX);
    usleep(300000); /* lets every rail come up */
    if (strcmp(argv[1], "short") == 0)
        exchange_short(200, 100);
    else if (strcmp(argv[1], "long") == 0)
        exchange_long();
    else
        send_last(strcmp(argv[1], "last") == 0);

    if (strcmp(argv[1], "last") != 0) {
        int is_extra;
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Iprobe(other, MPI_ANY_TAG, MPI_COMM_WORLD, &is_extra, MPI_STATUS_IGNORE);
        require(!is_extra, "number of copies", 0);
    }
    MPI_Finalize();
    return 0;
}
