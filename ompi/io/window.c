/* Moves an aggregator's window to or from the file, leaving its holes as they are. Clients may
 * overlap, so only a map of the bytes that they cover shows whether there are any. */
#include "ompi/io/scatter.h"
#include "ompi/io/shuffle.h"

#include <stdlib.h>

enum { WORD = 64 };

static void set_bits(uint64_t *bits, size_t begin, size_t end)
{
    const size_t first = begin / WORD, last = (end - 1) / WORD;
    const uint64_t head = UINT64_MAX << begin % WORD,
                   tail = UINT64_MAX >> (WORD - 1 - (end - 1) % WORD);
    if (first == last) {
        bits[first] |= head & tail;
        return;
    }
    bits[first] |= head;
    memset(bits + first + 1, 0xff, (last - first - 1) * sizeof *bits);
    bits[last] |= tail;
}

/* The first bit of this value in a range, or the range's end. */
static size_t find_bit(const uint64_t *bits, size_t begin, size_t end, bool value)
{
    for (; begin < end; begin = (begin / WORD + 1) * WORD) {
        uint64_t word = (value ? bits[begin / WORD] : ~bits[begin / WORD]) >> begin % WORD;
        if (word)
            return size_min(end, begin + (size_t)__builtin_ctzll(word));
    }
    return end;
}

/* The first stretch of this value in a range; empty if there is none. */
static struct span find_stretch(const uint64_t *bits, size_t begin, size_t end, bool value)
{
    begin = find_bit(bits, begin, end, value);
    return (struct span){begin, find_bit(bits, begin, end, !value)};
}

static void map_parts(uint64_t *bits, const struct round *round, struct span hull)
{
    memset(bits + hull.begin / WORD, 0,
           ((hull.end - 1) / WORD - hull.begin / WORD + 1) * sizeof *bits);
    for (const struct part *part = round->parts; part < round->parts + round->count; part++) {
        const struct run *runs = part_runs(part);
        for (const struct run *run = runs; run < runs + part->header.run_count; run++)
            for (size_t i = 0, at = run->offset; i < run->count; i++, at += run->stride)
                set_bits(bits, at, at + run->size);
    }
}

/* Counts only as many stretches as it takes to know. */
static bool has_stretches(const uint64_t *bits, struct span hull, size_t least)
{
    size_t count = 0;
    for (size_t at = hull.begin; count < least && at < hull.end; count++)
        at = find_stretch(bits, at, hull.end, true).end;
    return count >= least;
}

/* Whether one call moves the hull, holes and all. */
static bool spans_holes(const struct shuffle *shuffle, struct span hull)
{
    const struct file *file = shuffle->file;
    const int64_t hint = shuffle->writes ? file->hints.sieve_in_exchange : file->hints.sieve[false];
    if (hint == HINT_DISABLE ||
        (shuffle->writes &&
         !file_may_fill_holes(file, hint == HINT_AUTOMATIC ? file->hints.sieve[true] : hint)))
        return false;
    return has_stretches(
        shuffle->covered, hull,
        hint == HINT_ENABLE ? 2 : storage_least_to_sieve(&file->storage, span_bytes(hull)));
}

/* The old bytes are read only now, so that no lock is held while clients are awaited. */
static int fill_holes(struct shuffle *shuffle, const struct round *round, struct span hull)
{
    const size_t origin = round->range.begin;
    int error = storage_read_padded(&shuffle->file->storage,
                                    (struct span){origin + hull.begin, origin + hull.end},
                                    shuffle->old_bytes + hull.begin);
    for (struct span hole = {0, hull.begin}; !error && hole.end < hull.end;) {
        hole = find_stretch(shuffle->covered, hole.end, hull.end, false);
        memcpy(round->window + hole.begin, shuffle->old_bytes + hole.begin, span_bytes(hole));
    }
    return error;
}

/* False if scattering does not pay, or can't be done. */
static bool scatter_stretches(const struct shuffle *shuffle, const struct round *round,
                              struct span hull, int *error)
{
    struct file *file = shuffle->file;
    const size_t origin = round->range.begin;
    if (file->hints.sieve[true] == HINT_DISABLE ||
        !has_stretches(shuffle->covered, hull, scatter_least_blocks(span_bytes(hull))))
        return false;
    struct scatter *scatter =
        scatter_begin(&file->storage, (struct span){origin + hull.begin, origin + hull.end});
    if (!scatter)
        return false;
    for (struct span stretch = {0, hull.begin}; stretch.end < hull.end;) {
        stretch = find_stretch(shuffle->covered, stretch.end, hull.end, true);
        scatter_add(scatter, origin + stretch.begin, round->window + stretch.begin,
                    span_bytes(stretch));
    }
    *error = scatter_end(scatter);
    return true;
}

static int move_stretches(const struct shuffle *shuffle, const struct round *round,
                          struct span hull, bool whole, size_t *reached)
{
    int error = MPI_SUCCESS;
    for (struct span stretch = {0, *reached = hull.begin};
         !error && *reached == stretch.end && stretch.end < hull.end;) {
        stretch = whole ? hull : find_stretch(shuffle->covered, stretch.end, hull.end, true);
        *reached = stretch.begin;
        error = storage_move(
            &shuffle->file->storage, shuffle->writes, round->range.begin + stretch.begin,
            &(struct iovec){round->window + stretch.begin, span_bytes(stretch)}, 1, reached);
    }
    return error;
}

int window_move(struct shuffle *shuffle, const struct round *round, size_t *reached)
{
    struct span hull = {SIZE_MAX, 0};
    for (size_t i = 0; i < round->count; i++) {
        const struct dt_layout *layout = &round->parts[i].layout;
        if (layout->size)
            hull = (struct span){size_min(hull.begin, (size_t)layout->offset),
                                 size_max(hull.end, (size_t)layout->offset + layout->span)};
    }
    if (!hull.end)
        return MPI_SUCCESS;
    map_parts(shuffle->covered, round, hull);

    const size_t origin = round->range.begin;
    const bool writes = shuffle->writes;
    const bool whole =
        spans_holes(shuffle, hull) &&
        (!writes || shuffle->old_bytes || (shuffle->old_bytes = malloc(shuffle->window)));
    struct range_lock lock;
    int error = range_lock_take(
        &lock, &shuffle->file->storage, (struct span){origin + hull.begin, origin + hull.end},
        writes && whole ? RANGE_EXCLUSIVE : file_lock_mode(shuffle->file, writes));
    if (!error && writes && whole)
        error = fill_holes(shuffle, round, hull);
    if (!error && (!writes || whole || !scatter_stretches(shuffle, round, hull, &error)))
        error = move_stretches(shuffle, round, hull, whole, reached);
    range_lock_drop(&lock);
    return error;
}
