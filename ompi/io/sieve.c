/* Independent access, with data sieving. A batch moves in steps that each span at most the sieve's
 * buffer, or one block. A step of close blocks is read whole. It is written by scattering, or, if
 * the user asks, read, changed and written back. Any other step goes block by block. */
#include "ompi/io/access.h"
#include "ompi/io/scatter.h"

#include <limits.h>
#include <stdlib.h>

/* Shorter blocks of memory are packed faster than the kernel can walk a list of them. */
enum { LISTED_BLOCK = 1024 };

enum { FILE_SEGMENTS = 64 };

struct sieve {
    struct storage *storage;
    bool writes;
    const struct dt_buffer *memory;
    struct dt_buffer view; /* with offsets for addresses */
    size_t first;          /* the position of the memory's first byte */
    size_t done;           /* bytes of the batch */
    bool at_end;           /* of the file */
    size_t room;
    char *buffer; /* made when first needed */
};

static int need_buffer(struct sieve *sieve)
{
    if (!sieve->buffer && !(sieve->buffer = malloc(sieve->room)))
        return error_fail(MPI_ERR_NO_MEM, "no memory for a buffer of %zu bytes", sieve->room);
    return MPI_SUCCESS;
}

/* Copies the batch's next bytes to a buffer for a write, or from it for a read. */
static int copy_next(const struct sieve *sieve, struct dt_buffer other)
{
    struct dt_view room;
    struct dt_buffer own = dt_view_part(dt_view(&room, *sieve->memory), sieve->done, other.bytes);
    bool copied = !other.bytes || (sieve->writes ? dt_copy(&other, &own, other.bytes)
                                                 : dt_copy(&own, &other, other.bytes));
    return copied ? MPI_SUCCESS : error_class_of(TERN_DEVICE);
}

/* Moves the batch's next bytes to or from one block of the file. */
static int move_block(struct sieve *sieve, size_t offset, size_t bytes)
{
    const struct dt_buffer *memory = sieve->memory;
    bool listed = !memory->layout || dt_mean_block(memory) >= LISTED_BLOCK;
    int error = MPI_SUCCESS;
    while (bytes && !error && !sieve->at_end) {
        struct iovec segments[IOV_MAX];
        size_t count = LENGTH_OF(segments), moved = 0;
        size_t size = listed ? dt_segments(memory, sieve->done, bytes, segments, &count) : 0;
        bool packs = !size;
        if (packs) {
            if ((error = need_buffer(sieve)))
                break;
            size = size_min(bytes, sieve->room);
            segments[0] = (struct iovec){sieve->buffer, size};
            count = 1;
        }
        if (packs && sieve->writes &&
            (error = copy_next(sieve, dt_contiguous(sieve->buffer, size))))
            break;
        error = storage_move(sieve->storage, sieve->writes, offset, segments, count, &moved);
        if (packs && !sieve->writes && !error)
            error = copy_next(sieve, dt_contiguous(sieve->buffer, moved));
        sieve->at_end = moved < size;
        sieve->done += moved;
        offset += moved;
        bytes -= moved;
    }
    return error;
}

static int move_blocks(struct sieve *sieve, size_t end)
{
    int error = MPI_SUCCESS;
    for (size_t at; !error && !sieve->at_end && (at = sieve->first + sieve->done) < end;) {
        struct iovec blocks[FILE_SEGMENTS];
        size_t count = LENGTH_OF(blocks);
        dt_segments(&sieve->view, at, end - at, blocks, &count);
        for (size_t i = 0; i < count && !error; i++)
            error = move_block(sieve, (uintptr_t)blocks[i].iov_base, blocks[i].iov_len);
    }
    return error;
}

static int move_whole(struct sieve *sieve, struct span positions, struct span range)
{
    int error = need_buffer(sieve);
    if (error)
        return error;
    struct dt_buffer image = sieve->view;
    image.base = address_add(sieve->buffer, -(ptrdiff_t)range.begin);
    struct dt_view room;
    struct dt_buffer blocks =
        dt_view_part(dt_view(&room, image), positions.begin, span_bytes(positions));
    struct iovec whole = {sieve->buffer, span_bytes(range)};
    size_t moved = 0;
    if (sieve->writes && ((error = storage_read_padded(sieve->storage, range, sieve->buffer)) ||
                          (error = copy_next(sieve, blocks))))
        return error;
    error = storage_move(sieve->storage, sieve->writes, range.begin, &whole, 1, &moved);
    if ((sieve->at_end = moved < span_bytes(range)))
        blocks.bytes =
            layout_position(image.layout, positions, range.begin + moved) - positions.begin;
    if (!sieve->writes && !error)
        error = copy_next(sieve, blocks);
    sieve->done += blocks.bytes;
    return error;
}

static int scatter_blocks(struct sieve *sieve, struct span positions, struct span range)
{
    int error = need_buffer(sieve);
    if (error || (error = copy_next(sieve, dt_contiguous(sieve->buffer, span_bytes(positions)))))
        return error;
    struct scatter *scatter = scatter_begin(sieve->storage, range);
    if (!scatter)
        return move_blocks(sieve, positions.end);
    const char *data = sieve->buffer;
    for (size_t at = positions.begin; at < positions.end;) {
        struct iovec blocks[FILE_SEGMENTS];
        size_t count = LENGTH_OF(blocks);
        at += dt_segments(&sieve->view, at, positions.end - at, blocks, &count);
        for (size_t i = 0; i < count; data += blocks[i++].iov_len)
            scatter_add(scatter, (uintptr_t)blocks[i].iov_base, data, blocks[i].iov_len);
    }
    if (!(error = scatter_end(scatter)))
        sieve->done += span_bytes(positions);
    return error;
}

/* Counts only as many blocks as it takes to know. */
static bool has_blocks(const struct sieve *sieve, struct span positions, size_t least)
{
    size_t blocks = 0;
    while (blocks < least && span_bytes(positions)) {
        struct iovec segments[FILE_SEGMENTS];
        size_t count = LENGTH_OF(segments);
        positions.begin +=
            dt_segments(&sieve->view, positions.begin, span_bytes(positions), segments, &count);
        blocks += count;
    }
    return blocks >= least;
}

enum method { BY_BLOCK, WHOLE, SCATTERED };

/* How the file's steps of close blocks move. */
static enum method method_for_close_blocks(const struct file *file, bool writes)
{
    const int64_t hint = file->hints.sieve[writes];
    if (hint == HINT_DISABLE)
        return BY_BLOCK;
    if (!writes || file_may_fill_holes(file, hint))
        return WHOLE;
    return file->storage.mappable ? SCATTERED : BY_BLOCK;
}

/* Whether a step's blocks are close enough for that method. */
static bool method_pays(const struct sieve *sieve, enum method method, int64_t hint,
                        struct span positions, size_t span)
{
    if (method == BY_BLOCK || span == span_bytes(positions))
        return false;
    if (method == SCATTERED)
        return has_blocks(sieve, positions, scatter_least_blocks(span));
    return hint == HINT_ENABLE ||
           has_blocks(sieve, positions, storage_least_to_sieve(sieve->storage, span));
}

int sieve_move(struct file *file, bool writes, bool locked, const struct batch *batch,
               size_t *moved)
{
    const struct file_view *view = &file->view;
    const struct span all = batch_positions(batch);
    if (!span_bytes(all))
        return MPI_SUCCESS;
    const enum method method =
        file_view_ascends(view, all) ? method_for_close_blocks(file, writes) : BY_BLOCK;
    struct sieve sieve = {&file->storage,
                          writes,
                          &batch->memory,
                          {NULL, &view->layout, all.end},
                          all.begin,
                          .room = size_min((size_t)file->hints.sieve_bytes[writes],
                                           span_bytes(file_view_hull(view, all)))};
    int error = MPI_SUCCESS;
    while (!error && !sieve.at_end && sieve.done < span_bytes(all)) {
        struct span step = {all.begin + sieve.done, all.end};
        if (method != BY_BLOCK) {
            struct dt_block block = dt_locate(&view->layout, step.begin);
            step.end =
                block.size >= size_min(sieve.room, span_bytes(step))
                    ? size_min(step.end, step.begin + block.size)
                    : layout_position(&view->layout, step, (size_t)block.offset + sieve.room);
        }
        const struct span range = file_view_hull(view, step);
        const bool close =
            method_pays(&sieve, method, file->hints.sieve[writes], step, span_bytes(range));
        const bool fills = writes && close && method == WHOLE;
        const enum range_mode mode = fills ? RANGE_EXCLUSIVE : file_lock_mode(file, writes);
        struct range_lock lock;
        if ((error = range_lock_take(&lock, &file->storage, range, locked ? RANGE_UNLOCKED : mode)))
            break;
        if (!close)
            error = move_blocks(&sieve, step.end);
        else if (method == WHOLE)
            error = move_whole(&sieve, step, range);
        else
            error = scatter_blocks(&sieve, step, range);
        range_lock_drop(&lock);
    }
    free(sieve.buffer);
    *moved = sieve.done;
    return error;
}
