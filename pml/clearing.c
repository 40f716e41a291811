#include "pml/clearing.h"

#include "opal/clock.h"

enum { MOST_VOTES = 3, PERIOD_IN_DOUBT = 2, PERIOD = 62 };

static bool pack(bool clears, const struct dt_buffer *from, size_t offset, void *to, size_t bytes)
{
    if (clears)
        memset(to, 0, bytes);
    return dt_pack_layout(from, offset, to, bytes);
}

static void vote(struct clearing *clearing, int change)
{
    bool settled = clearing->votes * change == MOST_VOTES;
    clearing->votes += settled ? 0 : change;
    clearing->until_trial = settled ? PERIOD : PERIOD_IN_DOUBT;
}

bool clearing_pack(struct clearing *clearing, const struct dt_buffer *from, size_t offset, void *to,
                   size_t bytes)
{
    if (clearing->until_trial) {
        clearing->until_trial--;
        return pack(clearing->votes > 0, from, offset, to, bytes);
    }
    bool clears = clearing->plain_cost > 0;
    uint64_t began = clock_nanoseconds();
    bool packed = pack(clears, from, offset, to, bytes);
    float cost = (float)(clock_nanoseconds() - began + 1) / (float)bytes;
    if (clears)
        vote(clearing, cost < clearing->plain_cost ? 1 : -1);
    clearing->plain_cost = clears ? 0 : cost;
    return packed;
}
