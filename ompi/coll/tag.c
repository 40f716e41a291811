#include "ompi/coll/tag.h"

#include "pml/slots/slots.h"

static bool is_blocking(struct pml_envelope match_bits)
{
    return match_bits.context % COMM_CHANNELS == CHANNEL_COLLECTIVE && match_bits.tag >= 0 &&
           match_bits.tag / COLL_NUMBERS / 2 == COLLECTIVE_BLOCKING;
}

static int compare(int64_t tag, int64_t wanted)
{
    if (tag / COLL_NUMBERS != wanted / COLL_NUMBERS || tag == wanted)
        return 0;
    return (tag - wanted + COLL_NUMBERS) % COLL_NUMBERS < COLL_NUMBERS / 2 ? 1 : -1;
}

static bool is_collective(struct pml_envelope envelope)
{
    uint32_t channel = envelope.context % COMM_CHANNELS;
    return (channel == CHANNEL_COLLECTIVE || channel == CHANNEL_CREATION) &&
           !comm_is_isolated_world(envelope.context);
}

static uint32_t context_at(const struct pml_group *group, int32_t source)
{
    return comm_peer(CONTAINER_OF(group, struct comm, sources), source).context +
           CHANNEL_COLLECTIVE;
}

const struct pml_sequence coll_sequence = {is_blocking, compare, is_collective, context_at};

static enum pml_fate discard_batch(struct pml_envelope envelope, const void *argument)
{
    const struct pml_envelope *member = argument;
    bool is_in_batch = envelope.context == member->context &&
                       envelope.tag / COLL_NUMBER_BATCH == member->tag / COLL_NUMBER_BATCH;
    return is_in_batch ? PML_DISCARD : PML_KEEP;
}

/* Discards the messages of the batch of numbers that is half a cycle away. Its last calls are long
 * over, and no process can be so far ahead as to have begun its next ones. */
void coll_drop_leftovers(const struct comm *comm, int tag)
{
    for (; comm; comm = comm->local) {
        struct pml_envelope member =
            comm_match_bits(comm, CHANNEL_COLLECTIVE, MATCH_ANY, tag ^ COLL_NUMBERS / 2);
        pml_sweep_unexpected(runtime.engine, discard_batch, &member);
        pml_show_progress(runtime.engine, comm_match_bits(comm, CHANNEL_COLLECTIVE, 0, tag));
    }
}
