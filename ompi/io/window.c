/* Moves an aggregator's window to or from the file, leaving its holes as they are. Clients may
 * overlap, so only a map of the bytes that they cover shows whether there are any. */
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

static bool spans_holes(const struct shuffle *shuffle, struct span hull, bool locked)
{
    const struct file *file = shuffle->file;
    int64_t hint = shuffle->writes ? file->hints.sieve_in_exchange : file->hints.sieve[false];
    if (hint == HINT_DISABLE || (shuffle->writes && !(locked && file->storage.readable)))
        return false;
    for (size_t at = hull.begin, stretches = 1;
         (at = find_stretch(shuffle->covered, at, hull.end, false).end) < hull.end;)
        if (hint == HINT_ENABLE ||
            storage_favours_sieving(&file->storage, span_bytes(hull), ++stretches))
            return true;
    return false;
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

int window_move(struct shuffle *shuffle, const struct round *round, size_t *reached)
{
    struct storage *storage = &shuffle->file->storage;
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
    const bool locks = shuffle->writes && file_locks_writes(shuffle->file);
    const bool whole =
        spans_holes(shuffle, hull, locks) &&
        (!shuffle->writes || shuffle->old_bytes || (shuffle->old_bytes = malloc(shuffle->window)));
    int error =
        locks ? storage_lock(storage, (struct span){origin + hull.begin, origin + hull.end}, whole)
              : MPI_SUCCESS;
    if (error)
        return error;
    if (whole && shuffle->writes)
        error = fill_holes(shuffle, round, hull);
    for (struct span stretch = {0, *reached = hull.begin};
         !error && *reached == stretch.end && stretch.end < hull.end;) {
        stretch = whole ? hull : find_stretch(shuffle->covered, stretch.end, hull.end, true);
        *reached = stretch.begin;
        error = storage_move(storage, shuffle->writes, origin + stretch.begin,
                             &(struct iovec){round->window + stretch.begin, span_bytes(stretch)}, 1,
                             reached);
    }
    if (locks)
        storage_unlock(storage);
    return error;
}
