/* The bytes that cross the hosts' eth0 in a collective, against the least that any algorithm sends.
 *
 * Of H hosts, H - 1 must each receive a broadcast's vector, and H - 1 must each send their part of
 * a reduction. The same holds for each block of an allgather or a reduce-scatter, and an allreduce
 * does both. So the least is H - 1 vectors, or twice that, however the ranks are placed. */
#include "test/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 1 << 20, COUNT = BYTES / sizeof(double), REPEATS = 8, ROOT = 1 };
enum { SENT_BYTES_COLUMN = 9 };
static const double MOST_RATIO = 1.25;

static double *out, *in;
static MPI_Comm root_and_others;

static void bcast(void)
{
    MPI_Bcast(out, BYTES, MPI_BYTE, ROOT, MPI_COMM_WORLD);
}

static void reduce(void)
{
    MPI_Reduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, ROOT, MPI_COMM_WORLD);
}

static void allreduce(void)
{
    MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void allgather(void)
{
    int each = BYTES / world_size;
    MPI_Allgather(out, each, MPI_BYTE, in, each, MPI_BYTE, MPI_COMM_WORLD);
}

static void reduce_scatter(void)
{
    MPI_Reduce_scatter_block(out, in, COUNT / world_size, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void reduce_between_groups(void)
{
    MPI_Reduce(out, in, 4 * COUNT, MPI_DOUBLE, MPI_SUM, world_rank == ROOT ? MPI_ROOT : 0,
               root_and_others);
}

static double sent_by_this_host(void)
{
    FILE *file = fopen("/proc/net/dev", "re");
    CHECK(file, "cannot read /proc/net/dev");
    char line[512], *at = NULL;
    while (!at && fgets(line, sizeof line, file))
        at = strstr(line, " eth0:");
    fclose(file);
    CHECK(at, "this host has no eth0");
    at += strlen(" eth0:");
    double value = 0;
    for (int column = 0; column < SENT_BYTES_COLUMN; column++)
        value = strtod(at, &at);
    return value;
}

/* The sum of `value` over the hosts, as their first ranks give it. */
static double over_hosts(MPI_Comm host, double value)
{
    int local_rank;
    MPI_Comm_rank(host, &local_rank);
    value = local_rank == 0 ? value : 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

static double sent_by_all(MPI_Comm host)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return over_hosts(host, sent_by_this_host());
}

static void data_crosses_the_network_no_more_than_it_must(void)
{
    MPI_Comm host, own;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    double hosts = over_hosts(host, 1), worst = 0;
    CHECK(hosts > 1, "this needs several hosts");
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == ROOT, 0, &own);
    MPI_Intercomm_create(own, 0, MPI_COMM_WORLD, world_rank == ROOT ? 0 : ROOT, 0,
                         &root_and_others);
    /* Between groups, the result goes by way of rank 0, which may be on another host. */
    int detour = world_rank != 0;
    MPI_Allreduce(MPI_IN_PLACE, &detour, 1, MPI_INT, MPI_LAND, host);
    MPI_Bcast(&detour, 1, MPI_INT, ROOT, MPI_COMM_WORLD);
    const struct {
        const char *name;
        void (*call)(void);
        double vectors;
    } calls[] = {{"bcast", bcast, hosts - 1},
                 {"reduce", reduce, hosts - 1},
                 {"allreduce", allreduce, 2 * (hosts - 1)},
                 {"allgather", allgather, hosts - 1},
                 {"reduce_scatter", reduce_scatter, hosts - 1},
                 {"reduce between groups", reduce_between_groups, 4 * (hosts - 1 + detour)}};
    out = test_alloc((size_t)4 * BYTES);
    in = test_alloc((size_t)4 * BYTES);
    for (size_t c = 0; c < sizeof calls / sizeof *calls; c++) {
        calls[c].call();
        double before = sent_by_all(host);
        for (int i = 0; i < REPEATS; i++)
            calls[c].call();
        double least = calls[c].vectors * BYTES * REPEATS;
        double ratio = (sent_by_all(host) - before) / least;
        if (world_rank == 0)
            fprintf(stderr, "%s: %.2f times the least\n", calls[c].name, ratio);
        CHECK(ratio > 0.99, "%s sent %.2f times the least over eth0", calls[c].name, ratio);
        worst = ratio > worst ? ratio : worst;
    }
    CHECK(world_rank != 0 || worst <= MOST_RATIO, "a collective sent %.2f times the least", worst);
    free(out);
    free(in);
    MPI_Comm_free(&root_and_others);
    MPI_Comm_free(&own);
    MPI_Comm_free(&host);
}

const struct test_case test_cases[] = {
    TEST(data_crosses_the_network_no_more_than_it_must, 12),
    {0},
};
