#include "bml/pairing.h"

static unsigned spares_in(const struct pairing_end ends[2], unsigned low, unsigned high)
{
    return (ends[0].spares >> low & 1) + (ends[1].spares >> high & 1);
}

/* Those that need the fewest spares come first. */
static struct pairing pair_up(const struct pairing_end ends[2], bool by_network)
{
    struct pairing pairing = {0};
    unsigned taken[2] = {0}, fewest = 0;
    for (unsigned spares = 0; spares <= 2; spares++)
        for (uint8_t low = 0; low < ends[0].count; low++)
            for (uint8_t high = 0; high < ends[1].count; high++) {
                uint64_t network = ends[0].networks[low];
                if (taken[0] >> low & 1 || taken[1] >> high & 1 ||
                    spares_in(ends, low, high) != spares ||
                    (by_network && network != ends[1].networks[high]))
                    continue;
                if (!pairing.count)
                    fewest = spares;
                taken[0] |= 1U << low;
                taken[1] |= 1U << high;
                pairing.pairs[pairing.count].slots[0] = low;
                pairing.pairs[pairing.count].slots[1] = high;
                pairing.pairs[pairing.count++].is_standby = spares > fewest;
            }
    return pairing;
}

/* Ranks that share no subnet may still be joined by routers. */
struct pairing pairing_of(const struct pairing_end ends[2])
{
    struct pairing pairing = pair_up(ends, true);
    return pairing.count ? pairing : pair_up(ends, false);
}
