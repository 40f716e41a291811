/* Which of two ranks' adapters talk to each other. Each end works that out alone, from what both
 * have published, and they come to the same pairs in the same order. */
#ifndef TERN_BML_PAIRING_H
#define TERN_BML_PAIRING_H

#include "btl/bond/bond.h"

/* A rank's adapters, by slot: see struct adapter_choice. */
struct pairing_end {
    uint32_t count, spares; /* the second has a bit for each */
    uint64_t networks[BOND_ADAPTERS];
};

struct pairing {
    size_t count;
    struct {
        uint8_t slots[2];
        bool is_standby; /* it takes more spares than the first pair */
    } pairs[BOND_ADAPTERS];
};

/* `ends[0]` is the lower rank's. No adapter is in two pairs. */
struct pairing pairing_of(const struct pairing_end ends[2]);

#endif
