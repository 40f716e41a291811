#include "test/mpi/coll/reductions.h"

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

void operation_begin(enum operation chosen)
{
    operation = chosen;
    op = MPI_SUM;
    if (operation == COMMUTATIVE)
        MPI_Op_create_c(commutative, true, &op);
    if (operation == ORDERED)
        MPI_Op_create(ordered, false, &op);
}

void operation_end(void)
{
    if (op != MPI_SUM)
        MPI_Op_free(&op);
}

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

void trial_allreduce(struct trial *t)
{
    prepare(t, (struct part){t->items, t->items, 0, t->peer_count, t->in_place});
    COLLECTIVE(t, Allreduce, Iallreduce, OPERANDS(t->items));
}

void trial_reduce(struct trial *t)
{
    bool leads = world_rank == t->world_root;
    prepare(t, (struct part){t->root < 0 ? 0 : t->items, leads ? t->items : 0, 0, t->peer_count,
                             t->in_place && leads});
    if (!leads)
        t->receive.address = NULL;
    COLLECTIVE(t, Reduce, Ireduce, OPERANDS(t->items), t->root);
}

void trial_scans(struct trial *t)
{
    prepare(t, (struct part){t->items, t->items, 0, t->rank + 1, t->in_place});
    COLLECTIVE(t, Scan, Iscan, OPERANDS(t->items));
    prepare(t, (struct part){t->items, t->rank ? t->items : 0, 0, t->rank, t->in_place});
    COLLECTIVE(t, Exscan, Iexscan, OPERANDS(t->items));
}

void trial_reduce_scatter(struct trial *t)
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

void trial_reduce_local(struct trial *t)
{
    prepare(t, (struct part){t->items, t->items, 0, 1, false});
    for (int k = 0; k < t->items; k++) {
        buffer_put(&t->receive, k, item_for(1, 1, k));
        buffer_expect(&t->receive, k, combine(operation, item_for(0, 0, k), item_for(1, 1, k)));
    }
    t->form = FORM_BLOCKING;
    trial_finish(t, MPI_Reduce_local(OPERANDS(t->items)));
}
