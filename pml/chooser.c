#include "pml/chooser.h"

/* A trial is a few batches, since the first finds the buffers in the wrong core's cache. */
enum { TRIAL_LENGTH = 3, BATCH_LENGTH = 8, SMALLEST_CLASS = 32 << 10 };
static const float TRIAL_SHARE = 0.01F; /* of the total time, that trials may lose */
enum { MOST_BETWEEN_TRIALS = 2500 };    /* transfers, so that a change is noticed in time */
static const float RISE = 0.125F, FALL = 0.5F, OUTLIER = 4;

/* A copy has to win clearly, since it also holds up whatever else the sender has to do, which the
 * receiver's clock does not show. */
static const float COPY_HANDICAP = 1.25F;

static struct chooser_class *class_of(struct chooser *chooser, size_t bytes)
{
    size_t index = 0;
    for (size_t limit = SMALLEST_CLASS; bytes > limit && index + 1 < CHOOSER_CLASSES; limit *= 4)
        index++;
    return &chooser->classes[index];
}

static enum way other(enum way way)
{
    return way == WAY_COPY ? WAY_DIRECT : WAY_COPY;
}

static enum way next_way(const struct chooser_class *class)
{
    return class->trials_to_start ? other(class->favourite) : class->favourite;
}

enum way chooser_pick(struct chooser *chooser, size_t bytes)
{
    struct chooser_class *class = class_of(chooser, bytes);
    if (class->under_way++ == 0 || class->picked == BATCH_LENGTH) {
        class->picked = 0;
        class->latest = next_way(class);
        class->trials_to_start -= class->trials_to_start > 0;
    }
    class->picked++;
    return class->latest;
}

bool chooser_advise(struct chooser *chooser, size_t bytes, enum way *way)
{
    struct chooser_class *class = class_of(chooser, bytes);
    bool lately = class->unadvised || class->under_way;
    *way = class->under_way ? class->latest : next_way(class);
    class->unadvised = false;
    return lately;
}

static void record_favourite(struct chooser_class *class, float cost)
{
    /* Interruptions only ever add time, so the estimate falls faster than it rises. */
    float *estimate = &class->cost[class->favourite], rival = class->cost[other(class->favourite)];
    if (*estimate == 0)
        *estimate = cost;
    cost = cost < OUTLIER * *estimate ? cost : OUTLIER * *estimate;
    *estimate += (cost - *estimate) * (cost > *estimate ? RISE : FALL);
    class->spent += cost;

    /* The rival's figure may be old, so a trial is taken to lose between a little and a lot. */
    float loss = rival - *estimate, least = *estimate / 8, most = *estimate * OUTLIER;
    loss = loss < 0 ? 0 : loss < least ? least : loss > most ? most : loss;
    bool affordable = class->spent >= TRIAL_LENGTH * (*estimate + loss / TRIAL_SHARE);
    if (!class->trials_to_record && (affordable || class->since_trial >= MOST_BETWEEN_TRIALS))
        class->trials_to_start = class->trials_to_record = TRIAL_LENGTH;
}

static void record_trial(struct chooser_class *class, enum way way, float cost)
{
    if (class->trials_to_record == TRIAL_LENGTH || cost < class->cost[way])
        class->cost[way] = cost;
    if (--class->trials_to_record)
        return;
    class->trials_to_start = 0;
    class->spent = 0;
    class->since_trial = 0;
    if (class->cost[way] < class->cost[class->favourite])
        class->favourite = way;
}

static void record_batch(struct chooser_class *class)
{
    enum way way = class->finished.way;
    float cost = (float)class->finished.nanoseconds / (float)class->finished.bytes *
                 (way == WAY_COPY ? COPY_HANDICAP : 1);
    class->finished = (struct chooser_batch){0};
    if (way == class->favourite)
        record_favourite(class, cost);
    else if (class->trials_to_record)
        record_trial(class, way, cost);
}

void chooser_record(struct chooser *chooser, enum way way, size_t bytes, uint64_t began,
                    uint64_t finished)
{
    struct chooser_class *class = class_of(chooser, bytes);
    struct chooser_batch *batch = &class->finished;
    if (batch->transfers && batch->way != way)
        record_batch(class);

    /* Transfers from one peer take turns, so time spent behind another is not this one's. */
    uint64_t from = began > chooser->last_finish ? began : chooser->last_finish;
    chooser->last_finish = finished;
    batch->way = way;
    batch->nanoseconds += finished - from + 1;
    batch->bytes += bytes;
    class->unadvised = true;
    class->since_trial++;
    if (--class->under_way == 0 || ++batch->transfers == BATCH_LENGTH)
        record_batch(class);
}
