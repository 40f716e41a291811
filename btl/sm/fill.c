#include "btl/sm/fill.h"

#include "opal/sys/clock.h"
#include "opal/sys/uncached.h"

#include <string.h>

/* Timing a fragment slows it, so two in a row are timed now and then: one written the favourite
 * way, and one the rival's. Work is counted in bytes. */
static const struct estimator_rules rules = {.trial_length = 1,
                                             .wins_needed = 3,
                                             .patience = 2 << 20,
                                             .patience_in_doubt = 32 << 10,
                                             .is_paired = true};
enum { BOUNCE_BYTES = 4096, PIECE_BYTES = 2048 };

/* The reader then loads from memory, which the writer's clock does not show. */
static const float UNCACHED_HANDICAP = 1.1F;

_Static_assert((int)SM_STORE_KINDS <= (int)ESTIMATOR_OPTIONS, "each kind has an estimate");

struct estimator sm_filler_among(unsigned kinds)
{
    return estimator_among(kinds, &rules);
}

static bool pack(const struct btl_source *from, size_t offset, char *to, size_t bytes)
{
    if (from->pack)
        return from->pack(from, offset, to + offset, bytes);
    memcpy(to + offset, from->bytes + offset, bytes);
    return true;
}

static bool pack_in_pieces(const struct btl_source *from, char *to, size_t bytes)
{
    volatile size_t piece = PIECE_BYTES; /* given a bound, GCC would itself use `rep movs` */
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        if (!pack(from, done, to, size_min(piece, bytes - done)))
            return false;
    return true;
}

static NOINLINE bool bounce_uncached(const struct btl_source *from, char *to, size_t bytes)
{
    _Alignas(CACHE_LINE) char piece[BOUNCE_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof piece) {
        size_t length = size_min(sizeof piece, bytes - done);
        if (!from->pack(from, done, piece, length))
            return false;
        uncached_copy(to + done, piece, length);
    }
    return true;
}

static bool fill(enum sm_stores stores, const struct btl_source *from, void *to, size_t bytes)
{
    if (stores == SM_STORES_AFTER_MEMSET)
        memset(to, 0, bytes);
    if (stores == SM_STORES_IN_PIECES)
        return pack_in_pieces(from, to, bytes);
    if (stores != SM_STORES_UNCACHED)
        return pack(from, 0, to, bytes);
    bool packed = true;
    if (from->pack)
        packed = bounce_uncached(from, to, bytes);
    else
        uncached_copy(to, from->bytes, bytes);
    uncached_finish();
    return packed;
}

static NOINLINE bool fill_and_time(struct estimator *filler, const struct btl_source *from,
                                   void *to, size_t bytes)
{
    enum sm_stores stores = estimator_pick(filler);
    /* The fences make the time that of this fragment's stores, and of no others. */
    uncached_finish();
    uint64_t began = clock_nanoseconds();
    bool packed = fill(stores, from, to, bytes);
    uncached_finish();
    float cost = (float)(clock_nanoseconds() - began + 1) / (float)bytes;
    estimator_record(filler, stores,
                     stores == SM_STORES_UNCACHED ? cost * UNCACHED_HANDICAP : cost);
    return packed;
}

bool sm_filler_fill(struct estimator *filler, const struct btl_source *from, void *to, size_t bytes)
{
    if (UNLIKELY(!filler->until_trial) && filler->rival != filler->favourite)
        return fill_and_time(filler, from, to, bytes);
    estimator_count(filler, bytes);
    return fill(filler->favourite, from, to, bytes);
}
