#include "ompi/coll/post.h"

#include "opal/sys/fpu.h"

/* A call's posts take neighbouring slots, and leave the previous call's alone. */
enum { SLOTS_PER_CALL = 5, SLOTS_PER_TEAM = 25, MOST_PREFETCHED = 32 };

static struct turn this_turn(const struct coll *coll)
{
    return (struct turn){coll->comm, coll->turns[coll->team.id], coll->team.id};
}

/* The factors are odd and arbitrary. Two posts share a serial once in 2^64. */
static struct pml_post_name name_of(const struct coll *coll, struct turn turn, uint32_t context)
{
    uint32_t calls = (uint32_t)(coll->call + coll->runs);
    uint32_t kind = (uint32_t)coll->tag / COLL_NUMBERS;
    return (struct pml_post_name){
        context + CHANNEL_COLLECTIVE,
        calls * SLOTS_PER_CALL + (turn.team + kind) * SLOTS_PER_TEAM + turn.number,
        coll->call * UINT64_C(0x9e3779b97f4a7c15) + coll->runs * UINT64_C(0xbf58476d1ce4e5b9) +
            (kind * TEAM_IDS + turn.team) * UINT64_C(0x94d049bb133111eb) + turn.number};
}

/* ---- Posting ---- */

static void send_parts(struct coll *coll, const struct post_step *step)
{
    coll->comm = step->turn.comm;
    if (!coll_reserve(coll, (size_t)step->readers.count))
        coll_lack_memory(coll, (size_t)step->readers.count * sizeof(struct transfer));
    /* Unless it is a broadcast's, data that may be sent is a result that has just been written. */
    bool is_fresh = (step->mode & (PML_MAY_SEND | PML_MAY_STREAM)) == PML_MAY_SEND;
    for (int reader = 0; reader < step->readers.count; reader++)
        if (reader != step->readers.own)
            coll_start_send(coll, pml_reader_at(&step->readers, reader),
                            dt_view_part(step->data, (size_t)reader * step->parts.stride,
                                         pml_part_bytes(step->parts, step->data.bytes, reader)),
                            is_fresh ? PML_FRESH : PML_STANDARD);
}

bool post_try(struct coll *coll, const struct post_step *step)
{
    enum pml_post_outcome outcome = PML_POST_REFUSED;
    struct transfer *transfer = coll->transfers;
    if (!coll_has_failed(coll)) {
        struct comm *comm = step->turn.comm;
        struct pml_post *post = &coll->post;
        post->name = name_of(coll, step->turn, comm->context);
        post->tag = coll->tag;
        post->group = &comm->sources;
        post->readers = step->readers;
        post->data = step->data;
        post->parts = step->parts;
        post->mode = step->mode;
        outcome = pml_post(runtime.engine, post, &transfer->request);
    }
    if (outcome == PML_POST_REFUSED) {
        send_parts(coll, step);
    } else if (outcome != PML_POST_DONE) {
        transfer->receiving = false;
        coll->pending = 1;
    }
    return outcome != PML_POST_LATER;
}

void coll_post(struct coll *coll, struct pml_readers readers, struct dt_buffer data,
               struct pml_parts parts, unsigned mode)
{
    struct post_step step = {this_turn(coll), readers, data, parts, mode};
    if (readers.count == (readers.own >= 0))
        return;
    if (UNLIKELY(coll->recording)) {
        if (!coll_reserve(coll, (size_t)readers.count))
            coll_lack_memory(coll, (size_t)readers.count * sizeof(struct transfer));
        schedule_record(coll->recording, &(struct step){STEP_POST, .post = step});
        return;
    }
    do
        coll_wait(coll);
    while (!post_try(coll, &step));
}

/* ---- Reading ---- */

static void combine(const struct reducer *reducer, struct operand_step operands, const void *part,
                    size_t bytes)
{
    reducer_apply(reducer, operands.out, operands.is_left ? part : operands.other,
                  operands.is_left ? operands.other : part, bytes);
}

/* Any thread that polls may do this, and must get the same bits. */
static void consume(struct pml_read *read, const void *part)
{
    struct coll *coll = CONTAINER_OF(read, struct coll, reading.read);
    uint64_t own = fpu_modes();
    if (UNLIKELY(own != coll->reading.fpu_modes))
        fpu_set_modes(coll->reading.fpu_modes);
    combine(&coll->reducer, coll->reading.operands, part, coll->reading.transfer.expected);
    if (UNLIKELY(own != coll->reading.fpu_modes))
        fpu_set_modes(own);
    coll->reading.operands.out = NULL;
}

void read_begin(struct coll *coll, const struct read_step *step)
{
    struct comm *comm = step->turn.comm;
    struct transfer *transfer = &coll->reading.transfer;
    struct pml_read *read = &coll->reading.read;
    struct comm_peer writer = comm_peer(comm, step->writer);
    bool discards = coll_has_failed(coll);
    struct dt_buffer to = discards ? dt_contiguous(NULL, 0) : step->to;
    read->name = name_of(coll, step->turn, writer.context);
    read->group = &comm->sources;
    read->bits = comm_match_bits(comm, CHANNEL_COLLECTIVE, step->writer, coll->tag);
    read->process = writer.process;
    read->reader = step->portion.reader;
    read->total = step->portion.total;
    read->parts = step->portion.parts;
    read->code_if_withdrawn = coll_failure_code(writer.process, MPI_ERR_PROC_ABORTED);
    read->consume = step->operands.out && !discards ? consume : NULL;
    coll->reading.operands = step->operands;
    if (read->consume)
        coll->reading.fpu_modes = fpu_modes();
    transfer->expected = to.bytes;
    transfer->receiving = true;
    pml_read_post(runtime.engine, read, &transfer->request, &to);
}

void read_end(struct coll *coll, const struct read_step *step)
{
    coll_check(coll, &coll->reading.transfer);
    if (UNLIKELY(coll->reading.operands.out) && !coll->error) /* a message came instead */
        combine(&coll->reducer, step->operands, step->to.base, step->to.bytes);
}

static void take_read(struct coll *coll, const struct read_step *step)
{
    if (UNLIKELY(coll->recording)) {
        schedule_record(coll->recording, &(struct step){STEP_READ, .read = *step});
        return;
    }
    read_begin(coll, step);
    pml_wait(runtime.engine, &coll->reading.transfer.request);
    read_end(coll, step);
}

void coll_read(struct coll *coll, int writer, struct post_portion portion, struct dt_buffer to)
{
    take_read(coll, &(struct read_step){this_turn(coll), team_member(&coll->team, writer), portion,
                                        .to = to});
}

/* A user's function may be slow or call MPI, so it gets a copy, outside the engine. */
void coll_read_and_combine(struct coll *coll, int writer, struct post_portion portion, void *spare,
                           struct operand_step operands)
{
    size_t bytes = pml_part_bytes(portion.parts, portion.total, portion.reader);
    bool is_in_place = bytes && coll->reducer.kernel;
    take_read(coll, &(struct read_step){this_turn(coll), team_member(&coll->team, writer), portion,
                                        dt_contiguous(spare, bytes),
                                        is_in_place ? operands : (struct operand_step){0}});
    if (bytes && !is_in_place)
        coll_combine(coll, operands.out, operands.is_left ? spare : operands.other,
                     operands.is_left ? operands.other : spare, bytes);
}

void coll_expect_posts(const struct coll *coll)
{
    const struct team *team = &coll->team;
    if (coll->recording || team->size < 3)
        return;
    for (int distance = 1; distance < team->size && distance <= MOST_PREFETCHED; distance++) {
        struct comm_peer writer =
            comm_peer(coll->comm, team_member(team, team_rank_after(team, team->rank, distance)));
        pml_prefetch_post(runtime.engine, writer.process,
                          name_of(coll, this_turn(coll), writer.context));
    }
}
