/* Traffic among all ranks, however they lie on hosts. Rank 0 prints each rank's host. */
#include "test/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS_MAX = 16, ROUNDS = 50, LARGE_COUNT = 300001 };

static char hosts[RANKS_MAX][MPI_MAX_PROCESSOR_NAME];

static void gather_hosts(void)
{
    int length = 0;
    CHECK(world_size <= RANKS_MAX, "%d ranks", world_size);
    MPI_Get_processor_name(hosts[world_rank], &length);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, hosts, sizeof *hosts, MPI_CHAR, MPI_COMM_WORLD);
}

static void split_by_host(void)
{
    MPI_Comm host = MPI_COMM_NULL;
    int members[RANKS_MAX], size = 0, expected = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &size);
    MPI_Allgather(&world_rank, 1, MPI_INT, members, 1, MPI_INT, host);
    for (int rank = 0; rank < world_size; rank++)
        if (strcmp(hosts[rank], hosts[world_rank]) == 0) {
            CHECK(expected < size, "rank %d is not in its host's communicator", rank);
            CHECK_EQUAL(members[expected++], rank);
        }
    CHECK_EQUAL(size, expected);
    MPI_Comm_free(&host);

    /* Again, in reverse order and without each host's first rank. */
    const bool stays_out = members[0] == world_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, stays_out ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED,
                        -world_rank, MPI_INFO_NULL, &host);
    CHECK_EQUAL(host == MPI_COMM_NULL, stays_out);
    if (stays_out)
        return;
    int reversed[RANKS_MAX];
    MPI_Comm_size(host, &size);
    CHECK_EQUAL(size, expected - 1);
    MPI_Allgather(&world_rank, 1, MPI_INT, reversed, 1, MPI_INT, host);
    for (int rank = 0; rank < size; rank++)
        CHECK_EQUAL(reversed[rank], members[size - rank]);
    MPI_Comm_free(&host);
}

static void receive_from_any_source_in_order(void)
{
    int next[RANKS_MAX] = {0};
    for (int round = 0; round < ROUNDS; round++)
        for (int peer = 0; peer < world_size; peer++) {
            int received = -1;
            MPI_Status status;
            MPI_Sendrecv(&round, 1, MPI_INT, (world_rank + peer) % world_size, 0, &received, 1,
                         MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
            CHECK_EQUAL(received, next[status.MPI_SOURCE]++);
        }
}

static void exchange_large_messages(int *sent, int *received)
{
    for (int i = 0; i < LARGE_COUNT; i++)
        sent[i] = i * RANKS_MAX + world_rank;
    for (int step = 1; step < world_size; step++) {
        MPI_Status status;
        MPI_Sendrecv(sent, LARGE_COUNT, MPI_INT, (world_rank + step) % world_size, step, received,
                     LARGE_COUNT, MPI_INT, MPI_ANY_SOURCE, step, MPI_COMM_WORLD, &status);
        CHECK_EQUAL((status.MPI_SOURCE + step) % world_size, world_rank);
        for (int i = 0; i < LARGE_COUNT; i++)
            CHECK_EQUAL(received[i], i * RANKS_MAX + status.MPI_SOURCE);
    }
}

/* `sent` is as exchange_large_messages left it. */
static void run_collectives(int *sent, int *received)
{
    const int last = world_size - 1, share = LARGE_COUNT / world_size;
    MPI_Allreduce(sent, received, LARGE_COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < LARGE_COUNT; i++)
        CHECK_EQUAL(received[i], i * RANKS_MAX * world_size + last * world_size / 2);
    MPI_Alltoall(sent, share, MPI_INT, received, share, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < share * world_size; i++)
        CHECK_EQUAL(received[i], (world_rank * share + i % share) * RANKS_MAX + i / share);
    MPI_Bcast(sent, LARGE_COUNT, MPI_INT, last, MPI_COMM_WORLD);
    for (int i = 0; i < LARGE_COUNT; i++)
        CHECK_EQUAL(sent[i], i * RANKS_MAX + last);
}

static void traffic(void)
{
    int *sent = test_alloc(LARGE_COUNT * sizeof *sent);
    int *received = test_alloc(LARGE_COUNT * sizeof *received);
    gather_hosts();
    split_by_host();
    receive_from_any_source_in_order();
    exchange_large_messages(sent, received);
    run_collectives(sent, received);
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        puts(hosts[rank]);
    free(sent);
    free(received);
}

const struct test_case test_cases[] = {TEST(traffic, 4), {0}};
