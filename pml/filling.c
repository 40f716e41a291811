#include "pml/filling.h"

#include "opal/sys/clock.h"
#include "opal/sys/uncached.h"

enum { WINS_NEEDED = 3, BYTES_IN_DOUBT = 32 << 10, BYTES_BETWEEN_TRIALS = 2 << 20 };
enum { BOUNCE_BYTES = 4096, PIECE_BYTES = 2048 };

/* The reader then loads from memory, which the writer's clock does not show. */
static const float UNCACHED_HANDICAP = 1.1F;

static enum filling_way next_rival(const struct filling *filling)
{
    for (unsigned step = 1; step <= FILLING_WAYS; step++) {
        enum filling_way way = (filling->rival + step) % FILLING_WAYS;
        if (filling->ways & 1U << way && way != filling->favourite)
            return way;
    }
    return filling->favourite;
}

struct filling filling_among(unsigned ways)
{
    struct filling filling = {.ways = ways, .favourite = (enum filling_way)__builtin_ctz(ways)};
    filling.rival = next_rival(&filling);
    return filling;
}

static NOINLINE bool bounce(const struct dt_buffer *from, size_t offset, char *to, size_t bytes)
{
    _Alignas(CACHE_LINE) char piece[BOUNCE_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof piece) {
        size_t length = size_min(sizeof piece, bytes - done);
        if (!dt_pack_layout(from, offset + done, piece, length))
            return false;
        uncached_copy(to + done, piece, length);
    }
    return true;
}

static bool pack_in_pieces(const struct dt_buffer *from, size_t offset, char *to, size_t bytes)
{
    volatile size_t piece = PIECE_BYTES; /* given a bound, GCC would itself use `rep movs` */
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        if (!dt_pack(from, offset + done, to + done, size_min(piece, bytes - done)))
            return false;
    return true;
}

static bool pack(enum filling_way way, const struct dt_buffer *from, size_t offset, void *to,
                 size_t bytes)
{
    if (way == FILL_CLEARED)
        memset(to, 0, bytes);
    if (way == FILL_IN_PIECES)
        return pack_in_pieces(from, offset, to, bytes);
    if (way != FILL_UNCACHED)
        return dt_pack(from, offset, to, bytes);
    bool packed = true;
    if (from->layout)
        packed = bounce(from, offset, to, bytes);
    else
        uncached_copy(to, address_add(from->base, (ptrdiff_t)offset), bytes);
    uncached_finish();
    return packed;
}

static void judge(struct filling *filling, bool rival_won)
{
    filling->rival_wins = rival_won ? filling->rival_wins + 1 : 0;
    filling->until_trial = rival_won ? BYTES_IN_DOUBT : BYTES_BETWEEN_TRIALS;
    if (filling->rival_wins == WINS_NEEDED) {
        filling->favourite = filling->rival;
        filling->rival_wins = 0;
    }
    if (!filling->rival_wins)
        filling->rival = next_rival(filling);
}

bool filling_pack(struct filling *filling, const struct dt_buffer *from, size_t offset, void *to,
                  size_t bytes)
{
    if (filling->until_trial || filling->rival == filling->favourite) {
        filling->until_trial -= size_min(bytes, filling->until_trial);
        return pack(filling->favourite, from, offset, to, bytes);
    }
    bool rivals_turn = filling->favourite_cost > 0;
    enum filling_way way = rivals_turn ? filling->rival : filling->favourite;
    uncached_finish();
    uint64_t began = clock_nanoseconds();
    bool packed = pack(way, from, offset, to, bytes);
    uncached_finish();
    float cost = (float)(clock_nanoseconds() - began + 1) / (float)bytes *
                 (way == FILL_UNCACHED ? UNCACHED_HANDICAP : 1);
    if (rivals_turn)
        judge(filling, cost < filling->favourite_cost);
    filling->favourite_cost = rivals_turn ? 0 : cost;
    return packed;
}
