/* Each collective call on a communicator has a tag of its own, so a message that one call leaves
 * unreceived never reaches another. The processes agree on it by counting their calls. A call that
 * is refused counts too, as the other processes may have accepted it.
 *
 * From its high bits down, a tag holds the form, a flag, and the call's number among those of its
 * form. The flag marks an intercommunicator's calls, which also use its local communicator. */
#ifndef TERN_OMPI_COLL_TAG_H
#define TERN_OMPI_COLL_TAG_H

#include "ompi/comm/comm.h"

/* The numbers wrap around, so leftover messages are dropped once in each batch of numbers. */
enum { COLL_NUMBERS = 1 << 28, COLL_NUMBER_BATCH = COLL_NUMBERS / 8 };

/* The blocking calls, for the engine. A process that waits for what another will never send, as
 * that one refused the call or had other counts, then fails once the other goes on to its next
 * call. */
extern const struct pml_sequence coll_sequence;

COLD void coll_drop_leftovers(const struct comm *comm, int tag);

static inline int coll_next_tag(struct comm *comm, enum collective_form form)
{
    uint32_t number = (uint32_t)(comm->collectives[form]++ % COLL_NUMBERS);
    int tag = (2 * (int)form + (comm->local != NULL)) * COLL_NUMBERS + (int)number;
    /* A persistent operation keeps its tag, however old it is. */
    if (UNLIKELY((number + 1) % COLL_NUMBER_BATCH == 0) && form != COLLECTIVE_PERSISTENT)
        coll_drop_leftovers(comm, tag);
    return tag;
}

#endif
