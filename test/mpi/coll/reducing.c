/* The reductions against a model, with a predefined operation and with users' operations.
 * Every process has its own layout. */
#include "test/mpi/coll/trial.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum operation { PREDEFINED, COMMUTATIVE, ORDERED, OPERATIONS };

/* ORDERED composes maps x -> a x + b, which is associative but not commutative. */
static struct item combine(enum operation operation, struct item left, struct item right)
{
    if (operation == ORDERED)
        return (struct item){left.a * right.a, left.b * right.a + right.b};
    if (operation == COMMUTATIVE)
        return (struct item){left.a * right.a, left.b ^ right.b};
    return (struct item){left.a + right.a, left.b + right.b};
}

static void apply(enum operation operation, void *in, void *inout, MPI_Count count,
                  MPI_Datatype type)
{
    MPI_Aint lb, extent, first, span;
    MPI_Type_get_extent(type, &lb, &extent);
    MPI_Type_get_true_extent(type, &first, &span);
    size_t last = (size_t)span / sizeof(uint32_t) - 1;
    for (MPI_Count i = 0; i < count; i++) {
        const uint32_t *left = (void *)MPI_Aint_add((MPI_Aint)in, first + i * extent);
        uint32_t *right = (void *)MPI_Aint_add((MPI_Aint)inout, first + i * extent);
        struct item result = combine(operation, (struct item){left[0], left[last]},
                                     (struct item){right[0], right[last]});
        right[0] = result.a;
        right[last] = result.b;
    }
}

static void commutative(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    apply(COMMUTATIVE, in, inout, *count, *type);
}

static void ordered(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply(ORDERED, in, inout, *count, *type);
}

static enum operation operation;
static MPI_Op op;

/* What a process sends and receives. Its result starts at item `offset`, and is reduced over
 * `sources` peers. */
struct part {
    int reads, writes, offset, sources;
    bool in_place;
};

static void prepare(struct trial *t, struct part part)
{
    /* One datatype serves both buffers, so absolute addresses work only in place. */
    unsigned choices = operation != PREDEFINED ? LAYOUT_WORDS : LAYOUT_ABSOLUTE;
    enum layout layout = (enum layout)((t->draw + (unsigned)world_rank * (t->draw / 7)) % choices);
    if (operation == PREDEFINED && (t->draw + (unsigned)world_rank) % 7 < 3)
        layout = LAYOUT_WORDS;
    if (part.in_place && t->draw % 11 < 3 && layout != LAYOUT_WORDS)
        layout = LAYOUT_ABSOLUTE;

    struct buffer *input = part.in_place ? &t->receive : &t->send;
    buffer_create(input, layout, part.reads);
    if (part.in_place)
        t->send.address = MPI_IN_PLACE;
    else
        buffer_create(&t->receive, layout, part.writes);
    for (int k = 0; k < part.reads; k++)
        buffer_put(input, k, item_for(world_rank, 0, k));
    for (int k = 0; k < part.writes; k++) {
        struct item result = item_for(t->peers[0], 0, part.offset + k);
        for (int peer = 1; peer < part.sources; peer++)
            result = combine(operation, result, item_for(t->peers[peer], 0, part.offset + k));
        buffer_expect(&t->receive, k, result);
    }
}

#define BUFFERS t->send.address, t->receive.address
#define OPERANDS(items) BUFFERS, (items)*t->receive.per_item, t->receive.type, op

static void allreduce(struct trial *t)
{
    prepare(t, (struct part){t->items, t->items, 0, t->peer_count, t->in_place});
    COLLECTIVE(t, Allreduce, Iallreduce, OPERANDS(t->items));
}

static void reduce(struct trial *t)
{
    bool leads = world_rank == t->world_root;
    prepare(t, (struct part){t->root < 0 ? 0 : t->items, leads ? t->items : 0, 0, t->peer_count,
                             t->in_place && leads});
    if (!leads)
        t->receive.address = NULL;
    COLLECTIVE(t, Reduce, Ireduce, OPERANDS(t->items), t->root);
}

static void scans(struct trial *t)
{
    prepare(t, (struct part){t->items, t->items, 0, t->rank + 1, t->in_place});
    COLLECTIVE(t, Scan, Iscan, OPERANDS(t->items));
    prepare(t, (struct part){t->items, t->rank ? t->items : 0, 0, t->rank, t->in_place});
    COLLECTIVE(t, Exscan, Iexscan, OPERANDS(t->items));
}

static void reduce_scatter(struct trial *t)
{
    /* The two groups of an intercommunicator cut up vectors of one length. */
    int each = t->items * (t->inter ? t->peer_count : 1), total = each * t->size;
    prepare(t, (struct part){total, each, t->rank * each, t->peer_count, t->in_place});
    COLLECTIVE(t, Reduce_scatter_block, Ireduce_scatter_block, OPERANDS(each));

    int counts[MOST_RANKS] = {0}, offset = 0;
    for (int rank = 0; rank < t->size; rank++)
        counts[(rank + (int)t->draw) % 3 ? rank : t->size / 2] += each;
    for (int rank = 0; rank < t->rank; rank++)
        offset += counts[rank];
    prepare(t, (struct part){total, counts[t->rank], offset, t->peer_count, t->in_place});
    for (int rank = 0; rank < t->size; rank++)
        counts[rank] *= t->receive.per_item;
    COLLECTIVE(t, Reduce_scatter, Ireduce_scatter, BUFFERS, counts, t->receive.type, op);
}

static void reduce_local(struct trial *t)
{
    prepare(t, (struct part){t->items, t->items, 0, 1, false});
    for (int k = 0; k < t->items; k++) {
        buffer_put(&t->receive, k, item_for(1, 1, k));
        buffer_expect(&t->receive, k, combine(operation, item_for(0, 0, k), item_for(1, 1, k)));
    }
    t->form = FORM_BLOCKING;
    trial_finish(t, MPI_Reduce_local(OPERANDS(t->items)));
}

static void run_all(MPI_Comm (*make)(void), bool inter)
{
    int most = world_size > 12 ? 2048 : world_size > 5 ? 20000 : 100000;
    int most_each = world_size > 12 ? 1 : world_size > 5 ? 129 : 8192;
    for (operation = PREDEFINED; operation < OPERATIONS; operation++) {
        op = MPI_SUM;
        if (operation == COMMUTATIVE)
            MPI_Op_create_c(commutative, true, &op);
        if (operation == ORDERED)
            MPI_Op_create(ordered, false, &op);
        trials_run(make(), "allreduce", most, allreduce);
        trials_run(make(), "reduce", most, reduce);
        trials_run(make(), "reduce_scatter", most_each, reduce_scatter);
        if (!inter)
            trials_run(make(), "scans", world_size > 5 ? 7 : most, scans);
        if (world_size == 1)
            trials_run(make(), "reduce_local", most, reduce_local);
        if (op != MPI_SUM)
            MPI_Op_free(&op);
    }
}

static void results_follow_rank_order_within_a_group(void)
{
    run_all(reversed_world, false);
}

static void each_group_gets_the_result_of_the_other(void)
{
    run_all(uneven_intercommunicator, true);
}

/* Past 1 MiB, in several segments. Rank 0 is a group by itself. */
static void long_vectors_between_groups_follow_rank_order(void)
{
    operation = ORDERED;
    MPI_Op_create(ordered, false, &op);
    trials_run_size(uneven_intercommunicator(), "allreduce", 140001, allreduce);
    trials_run_size(uneven_intercommunicator(), "reduce", 140001, reduce);
    trials_run_size(uneven_intercommunicator(), "reduce_scatter", 140001, reduce_scatter);
    MPI_Op_free(&op);
}

/* Rounding makes sums depend on their order, and signed zeros do that to maxima. */
static void allreduce_gives_every_rank_the_same_bits(void)
{
    enum { MOST = 5000 };
    static double in[MOST], out[MOST], first[MOST];
    test_random_stream((uint64_t)world_rank);
    for (int turn = 0; turn < 6; turn++) {
        int count = (const int[]){32, 500, MOST}[turn % 3];
        bool sum = turn < 3;
        for (int i = 0; i < count; i++)
            in[i] = sum ? 1 / (double)(test_random() % 1000 + 1) : test_random() % 2 ? 0.0 : -0.0;
        MPI_Allreduce(in, out, count, MPI_DOUBLE, sum ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD);
        MPI_Bcast(memcpy(first, out, sizeof out), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        CHECK(memcmp(first, out, (size_t)count * sizeof *out) == 0, "turn %d differs", turn);
    }
}

/* In the later turns, one rank keeps leaving MPI, so that its peers take over its puts. */
static void a_long_allreduce_gives_the_same_bits_in_mapped_memory(void)
{
    enum { COUNT = 150001, BYTES = COUNT * sizeof(double) };
    double *in = test_alloc(BYTES), *expected = test_alloc(BYTES), *mapped;
    MPI_Alloc_mem(2 * BYTES, MPI_INFO_NULL, &mapped);
    test_random_stream((uint64_t)world_rank);
    for (int i = 0; i < COUNT; i++)
        in[i] = mapped[i] = 1 / (double)(test_random() % 1000 + 1);
    MPI_Allreduce(in, expected, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int turn = 0; turn < 6; turn++) {
        double *out = memcpy(mapped + COUNT, in, BYTES);
        MPI_Request request;
        MPI_Iallreduce(turn % 2 ? MPI_IN_PLACE : mapped, out, COUNT, MPI_DOUBLE, MPI_SUM,
                       MPI_COMM_WORLD, &request);
        for (int done = turn < 2 || world_rank != turn % world_size; !done; usleep(100))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(memcmp((char *)out, (char *)expected, BYTES) == 0, "turn %d differs", turn);
    }
    MPI_Free_mem(mapped);
    free(in);
    free(expected);
}

const struct test_case test_cases[] = {
    TEST(results_follow_rank_order_within_a_group, 1),
    TEST(results_follow_rank_order_within_a_group, 2),
    TEST(results_follow_rank_order_within_a_group, 3),
    TEST(results_follow_rank_order_within_a_group, 4),
    TEST(results_follow_rank_order_within_a_group, 7),
    TEST(results_follow_rank_order_within_a_group, 18),
    TEST(each_group_gets_the_result_of_the_other, 2),
    TEST(each_group_gets_the_result_of_the_other, 7),
    TEST(long_vectors_between_groups_follow_rank_order, 3),
    TEST(allreduce_gives_every_rank_the_same_bits, 2),
    TEST(allreduce_gives_every_rank_the_same_bits, 11),
    TEST(a_long_allreduce_gives_the_same_bits_in_mapped_memory, 2),
    TEST(a_long_allreduce_gives_the_same_bits_in_mapped_memory, 5),
    {0},
};
