/* The side of a shuffle that has the user's data. */
#include "ompi/io/shuffle.h"

#include <stdlib.h>

enum { SEGMENTS = 256 };

/* The user's bytes at some positions. The engine can copy them only once if they are one block. */
static struct dt_buffer slice(const struct shuffle *shuffle, struct span positions)
{
    const struct batch *batch = &shuffle->batch;
    const size_t skip = positions.begin - batch->position, bytes = span_bytes(positions);
    struct iovec block = {0};
    if (dt_segments(&batch->memory, skip, bytes, &block, &(size_t){1}) == bytes)
        return dt_contiguous(block.iov_base, bytes);
    return dt_view_part(shuffle->stream, skip, bytes);
}

/* False without memory. */
static bool add_block(struct part *part, uint32_t offset, uint32_t size)
{
    const uint32_t count = part->header.run_count;
    struct run *runs = part->runs ? part->runs : part->header.runs;
    if (count && runs[count - 1].size == size) {
        struct run *last = &runs[count - 1];
        if (last->count == 1)
            last->stride = offset - last->offset;
        if (offset == last->offset + last->count * last->stride) {
            last->count++;
            return true;
        }
    }
    if (count >= LENGTH_OF(part->header.runs) && !(count & (count - 1))) {
        if (!(runs = reallocarray(part->runs, 2 * (size_t)count, sizeof *runs)))
            return false;
        if (!part->runs)
            memcpy(runs, part->header.runs, sizeof part->header.runs);
        part->runs = runs;
    }
    runs[part->header.run_count++] = (struct run){offset, size, size, 1};
    return true;
}

static bool describe(struct part *part, const struct dt_layout *view, struct span positions,
                     size_t origin)
{
    const struct dt_buffer in_window = {address_add(NULL, -(ptrdiff_t)origin), view, positions.end};
    while (span_bytes(positions)) {
        struct iovec blocks[SEGMENTS];
        size_t count = LENGTH_OF(blocks);
        positions.begin +=
            dt_segments(&in_window, positions.begin, span_bytes(positions), blocks, &count);
        for (size_t i = 0; i < count; i++)
            if (!add_block(part, (uint32_t)(uintptr_t)blocks[i].iov_base,
                           (uint32_t)blocks[i].iov_len))
                return false;
    }
    return true;
}

/* The aggregator's first round that may hold any of the batch's bytes from an offset on. */
static uint64_t round_from(const struct shuffle *shuffle, size_t aggregator, size_t offset)
{
    const struct file_view *view = &shuffle->file->view;
    struct span rest = batch_positions(&shuffle->batch);
    rest.begin = layout_position(&view->layout, rest, offset);
    return span_bytes(rest) ? shuffle_first_round(shuffle, aggregator, file_view_hull(view, rest))
                            : NO_ROUND;
}

static void begin_part(struct side *side, struct part *part, size_t aggregator, uint64_t round)
{
    const struct shuffle *shuffle = side->shuffle;
    const struct dt_layout *view = &shuffle->file->view.layout;
    const struct span window = shuffle_window(shuffle, aggregator, round);
    const int rank = shuffle->file->aggregators[aggregator];
    struct span positions = batch_positions(&shuffle->batch);
    positions.begin = layout_position(view, positions, window.begin);
    positions.end = layout_position(view, positions, window.end);

    struct header *header = &part->header;
    if (describe(part, view, positions, window.begin)) {
        header->bytes = (uint32_t)span_bytes(positions);
    } else {
        failure_note(&side->failure, error_no_memory());
        header->run_count = 0;
    }
    header->next_round = side->next_rounds[aggregator] =
        round_from(shuffle, aggregator, shuffle_window(shuffle, aggregator, round + 1).begin);
    side_send(side, part, rank, TAG_HEADER, dt_contiguous(header, sizeof *header));
    if (header->run_count > LENGTH_OF(header->runs))
        side_send(side, part, rank, TAG_RUNS,
                  dt_contiguous(part->runs, header->run_count * sizeof *part->runs));
    if (header->bytes)
        (shuffle->writes ? side_send : side_receive)(side, part, rank, TAG_DATA,
                                                     slice(shuffle, positions));
}

static void run(struct side *side)
{
    struct shuffle *shuffle = side->shuffle;
    do {
        struct round *round = &side->rounds[side->turn];
        if (side_awaits(side, round))
            return;
        /* At the end of the file, an aggregator sends less than was asked for. */
        for (const struct part *part = round->parts; part && part < round->parts + round->count;
             part++)
            shuffle->moved += shuffle->writes ? part->header.bytes
                                              : part->messages[TAG_DATA].request.result.bytes;
        round_clear(round);

        const uint64_t number = side_next_round(side);
        for (size_t aggregator = 0; number != NO_ROUND && aggregator < side->peer_count;
             aggregator++)
            if (side->next_rounds[aggregator] == number)
                begin_part(side, &round->parts[round->count++], aggregator, number);
        side->turn ^= 1;
    } while (side->rounds[0].count || side->rounds[1].count);
    side_finish(side);
}

void client_start(struct side *side)
{
    side->resume = run;
    for (size_t aggregator = 0; aggregator < side->peer_count; aggregator++)
        side->next_rounds[aggregator] = round_from(side->shuffle, aggregator, 0);
    run(side);
}

/* The headers are never waited for: an aggregator may have no use for them. */
void client_refuse(struct side *side)
{
    for (size_t aggregator = 0; aggregator < side->peer_count; aggregator++) {
        struct part *part = &side->rounds->parts[aggregator];
        part->header.next_round = NO_ROUND;
        side_send(side, part, side->shuffle->file->aggregators[aggregator], TAG_HEADER,
                  dt_contiguous(&part->header, sizeof part->header));
    }
}
