#include "opal/util/batches.h"

enum { BATCH_LENGTH = 8 };

unsigned batches_begin(struct batches *batches)
{
    if (batches->under_way++ == 0 || batches->started == BATCH_LENGTH) {
        batches->started = 0;
        batches->latest = (uint8_t)estimator_pick(&batches->estimator);
    }
    batches->started++;
    return batches->latest;
}

static void record(struct batches *batches)
{
    struct batch batch = batches->finished;
    struct estimator *estimator = &batches->estimator;
    estimator_count(estimator, batch.messages);
    if (batch.bytes)
        estimator_record(estimator, batch.option, batch.nanoseconds / (float)batch.bytes);
    else if (batch.option == estimator->rival)
        estimator->trials_to_start = estimator->trials_to_record; /* or the trial would not end */
    batches->finished = (struct batch){0};
}

void batches_end(struct batches *batches, unsigned option, size_t bytes, float nanoseconds)
{
    struct batch *batch = &batches->finished;
    if (batch->messages && batch->option != option)
        record(batches);
    batch->nanoseconds += nanoseconds;
    batch->option = (uint8_t)option;
    batch->bytes += bytes;
    batch->messages++;
    if (--batches->under_way == 0 || batch->messages == BATCH_LENGTH)
        record(batches);
}
