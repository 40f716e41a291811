#include "ompi/coll/tag.h"

static bool is_blocking(struct match_label pattern)
{
    return pattern.context % COMM_CHANNELS == CHANNEL_COLLECTIVE && pattern.tag >= 0 &&
           pattern.tag / COLL_NUMBERS / 2 == COLLECTIVE_BLOCKING;
}

static int compare(int64_t tag, int64_t wanted)
{
    if (tag / COLL_NUMBERS != wanted / COLL_NUMBERS || tag == wanted)
        return 0;
    return (tag - wanted + COLL_NUMBERS) % COLL_NUMBERS < COLL_NUMBERS / 2 ? 1 : -1;
}

static bool is_collective(struct match_label label)
{
    uint32_t channel = label.context % COMM_CHANNELS;
    return (channel == CHANNEL_COLLECTIVE || channel == CHANNEL_CREATION) &&
           !comm_is_secluded(label.context);
}

const struct pml_sequence coll_sequence = {is_blocking, compare, is_collective};

static enum pml_fate discard_batch(struct match_label label, const void *argument)
{
    const struct match_label *member = argument;
    bool is_in_batch = label.context == member->context &&
                       label.tag / COLL_NUMBER_BATCH == member->tag / COLL_NUMBER_BATCH;
    return is_in_batch ? PML_DISCARD : PML_KEEP;
}

/* Takes the batch of numbers that is half a cycle away. Its last calls are long over, and no
 * process can be so far ahead as to have begun its next ones. */
void coll_drop_leftovers(const struct comm *comm, int tag)
{
    for (; comm; comm = comm->local) {
        struct match_label member =
            comm_pattern(comm, CHANNEL_COLLECTIVE, MATCH_ANY, tag ^ COLL_NUMBERS / 2);
        pml_sweep_unexpected(runtime.engine, discard_batch, &member);
    }
}
