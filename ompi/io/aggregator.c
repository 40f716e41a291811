/* The side of a shuffle that has the file. */
#include "ompi/io/shuffle.h"

#include <stdlib.h>

/* From AWAIT_PREVIOUS on, a stage concerns the previous round. */
enum stage { LISTEN, AWAIT_HEADERS, AWAIT_RUNS, TRANSFER, AWAIT_PREVIOUS, END_PREVIOUS, STAGES };

static void listen_to_clients(struct side *side, struct round *round)
{
    const uint64_t number = side_next_round(side);
    if (number == NO_ROUND)
        return;
    round->range = shuffle_window(side->shuffle, side->shuffle->index, number);
    for (int rank = 0; rank < (int)side->peer_count; rank++) {
        if (side->next_rounds[rank] != number)
            continue;
        struct part *part = &round->parts[round->count++];
        part->peer = rank;
        side_receive(side, part, rank, TAG_HEADER,
                     dt_contiguous(&part->header, sizeof part->header));
    }
}

static void read_header(struct side *side, struct part *part)
{
    struct header *header = &part->header;
    if (part->messages[TAG_HEADER].request.result.status != TERN_OK ||
        header->next_round <= side->next_rounds[part->peer])
        *header = (struct header){.next_round = NO_ROUND};
    side->next_rounds[part->peer] = header->next_round;
    if (header->run_count <= LENGTH_OF(header->runs))
        return;
    if (!(part->runs = calloc(header->run_count, sizeof *part->runs))) {
        failure_note(&side->failure, error_no_memory());
        header->run_count = 0;
    }
    side_receive(side, part, part->peer, TAG_RUNS,
                 dt_contiguous(part->runs, header->run_count * sizeof *part->runs));
}

static int lay_out(struct part *part, size_t window)
{
    struct dt_list list = {0};
    enum tern_status status = TERN_OK;
    const struct run *runs = part_runs(part);
    for (const struct run *run = runs; status == TERN_OK && run < runs + part->header.run_count;
         run++) {
        struct dt_layout block = dt_layout_block(run->size);
        block.extent = run->stride;
        if (run->size && run->count &&
            run->offset + (uint64_t)(run->count - 1) * run->stride + run->size <= window)
            status = dt_list_add(&list, &block, run->count, run->offset);
        else
            status = status_fail(TERN_FAILED, "rank %d named bytes outside a stripe", part->peer);
    }
    if (status == TERN_OK)
        status = dt_list_finish(&list, &part->layout);
    dt_list_discard(&list);
    return status == TERN_OK ? MPI_SUCCESS : error_class_of(status);
}

/* A part's bytes that lie before `reached` in the window. */
static struct dt_buffer place_of(const struct round *round, const struct part *part, size_t reached)
{
    const struct dt_layout *layout = &part->layout;
    size_t bytes = layout_position(layout, (struct span){0, layout->size}, reached);
    return layout->node ? (struct dt_buffer){round->window, layout, bytes}
                        : dt_contiguous(round->window + layout->offset, bytes);
}

static void lay_out_round(struct side *side, struct round *round)
{
    round->reached = span_bytes(round->range);
    for (size_t i = 0; i < round->count; i++)
        failure_note(&side->failure, lay_out(&round->parts[i], round->reached));
}

static void begin_transfers(struct side *side, struct round *round)
{
    const bool writes = side->shuffle->writes;
    const size_t reached = !writes && side->failure.error ? 0 : round->reached;
    for (size_t i = 0; i < round->count; i++) {
        struct part *part = &round->parts[i];
        if (part->header.bytes)
            (writes ? side_receive : side_send)(side, part, part->peer, TAG_DATA,
                                                place_of(round, part, reached));
    }
}

static struct round *round_of_stage(struct side *side)
{
    return &side->rounds[side->turn ^ (side->stage >= AWAIT_PREVIOUS)];
}

static void run(struct side *side);

static void move_window(void *argument)
{
    struct side *side = argument;
    struct round *round = round_of_stage(side);
    failure_note(&side->failure, window_move(side->shuffle, round, &round->reached));
    side->stage++;
    run(side);
}

/* True if the window is to be moved now. The side then resumes at its next stage. */
static bool defers_window(struct side *side, const struct round *round, bool writes)
{
    if (side->shuffle->writes != writes || !round->count || side->failure.error)
        return false;
    runner_defer(side->shuffle->runner, WORK_FILE, move_window, side);
    return true;
}

/* A round's data travels while the previous window is written, or the next is read. */
static void run(struct side *side)
{
    for (;; side->stage = (side->stage + 1) % STAGES) {
        struct round *round = round_of_stage(side);
        if (side_awaits(side, round))
            return;
        switch (side->stage) {
        case LISTEN:
            listen_to_clients(side, round);
            break;
        case AWAIT_HEADERS:
            for (size_t i = 0; i < round->count; i++)
                read_header(side, &round->parts[i]);
            break;
        case AWAIT_RUNS:
            lay_out_round(side, round);
            if (defers_window(side, round, false))
                return;
            break;
        case TRANSFER:
            begin_transfers(side, round);
            break;
        case AWAIT_PREVIOUS:
            if (defers_window(side, round, true))
                return;
            break;
        default:
            round_clear(round);
            if (!side->rounds[side->turn].count) {
                side_finish(side);
                return;
            }
            side->turn ^= 1;
        }
    }
}

void aggregator_start(struct side *side)
{
    const struct shuffle *shuffle = side->shuffle;
    side->resume = run;
    for (size_t i = 0; i < side->peer_count; i++) {
        const struct summary *client = &shuffle->file->agreement.summaries[i];
        side->next_rounds[client->rank] =
            shuffle_first_round(shuffle, shuffle->index, client->range);
    }
    run(side);
}

/* Takes any client's header, and ends the messages that follow it with no bytes moved. */
static void turn_away(struct side *side)
{
    const struct dt_buffer nothing = dt_contiguous(NULL, 0);
    struct round *round = side->rounds;
    struct part *part = round->parts;
    while (!side_awaits(side, round)) {
        const struct pml_result *heard = &part->messages[TAG_HEADER].request.result;
        if (side->stage == LISTEN) {
            side->stage = AWAIT_HEADERS;
            side_receive(side, part, MATCH_ANY, TAG_HEADER,
                         dt_contiguous(&part->header, sizeof part->header));
            continue;
        }
        side->stage = LISTEN;
        if (heard->status != TERN_OK)
            continue;
        if (part->header.run_count > LENGTH_OF(part->header.runs))
            side_receive(side, part, heard->source, TAG_RUNS, nothing);
        if (part->header.bytes)
            (side->shuffle->writes ? side_receive : side_send)(side, part, heard->source, TAG_DATA,
                                                               nothing);
    }
}

void aggregator_refuse(struct side *side)
{
    if (!side->peer_count)
        return;
    side->resume = turn_away;
    side->rounds->count = 1;
    turn_away(side);
}
