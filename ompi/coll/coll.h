/* The steps that collective algorithms are written in.
 *
 * An algorithm is straight-line code that sends, receives, waits, copies and combines, and never
 * looks at the data. For a blocking call each step happens at once; for a nonblocking or
 * persistent one it is recorded, and schedule.c plays it later. Between two processes, receives
 * match sends in order.
 *
 * Steps return nothing. After a failure the algorithm runs on to its end, so that no other process
 * is left waiting: it no longer touches memory, and sends messages of the wrong length,
 * which make their receivers fail in turn. So memory that could not be had may be used as if it
 * were there, but only through steps and address_add. */
#ifndef TERN_OMPI_COLL_COLL_H
#define TERN_OMPI_COLL_COLL_H

#include "ompi/coll/op.h"
#include "ompi/comm/comm.h"

/* The most sends and receives between two waits, unless coll_reserve allows more. */
enum { COLL_WINDOW = 16 };

/* A tag is these flags, below the operation's number on its communicator. Blocking collectives
 * happen one after another, so most share the tag 0. The numbers wrap round, so persistent
 * operations, which keep theirs, have a flag. So do an intercommunicator's, which also travel on
 * its local communicator. */
enum coll_tag_flag {
    COLL_TAG_BLOCKING = 0,
    COLL_TAG_SCHEDULED = 1,
    COLL_TAG_PERSISTENT = 2,
    COLL_TAG_INTER = 4,
    COLL_TAG_APART = 8, /* see coll_set_apart */
    COLL_TAG_FLAG_BITS = 4
};

static inline int coll_tag(uint32_t number, unsigned flags)
{
    return (int)((number << COLL_TAG_FLAG_BITS | flags) & INT32_MAX);
}

struct transfer {
    struct pml_request request;
    size_t expected; /* a receive's length */
    bool receiving;
    struct schedule *schedule; /* set while it has a callback */
};

struct coll {
    struct comm *comm; /* whose ranks the steps name */
    int tag;
    int error; /* the first, which has been worded */
    /* Each message goes from one user's buffer to another's. It may then be shorter than its
     * receive, as in point-to-point, and a failure spoils no other message. */
    bool direct;
    struct schedule *recording; /* null while steps happen at once */
    size_t pending;
    struct transfer *transfers;
    struct reducer reducer;
    struct transfer window[COLL_WINDOW];
    struct scratch scratch;
};

enum step_kind { STEP_SEND, STEP_RECEIVE, STEP_WAIT, STEP_COPY, STEP_COMBINE };

struct step {
    enum step_kind kind;
    union {
        struct {
            struct comm *comm;
            int peer;
            struct dt_buffer data;
        } message;
        struct {
            struct dt_buffer to, from;
        } copy;
        struct {
            void *out;
            const void *left, *right;
            size_t bytes;
        } combine;
    };
};

/* What the inline functions below are made of. */
void schedule_record(struct schedule *schedule, const struct step *step);
void schedule_keep(struct schedule *schedule, struct type *type);
void coll_send_later(struct coll *coll, int peer, const struct dt_buffer *data);
COLD void coll_judge(struct coll *coll, const struct transfer *transfer);
COLD void coll_lack_memory(struct coll *coll, size_t bytes);

static inline void coll_init(struct coll *coll, int tag, struct schedule *recording)
{
    coll->tag = tag;
    coll->error = MPI_SUCCESS;
    coll->direct = false;
    coll->recording = recording;
    coll->pending = 0;
    coll->transfers = coll->window;
    scratch_init(&coll->scratch);
}

static inline void coll_release(struct coll *coll)
{
    scratch_end(&coll->scratch);
}

/* Begins a blocking collective. After success, coll_end must follow. */
static inline int coll_begin(struct coll *coll, MPI_Comm comm)
{
    coll_init(coll, COLL_TAG_BLOCKING, NULL);
    return comm_of(comm, &coll->comm);
}

/* `error` is that of the argument checks, which come before any step. */
static inline int coll_end(struct coll *coll, int error)
{
    coll_release(coll);
    return error ? error : coll->error;
}

/* For a collective in which a process whose counts are wrong may send more messages than another
 * receives, with neither waiting: gives it a tag that no later collective has. Every process calls
 * this, between its checks and its first step. */
static inline void coll_set_apart(struct coll *coll)
{
    if (!coll->recording)
        coll->tag = coll_tag(coll->comm->collectives_apart++, COLL_TAG_APART);
}

/* Keeps a type, which may be null, alive for as long as the steps need it. */
static inline void coll_keep(struct coll *coll, struct type *type)
{
    if (UNLIKELY(coll->recording) && type)
        schedule_keep(coll->recording, type);
}

/* Memory that lasts as long as the operation. */
static inline void *coll_scratch(struct coll *coll, size_t bytes)
{
    void *memory = scratch_take(&coll->scratch, bytes);
    if (UNLIKELY(!memory))
        coll_lack_memory(coll, bytes);
    return memory;
}

/* dt_view, for as long as the operation lasts. */
struct dt_buffer coll_view(struct coll *coll, struct dt_buffer buffer);

/* Allows `transfers` sends and receives between waits. Without memory, no step may follow. */
bool coll_reserve(struct coll *coll, size_t transfers);

static inline bool coll_is_spoiled(const struct coll *coll)
{
    return UNLIKELY(coll->error) && !coll->direct;
}

static ALWAYS_INLINE void coll_send(struct coll *coll, int peer, struct dt_buffer data)
{
    struct comm *comm = coll->comm;
    if (UNLIKELY(coll->recording)) {
        schedule_record(coll->recording, &(struct step){STEP_SEND, .message = {comm, peer, data}});
        return;
    }
    if (coll_is_spoiled(coll))
        data = dt_contiguous("", data.bytes == 0);
    if (!pml_send_now(runtime.engine, comm->peers[peer].process,
                      comm_label(comm, CHANNEL_COLLECTIVE, peer, coll->tag), &data))
        coll_send_later(coll, peer, &data);
}

static ALWAYS_INLINE void coll_receive(struct coll *coll, int peer, struct dt_buffer data)
{
    struct comm *comm = coll->comm;
    if (UNLIKELY(coll->recording)) {
        schedule_record(coll->recording,
                        &(struct step){STEP_RECEIVE, .message = {comm, peer, data}});
        return;
    }
    if (coll_is_spoiled(coll))
        data = dt_contiguous(NULL, 0);
    struct transfer *transfer = &coll->transfers[coll->pending++];
    transfer->expected = data.bytes;
    transfer->receiving = true;
    pml_receive(runtime.engine, &transfer->request, &comm->sources,
                comm_pattern(comm, CHANNEL_COLLECTIVE, peer, coll->tag), &data);
}

/* Takes note of how a transfer ended. */
static inline void coll_check(struct coll *coll, const struct transfer *transfer)
{
    const struct pml_result *result = &transfer->request.result;
    if (UNLIKELY(result->status != TERN_OK ||
                 (transfer->receiving && result->bytes != transfer->expected)))
        coll_judge(coll, transfer);
}

/* Waits for every send and receive so far. An algorithm ends with none outstanding. */
static ALWAYS_INLINE void coll_wait(struct coll *coll)
{
    if (UNLIKELY(coll->recording)) {
        schedule_record(coll->recording, &(struct step){.kind = STEP_WAIT});
        return;
    }
    for (size_t i = 0; i < coll->pending; i++) {
        pml_wait(runtime.engine, &coll->transfers[i].request);
        coll_check(coll, &coll->transfers[i]);
    }
    coll->pending = 0;
}

/* A message from this process to itself, which is complete at once. */
void coll_copy(struct coll *coll, struct dt_buffer to, struct dt_buffer from);

static inline void coll_copy_unless_same(struct coll *coll, struct dt_buffer to,
                                         struct dt_buffer from)
{
    if (to.base != from.base || to.layout != from.layout)
        coll_copy(coll, to, from);
}

/* Applies the operation's reducer. */
static ALWAYS_INLINE void coll_combine(struct coll *coll, void *out, const void *left,
                                       const void *right, size_t bytes)
{
    if (UNLIKELY(coll->recording))
        schedule_record(coll->recording,
                        &(struct step){STEP_COMBINE, .combine = {out, left, right, bytes}});
    else if (LIKELY(!coll->error && bytes))
        reducer_apply(&coll->reducer, out, left, right, bytes);
}

/* ---- Shorthands for packed data ---- */

static inline void *packed_at(const void *base, size_t offset)
{
    return address_add(base, (ptrdiff_t)offset);
}

static inline void coll_move(struct coll *coll, void *to, const void *from, size_t bytes)
{
    if (to != from)
        coll_copy(coll, dt_contiguous(to, bytes), dt_contiguous(from, bytes));
}

/* Where a buffer's contents can be put in packed form; coll_unpack then completes the buffer. */
static inline void *coll_room_for(struct coll *coll, struct dt_buffer buffer)
{
    return LIKELY(!buffer.layout) ? buffer.base : coll_scratch(coll, buffer.bytes);
}

static inline void coll_unpack(struct coll *coll, struct dt_buffer buffer, const void *packed)
{
    if (UNLIKELY(buffer.layout))
        coll_copy(coll, buffer, dt_contiguous(packed, buffer.bytes));
}

/* A buffer's contents in packed form. */
static inline void *coll_pack(struct coll *coll, struct dt_buffer buffer)
{
    void *packed = coll_room_for(coll, buffer);
    if (UNLIKELY(buffer.layout))
        coll_copy(coll, dt_contiguous(packed, buffer.bytes), buffer);
    return packed;
}

/* ---- Ranks on a circle. `distance` is at most the size, either way ---- */

static inline int coll_around(const struct comm *comm, int rank, int64_t distance)
{
    int64_t place = rank + distance, size = comm->size;
    return (int)(place < 0 ? place + size : place >= size ? place - size : place);
}

/* Gathers and scatters are mirror images. */
enum direction { TOWARD_ROOT, FROM_ROOT };

static inline void coll_with_parent(struct coll *coll, enum direction direction, int parent,
                                    struct dt_buffer data)
{
    if (direction == TOWARD_ROOT)
        coll_send(coll, parent, data);
    else
        coll_receive(coll, parent, data);
}

static inline void coll_with_child(struct coll *coll, enum direction direction, int child,
                                   struct dt_buffer data)
{
    coll_with_parent(coll, direction == TOWARD_ROOT ? FROM_ROOT : TOWARD_ROOT, child, data);
}

/* A binomial tree. The process that comes `place` after the root has its parent `span` before it,
 * and a child at each smaller power of two after it, as far as there are processes. */
struct tree {
    int64_t place, span, remaining; /* `remaining` counts from this process to the last */
};

static inline struct tree coll_tree(const struct comm *comm, int root)
{
    struct tree tree = {.place = coll_around(comm, comm->rank, -root), .span = 1};
    tree.remaining = comm->size - tree.place;
    while (tree.span < comm->size && !(tree.place & tree.span))
        tree.span *= 2;
    return tree;
}

#endif
