/* What the two sides of a shuffle share: memory, the arithmetic of stripes, and messages. */
#include "ompi/io/shuffle.h"

#include <stdlib.h>

/* A run's members have 32 bits. */
enum { WINDOW_MOST = 1 << 30 };

static bool side_init(struct side *side, struct shuffle *shuffle, size_t peers, size_t window)
{
    side->shuffle = shuffle;
    side->peer_count = peers;
    if (!peers)
        return true;
    bool complete = (side->next_rounds = calloc(peers, sizeof *side->next_rounds));
    for (struct round *round = side->rounds; round < side->rounds + 2; round++)
        complete = complete && (round->parts = calloc(peers, sizeof *round->parts)) &&
                   (!window || (round->window = malloc(window)));
    return complete;
}

int shuffle_new(struct file *file, bool writes, const struct batch *batch, struct shuffle **shuffle)
{
    struct shuffle *self = *shuffle = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->file = file;
    self->writes = writes;
    self->batch = *batch;
    self->stream = dt_view(&self->stream_room, batch->memory);
    self->stripe = (size_t)file->hints.striping_unit;
    self->window =
        size_min(size_min(self->stripe, WINDOW_MOST), (size_t)(file->hints.cb_buffer_size + 1) / 2);
    self->windows_per_stripe = (self->stripe - 1) / self->window + 1;
    self->aggregator_count = (size_t)file->hints.cb_nodes;
    while (self->index < self->aggregator_count &&
           file->aggregators[self->index] != file->comm->rank)
        self->index++;
    size_t clients = self->index < self->aggregator_count ? (size_t)file->comm->size : 0;
    if (!side_init(&self->client, self, batch->memory.bytes ? self->aggregator_count : 0, 0) ||
        !side_init(&self->aggregator, self, clients, self->window) ||
        (clients && !(self->covered = malloc((self->window / 64 + 1) * sizeof *self->covered))))
        return error_fail(
            MPI_ERR_NO_MEM,
            "no memory for collective buffers of %zu bytes; lower the hint cb_buffer_size",
            2 * self->window);
    return MPI_SUCCESS;
}

static void side_free(struct side *side)
{
    free(side->next_rounds);
    for (struct round *round = side->rounds; round < side->rounds + 2; round++) {
        free(round->parts);
        free(round->window);
    }
}

void shuffle_free(struct shuffle *shuffle)
{
    if (!shuffle)
        return;
    side_free(&shuffle->client);
    side_free(&shuffle->aggregator);
    free(shuffle->covered);
    free(shuffle->old_bytes);
    free(shuffle);
}

void shuffle_start(struct shuffle *shuffle, struct runner *runner,
                   void (*then)(void *, int, size_t), void *argument)
{
    shuffle->runner = runner;
    shuffle->then = then;
    shuffle->argument = argument;
    shuffle->busy_sides = 2;
    client_start(&shuffle->client);
    aggregator_start(&shuffle->aggregator);
}

void shuffle_refuse(struct shuffle *shuffle)
{
    static struct runner any_thread;
    shuffle->runner = &any_thread;
    shuffle->file->refused = shuffle;
    client_refuse(&shuffle->client);
    aggregator_refuse(&shuffle->aggregator);
}

void side_finish(struct side *side)
{
    struct shuffle *shuffle = side->shuffle;
    if (--shuffle->busy_sides)
        return;
    int error = failure_recall(&shuffle->aggregator.failure);
    shuffle->then(shuffle->argument, error ? error : failure_recall(&shuffle->client.failure),
                  shuffle->moved);
}

/* ---- Stripes ---- */

struct span shuffle_window(const struct shuffle *shuffle, size_t aggregator, uint64_t round)
{
    size_t stripe = round / shuffle->windows_per_stripe * shuffle->aggregator_count + aggregator;
    size_t begin = stripe * shuffle->stripe + round % shuffle->windows_per_stripe * shuffle->window;
    return (struct span){begin, size_min(begin + shuffle->window, (stripe + 1) * shuffle->stripe)};
}

uint64_t shuffle_first_round(const struct shuffle *shuffle, size_t aggregator, struct span range)
{
    size_t stripe = range.begin / shuffle->stripe, owner = stripe % shuffle->aggregator_count;
    uint64_t round =
        (stripe / shuffle->aggregator_count + (owner > aggregator)) * shuffle->windows_per_stripe;
    if (owner == aggregator)
        round += range.begin % shuffle->stripe / shuffle->window;
    return range.begin < range.end && shuffle_window(shuffle, aggregator, round).begin < range.end
               ? round
               : NO_ROUND;
}

uint64_t side_next_round(const struct side *side)
{
    uint64_t round = NO_ROUND;
    for (size_t peer = 0; peer < side->peer_count; peer++)
        round = size_min(round, side->next_rounds[peer]);
    return round;
}

/* ---- Messages ---- */

/* A side awaits its messages one by one, but the data is to travel while a window is moved. */
static void leave_running(const struct side *side, struct part *part, enum file_tag tag)
{
    if (tag == TAG_DATA && side->shuffle->runner->has_workers)
        pml_leave(runtime.engine, &part->messages[tag].request);
}

/* Headers are synchronous, so that no client runs ahead and fills an aggregator's memory. */
void side_send(struct side *side, struct part *part, int rank, enum file_tag tag,
               struct dt_buffer data)
{
    const struct comm *comm = side->shuffle->file->comm;
    part->messages[tag].side = side;
    struct comm_address to = comm_address(comm, CHANNEL_USER, rank, (int)tag);
    pml_send(runtime.engine, &part->messages[tag].request, to.process, to.envelope, &data,
             tag == TAG_HEADER ? PML_SYNCHRONOUS : PML_STANDARD);
    leave_running(side, part, tag);
}

void side_receive(struct side *side, struct part *part, int rank, enum file_tag tag,
                  struct dt_buffer data)
{
    const struct comm *comm = side->shuffle->file->comm;
    part->messages[tag].side = side;
    pml_receive(runtime.engine, &part->messages[tag].request,
                rank == MATCH_ANY ? &file_any_survivor : &comm->sources,
                comm_match_bits(comm, CHANNEL_USER, rank, (int)tag), &data);
    leave_running(side, part, tag);
}

static void resume(struct pml_request *request)
{
    struct side *side = CONTAINER_OF(request, struct message, request)->side;
    side->resume(side);
}

bool side_awaits(struct side *side, struct round *round)
{
    const size_t tags = LENGTH_OF(round->parts->messages);
    for (; round->finished < round->count * tags; round->finished++) {
        struct message *message =
            &round->parts[round->finished / tags].messages[round->finished % tags];
        if (!message->side)
            continue;
        if (runner_when_done(side->shuffle->runner, &message->request, resume))
            return true;
        message->side = NULL;
        if (message->request.result.status != TERN_OK) {
            pml_describe_error(runtime.engine, &message->request);
            failure_note(&side->failure, error_class_of(message->request.result.status));
        }
    }
    round->finished = 0;
    return false;
}

void round_clear(struct round *round)
{
    for (struct part *part = round->parts; round->count; round->count--, part++) {
        free(part->runs);
        dt_layout_release(&part->layout);
        memset(part, 0, sizeof *part);
    }
}
