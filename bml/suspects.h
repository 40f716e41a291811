/* How a wait for any source of a large group learns of a death, without a connection to each rank.
 *
 * The first rank to wait that way asks the whole job to help. From then on each rank watches its
 * neighbours, which are the ranks 1, 2, 4... after it, and gossips to them about each rank that it
 * loses or hears of. That costs log P connections a rank, and only in jobs that wait that way. A
 * rank gossips only while it is inside MPI; but if any rank is outside, the wait is not yet a hang.
 *
 * Gossip only makes a rank a suspect. Whoever waits for a suspect connects to it, and checks. */
#ifndef TERN_BML_SUSPECTS_H
#define TERN_BML_SUSPECTS_H

#include "bml/bml.h"

struct suspect_packet {
    uint8_t kind, unused[3];
    uint32_t rank; /* or SUSPECT_NOBODY, which only asks for help */
};
static const uint32_t SUSPECT_NOBODY = UINT32_MAX;

extern const struct bml_handler suspects_handler;

/* Starts to help, and asks the neighbours to start. */
COLD void suspects_join(struct bml *bml);

/* For each liveness check. */
void suspects_check(struct bml *bml);

static inline bool suspects_include(const struct bml *bml, uint32_t process)
{
    return bml->liveness.suspects && process < bml->host.exchange->size &&
           bml->liveness.suspects[process];
}

#endif
