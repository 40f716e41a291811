#include "ompi/coll/shares.h"

/* The shares of consecutive ranks on the circle: two runs of bytes if they pass the last rank. */
struct arc {
    const struct dt_layout *layout;
    int count;
    struct run {
        size_t start, bytes;
    } runs[2];
};

static struct arc arc_of(const struct coll *coll, const struct shares *shares, int first,
                         int64_t ranks)
{
    int size = coll->comm->size;
    size_t start = shares_start(shares, first);
    if (first + ranks <= size)
        return (struct arc){
            shares->layout, 1, {{start, shares_start(shares, (int)(first + ranks)) - start}}};
    return (struct arc){shares->layout,
                        2,
                        {{start, shares_start(shares, size) - start},
                         {0, shares_start(shares, (int)(first + ranks - size))}}};
}

static struct dt_buffer run_in(const void *vector, const struct arc *arc, int i)
{
    return (struct dt_buffer){packed_at(vector, arc->runs[i].start), arc->layout,
                              arc->runs[i].bytes};
}

static void send_arc(struct coll *coll, int peer, const void *vector, struct arc arc)
{
    for (int i = 0; i < arc.count; i++)
        coll_send(coll, peer, run_in(vector, &arc, i));
}

static void receive_arc(struct coll *coll, int peer, void *vector, struct arc arc)
{
    for (int i = 0; i < arc.count; i++)
        coll_receive(coll, peer, run_in(vector, &arc, i));
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Moves the shares of the subtree that begins `offset` after this process. */
static void move_subtree(struct coll *coll, bool sending, int peer, const struct shares *shares,
                         void *vector, int64_t offset, int64_t ranks)
{
    struct arc arc = arc_of(coll, shares, coll_around(coll->comm, coll->comm->rank, offset), ranks);
    if (sending)
        send_arc(coll, peer, vector, arc);
    else
        receive_arc(coll, peer, vector, arc);
    coll_wait(coll);
}

void shares_tree(struct coll *coll, enum direction direction, const struct shares *shares,
                 void *vector, int root)
{
    const struct comm *comm = coll->comm;
    struct tree tree = coll_tree(comm, root);
    int64_t ranks = smaller(tree.span, tree.remaining);
    int parent = tree.place ? coll_around(comm, comm->rank, -tree.span) : root;

    if (direction == FROM_ROOT && tree.place)
        move_subtree(coll, false, parent, shares, vector, 0, ranks);
    for (int64_t turn = 1; turn < tree.span; turn *= 2) {
        /* The largest subtree is served first, and heard last. */
        int64_t child = direction == FROM_ROOT ? tree.span / 2 / turn : turn;
        if (child < ranks)
            move_subtree(coll, direction == FROM_ROOT, coll_around(comm, comm->rank, child), shares,
                         vector, child, smaller(child, ranks - child));
    }
    if (direction == TOWARD_ROOT && tree.place)
        move_subtree(coll, true, parent, shares, vector, 0, ranks);
}

void shares_allgather(struct coll *coll, const struct shares *shares, void *vector, int complete)
{
    const struct comm *comm = coll->comm;
    for (int64_t held = 1; held < comm->size; held *= 2) {
        int64_t ranks = smaller(held, comm->size - held);
        int ahead = coll_around(comm, comm->rank, held);
        int behind = coll_around(comm, comm->rank, -held);
        if (behind != complete)
            send_arc(coll, behind, vector, arc_of(coll, shares, comm->rank, ranks));
        if (comm->rank != complete)
            receive_arc(coll, ahead, vector, arc_of(coll, shares, ahead, ranks));
        coll_wait(coll);
    }
}

/* Each process holds partial results for an arc that begins with its own share, and in each round
 * hands the far half of that arc to the process whose arc begins there. */
static void reduce_by_halving(struct coll *coll, const struct shares *shares, void *vector,
                              const void *in, void *spare)
{
    const struct comm *comm = coll->comm;
    for (int held = comm->size, kept; held > 1; held = kept) {
        int handed = held / 2;
        kept = held - handed;
        int ahead = coll_around(comm, comm->rank, kept);
        struct arc near = arc_of(coll, shares, comm->rank, handed);
        void *arrived = in == vector ? spare : vector;

        send_arc(coll, ahead, in, arc_of(coll, shares, ahead, handed));
        receive_arc(coll, coll_around(comm, comm->rank, -kept), arrived, near);
        if (kept > handed && in != vector) {
            int middle = coll_around(comm, comm->rank, handed);
            coll_copy(coll, shares_at(shares, vector, middle), shares_at(shares, in, middle));
        }
        coll_wait(coll);
        for (int i = 0; i < near.count; i++) {
            size_t start = near.runs[i].start;
            coll_combine(coll, packed_at(vector, start),
                         packed_at(spare == arrived ? spare : in, start), packed_at(vector, start),
                         near.runs[i].bytes);
        }
        in = vector;
    }
}

void shares_reduce(struct coll *coll, const struct shares *shares, void *vector, const void *in,
                   void *spare)
{
    if (coll->reducer.commutative)
        reduce_by_halving(coll, shares, vector, in, spare);
    else
        shares_reduce_in_order(coll, shares, shares_at(shares, vector, coll->comm->rank).base, in,
                               spare);
}

/* Contributions arrive from ever lower ranks, and then from the last rank downwards, so each joins
 * one of two partial results from the left. */
void shares_reduce_in_order(struct coll *coll, const struct shares *shares, void *out,
                            const void *in, void *spare)
{
    const struct comm *comm = coll->comm;
    struct dt_buffer own = shares_at(shares, in, comm->rank);
    const void *lower = coll_pack(coll, own);
    void *upper = packed_at(spare, own.bytes);

    for (int distance = 1; distance < comm->size; distance++) {
        int to = coll_around(comm, comm->rank, distance);
        int from = coll_around(comm, comm->rank, -distance);
        bool begins_upper = from == comm->size - 1;
        coll_send(coll, to, shares_at(shares, in, to));
        coll_receive(coll, from, dt_contiguous(begins_upper ? upper : spare, own.bytes));
        coll_wait(coll);
        if (from < comm->rank) {
            coll_combine(coll, out, spare, lower, own.bytes);
            lower = out;
        } else if (!begins_upper) {
            coll_combine(coll, upper, spare, upper, own.bytes);
        }
    }
    if (comm->rank < comm->size - 1)
        coll_combine(coll, out, lower, upper, own.bytes);
    else
        coll_move(coll, out, lower, own.bytes);
}
