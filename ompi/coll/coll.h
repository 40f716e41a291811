/* The steps that collective algorithms are written in.
 *
 * An algorithm is straight-line code that sends, receives, waits, copies and combines, and never
 * looks at the data. For a blocking call each step happens at once; for a nonblocking or
 * persistent one it is recorded, and schedule.c plays it later. Steps name processes by their ranks
 * in the current team. Between two processes, receives match sends in order.
 *
 * Steps return nothing. After a failure the algorithm runs on to its end, so that no other process
 * is left waiting: it no longer touches memory, and sends its error class in place of each message,
 * which makes the receivers fail in turn. So an algorithm need not check its scratch memory for
 * null, as long as it uses it only through steps and address_add.
 *
 * No algorithm may rely on buffering: a send may wait until its receive has been posted. */
#ifndef TERN_OMPI_COLL_COLL_H
#define TERN_OMPI_COLL_COLL_H

#include "ompi/coll/op.h"
#include "ompi/coll/placement.h"
#include "ompi/coll/tag.h"
#include "pml/slots/slots.h"

/* The most sends and receives between two waits, unless coll_reserve allows more. */
enum { COLL_WINDOW = 16 };

enum { EVERY_RANK = -1 }; /* as a root */

struct transfer {
    struct pml_request request;
    size_t expected; /* a receive's length */
    bool receiving;
    struct schedule *schedule; /* set while it has a callback */
};

enum coll_delivery {
    COLL_FORWARDED, /* a message may hold what came in others, so after a failure none can be sent
                     */
    /* Each message goes from one user's buffer to another's. It may then be shorter than its
     * receive, as in point-to-point, and a failure affects no other message. */
    COLL_DIRECT,
    COLL_DIRECT_SPARSE, /* the same, but a block must be empty on both sides or on neither */
};

enum coll_state {
    COLL_RUNNING,
    COLL_FAILED,    /* sends pass the error on, and receives discard what comes */
    COLL_ABANDONED, /* by every process at the same step, so nothing more is sent or received */
};

/* See coll_spare. */
struct spares {
    uint8_t used[TEAM_IDS];
    struct spare {
        void *memory;
        size_t bytes;
    } blocks[TEAM_IDS][5];
};

/* The next three are for post.h. Which part of a post a reader gets: */
struct post_portion {
    int reader;
    size_t total;
    struct pml_parts parts;
};

struct operand_step {
    void *out; /* null if nothing is to be combined */
    const void *other;
    bool is_left;
};

struct turn {
    struct comm *comm;
    uint32_t number, team;
};

struct coll {
    struct comm *comm;
    struct team team;
    const struct placement *placement; /* of the local group; null if it is ignored */
    bool is_users;                     /* the user's rules apply */
    int tag;
    int error;       /* the first, whose message has been set */
    uint32_t origin; /* the process in which it arose */
    enum coll_delivery delivery;
    enum coll_state state;
    struct schedule *recording; /* null while steps happen at once */
    size_t pending, capacity;
    struct transfer *transfers;
    struct reducer reducer;
    struct spares *spares;   /* null outside an algorithm with stages */
    struct schedule *branch; /* see coll_fork; may be null */

    /* For post.c. */
    uint64_t call, runs; /* the call's number, which never wraps; and how often it has started */
    uint32_t turns[TEAM_IDS];
    struct pml_post post;
    struct {
        struct pml_read read;
        struct transfer transfer;
        struct operand_step operands;
        uint64_t fpu_modes;
    } reading;

    struct transfer window[COLL_WINDOW];
    struct scratch scratch;
};

typedef void coll_continuation(struct coll *coll, void *argument);

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_WAIT,
    STEP_COPY,
    STEP_COMBINE,
    STEP_DELIVER,
    STEP_COMPARE,
    STEP_THEN,
    STEP_CALL,
    STEP_POST,
    STEP_READ,
    STEP_FORK,
    STEP_JOIN,
};

struct post_step {
    struct turn turn;
    struct pml_readers readers;
    struct dt_buffer data;
    struct pml_parts parts;
    unsigned mode;
};

struct read_step {
    struct turn turn;
    int writer;
    struct post_portion portion;
    struct dt_buffer to;
    struct operand_step operands;
};

/* In a step, a process is a rank of the communicator. */
struct step {
    enum step_kind kind;
    union {
        struct {
            struct comm *comm;
            int peer;
            unsigned mode; /* of a send */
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
        enum coll_delivery delivery;
        const uint64_t *digests;
        struct {
            coll_continuation *function;
            void *argument;
        } then;
        struct {
            void (*function)(const void *argument);
            const void *argument;
        } call;
        struct post_step post;
        struct read_step read;
        struct {
            size_t begin, end; /* of the branch's steps */
        } fork;
    };
};

/* What the inline functions below are made of. */
void schedule_record(struct schedule *schedule, const struct step *step);
void schedule_keep(struct schedule *schedule, struct type *type);
void coll_send_later(struct coll *coll, int peer, const struct dt_buffer *data, unsigned mode);
COLD void coll_send_failure(struct coll *coll, int peer);
COLD void coll_make_room(struct coll *coll);
void schedule_release_branch(struct schedule *branch);
COLD void coll_note_failure(struct coll *coll, const struct transfer *transfer);
COLD void coll_lack_memory(struct coll *coll, size_t bytes);

/* Makes the operation fail with an error whose message has been set, unless it has failed already.
 */
COLD void coll_fail(struct coll *coll, int error);

/* What a failed process sends in place of a message. */
enum { COLL_CLASS_BITS = 8 };
static inline uint32_t coll_failure_code(uint32_t origin, int error)
{
    return origin << COLL_CLASS_BITS | (uint32_t)error;
}

/* For each run of the steps. */
static inline void coll_reset(struct coll *coll)
{
    coll->error = MPI_SUCCESS;
    coll->delivery = COLL_FORWARDED;
    coll->state = COLL_RUNNING;
}

/* Makes all of a communicator's processes the team of the steps that follow. */
static inline void coll_use(struct coll *coll, struct comm *comm)
{
    const struct placement *placement = comm->local ? NULL : coll->placement;
    coll->comm = comm;
    coll->team = (struct team){.size = comm->size,
                               .rank = comm->rank,
                               .hosts = placement ? placement->hosts : 1,
                               .is_shared = placement && placement->is_shared,
                               .split = placement ? placement->split : NULL};
}

static inline void spares_init(struct spares *spares)
{
    *spares = (struct spares){0};
}

/* Makes a part of them the team, for one algorithm. */
static inline void coll_enter_stage(struct coll *coll, const struct team *team)
{
    coll->team = *team;
    coll->spares->used[team->id] = 0;
}

/* For the library's own operations, which use only messages and need no placement. */
static inline void coll_init(struct coll *coll, struct comm *comm, int tag,
                             struct schedule *recording)
{
    coll_reset(coll);
    coll->placement = NULL;
    coll->is_users = false;
    coll_use(coll, comm);
    coll->tag = tag;
    coll->recording = recording;
    coll->pending = 0;
    coll->capacity = COLL_WINDOW;
    coll->transfers = coll->window;
    coll->spares = NULL;
    coll->branch = NULL;
    scratch_init(&coll->scratch);
}

/* After coll_init, for the user's call that has just been given its tag. */
static inline int coll_locate(struct coll *coll, enum collective_form form)
{
    struct comm *comm = coll->comm;
    int error = placement_of(comm_local(comm), &coll->placement);
    coll_use(coll, comm);
    coll->is_users = true;
    coll->call = comm->collectives[form];
    coll->runs = 0;
    memset(coll->turns, 0, sizeof coll->turns);
    return error;
}

static inline void coll_release(struct coll *coll)
{
    if (UNLIKELY(coll->branch))
        schedule_release_branch(coll->branch);
    scratch_end(&coll->scratch);
}

/* Begins a blocking collective. After success, coll_end must follow. */
static inline int coll_begin(struct coll *coll, MPI_Comm handle)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (UNLIKELY(error))
        return error;
    coll_init(coll, comm, coll_next_tag(comm, COLLECTIVE_BLOCKING), NULL);
    return coll_locate(coll, COLLECTIVE_BLOCKING);
}

/* `error` is that of the argument checks, which come before any step. */
static inline int coll_end(struct coll *coll, int error)
{
    coll_release(coll);
    return error ? error : coll->error;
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

void *coll_stage_spare(struct coll *coll, size_t bytes);

/* Memory that only steps touch, and that lasts as long as the current algorithm. A stage that runs
 * for each of many segments gets the same each time. */
static inline void *coll_spare(struct coll *coll, size_t bytes)
{
    return UNLIKELY(coll->spares) ? coll_stage_spare(coll, bytes) : coll_scratch(coll, bytes);
}

/* dt_view, for as long as the operation lasts. */
struct dt_buffer coll_view(struct coll *coll, struct dt_buffer buffer);

/* Allows `transfers` sends and receives between waits. None may be pending. False without memory,
 * which changes nothing and is not a failure of the operation. */
bool coll_reserve(struct coll *coll, size_t transfers);

static inline bool coll_has_failed(const struct coll *coll)
{
    return UNLIKELY(coll->state != COLL_RUNNING);
}

/* For the steps that follow. An operation that has failed stays so. */
static inline void coll_deliver(struct coll *coll, enum coll_delivery delivery)
{
    if (UNLIKELY(coll->recording))
        schedule_record(coll->recording, &(struct step){STEP_DELIVER, .delivery = delivery});
    else
        coll->delivery = delivery;
}

/* Abandons the operation if two digests differ, which they must do in all processes or in none:
 * that of the blocks which are sent, and that of the blocks which are expected. */
void coll_compare(struct coll *coll, const uint64_t digests[2]);

/* For steps that depend on data: calls `function` once the steps so far are complete, even after a
 * failure, to take the next ones. It must be the caller's last step, and follow a wait. The
 * function may take as many as two tree collectives need. Not for persistent operations. */
void coll_then(struct coll *coll, coll_continuation *function, void *argument);

/* A step that rearranges scratch memory, unless the operation has failed. The argument is copied.
 */
void coll_call(struct coll *coll, void (*function)(const void *), const void *argument,
               size_t bytes);

/* These two happen at once, and `peer` is a rank of the communicator. */
static ALWAYS_INLINE void coll_start_send(struct coll *coll, int peer, struct dt_buffer data,
                                          unsigned mode)
{
    struct comm *comm = coll->comm;
    if (coll_has_failed(coll)) {
        coll_send_failure(coll, peer);
        return;
    }
    struct comm_address to = comm_address(comm, CHANNEL_COLLECTIVE, peer, coll->tag);
    if (!pml_send_now(runtime.engine, to.process, to.envelope, &data))
        coll_send_later(coll, peer, &data, mode);
}

static ALWAYS_INLINE void coll_start_receive(struct coll *coll, int peer, struct dt_buffer data)
{
    struct comm *comm = coll->comm;
    if (coll_has_failed(coll)) {
        if (coll->state == COLL_ABANDONED)
            return;
        coll_make_room(coll);
        data = dt_contiguous(NULL, 0);
    }
    struct transfer *transfer = &coll->transfers[coll->pending++];
    transfer->expected = data.bytes;
    transfer->receiving = true;
    pml_receive(runtime.engine, &transfer->request, &comm->sources,
                comm_match_bits(comm, CHANNEL_COLLECTIVE, peer, coll->tag), &data);
}

/* `mode` is PML_STANDARD or PML_FRESH. */
static ALWAYS_INLINE void coll_send_as(struct coll *coll, int peer, struct dt_buffer data,
                                       unsigned mode)
{
    peer = team_member(&coll->team, peer);
    if (UNLIKELY(coll->recording))
        schedule_record(coll->recording,
                        &(struct step){STEP_SEND, .message = {coll->comm, peer, mode, data}});
    else
        coll_start_send(coll, peer, data, mode);
}

static ALWAYS_INLINE void coll_send(struct coll *coll, int peer, struct dt_buffer data)
{
    coll_send_as(coll, peer, data, PML_STANDARD);
}

static ALWAYS_INLINE void coll_receive(struct coll *coll, int peer, struct dt_buffer data)
{
    peer = team_member(&coll->team, peer);
    if (UNLIKELY(coll->recording))
        schedule_record(coll->recording,
                        &(struct step){STEP_RECEIVE, .message = {coll->comm, peer, .data = data}});
    else
        coll_start_receive(coll, peer, data);
}

static inline void coll_send_or_receive(struct coll *coll, bool sending, int peer,
                                        struct dt_buffer data)
{
    if (sending)
        coll_send(coll, peer, data);
    else
        coll_receive(coll, peer, data);
}

/* Takes note of how a transfer ended. */
static inline void coll_check(struct coll *coll, const struct transfer *transfer)
{
    const struct pml_result *result = &transfer->request.result;
    if (UNLIKELY(result->status != TERN_OK ||
                 (transfer->receiving && result->bytes != transfer->expected)))
        coll_note_failure(coll, transfer);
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
    return LIKELY(!buffer.layout) ? buffer.base : coll_spare(coll, buffer.bytes);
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

/* ---- Trees ---- */

/* Gathers and scatters are mirror images. */
enum direction { TOWARD_ROOT, FROM_ROOT };

static inline void coll_with_parent(struct coll *coll, enum direction direction, int parent,
                                    struct dt_buffer data)
{
    coll_send_or_receive(coll, direction == TOWARD_ROOT, parent, data);
}

static inline void coll_with_child(struct coll *coll, enum direction direction, int child,
                                   struct dt_buffer data)
{
    coll_send_or_receive(coll, direction == FROM_ROOT, child, data);
}

/* A binomial tree. The process that comes `relative` ranks after the root has its parent `span`
 * before it, and a child at each smaller power of two after it, as far as there are processes. */
struct tree {
    int64_t relative, span, remaining; /* `remaining` counts from this process to the last */
};

static inline struct tree coll_tree(const struct team *team, int root)
{
    struct tree tree = {.relative = team_rank_after(team, team->rank, -root), .span = 1};
    tree.remaining = team->size - tree.relative;
    while (tree.span < team->size && !(tree.relative & tree.span))
        tree.span *= 2;
    return tree;
}

/* How many processes this one's subtree has, itself included. */
static inline int64_t tree_size(struct tree tree)
{
    return tree.span < tree.remaining ? tree.span : tree.remaining;
}

#endif
