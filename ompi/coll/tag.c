#include "ompi/coll/tag.h"

/* Takes the batch of numbers that is half a cycle away. Its last calls are long over, and no
 * process can be so far ahead as to have begun its next ones. */
void coll_drop_leftovers(const struct comm *comm, int tag)
{
    int first = (tag ^ COLL_NUMBERS / 2) - (COLL_NUMBER_BATCH - 1);
    for (; comm; comm = comm->local)
        pml_forget_tags(runtime.engine, comm->context + CHANNEL_COLLECTIVE, first,
                        first + COLL_NUMBER_BATCH);
}
