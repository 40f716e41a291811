/* Which is faster from one peer: a pipelined copy through shared memory, or single copy?
 *
 * The first wins by two times between cores that share a cache, and loses by four between cores
 * that do not; in a virtual machine that can change while a job runs. So transfers are timed, by
 * class of size, and the slower way is tried again whenever that costs little overall. Transfers
 * that overlap finish in bursts, so a few of them go one way and are timed together, as a batch.
 *
 * When data flows both ways, neither end gains by changing its way alone. So the lower rank then
 * advises the higher, and its trials measure the two together. */
#ifndef TERN_PML_CHOOSER_H
#define TERN_PML_CHOOSER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum way { WAY_COPY, WAY_DIRECT, WAYS };
enum { CHOOSER_CLASSES = 6 };

struct chooser_class {
    float cost[WAYS]; /* nanoseconds per byte; 0 until measured */
    float spent;      /* the sum of the costs of batches since the last trial */
    enum way favourite;
    enum way latest;
    uint32_t under_way, since_trial; /* transfers */
    uint8_t picked;                  /* of the latest batch */
    struct chooser_batch {
        uint64_t nanoseconds, bytes;
        enum way way;
        uint8_t transfers;
    } finished;
    bool unadvised; /* a transfer has finished since the last advice */
    uint8_t trials_to_start, trials_to_record;
};

/* Starts as all zeros. */
struct chooser {
    uint64_t last_finish;
    struct chooser_class classes[CHOOSER_CLASSES];
};

enum way chooser_pick(struct chooser *chooser, size_t bytes);

/* For a message to the peer: the way that ours from it are going, if any have come lately. */
bool chooser_advise(struct chooser *chooser, size_t bytes, enum way *way);

void chooser_record(struct chooser *chooser, enum way way, size_t bytes, uint64_t began,
                    uint64_t finished);

#endif
