#include "pml/rndv/registration.h"

enum { SMALLEST_CLASS = 64 << 10 };

/* A first trial finds the packets' buffers cold. Work is counted in messages. */
static const struct estimator_rules rules = {
    .trial_length = 3, .wins_needed = 1, .patience = 2500, .patience_in_doubt = 2500};

void registrations_init(struct registrations *registrations)
{
    for (size_t i = 0; i < REGISTRATION_CLASSES; i++)
        registrations->classes[i] =
            (struct batches){.estimator = estimator_among(
                                 1U << REGISTRATION_EACH_TIME | 1U << REGISTRATION_NONE, &rules)};
}

struct registration_sample registration_choose(struct registrations *registrations, size_t bytes)
{
    struct batches *size_class = registrations->classes;
    for (size_t rest = (bytes - 1) / SMALLEST_CLASS;
         rest && size_class < &registrations->classes[REGISTRATION_CLASSES - 1]; rest /= 4)
        size_class++;
    return (struct registration_sample){.size_class = size_class,
                                        .option = batches_begin(size_class)};
}

void registration_record(const struct registration_sample *sample, size_t bytes,
                         const struct btl_host *host)
{
    const struct estimator *estimator = &sample->size_class->estimator;
    unsigned before = estimator->favourite;
    if (sample->receivers_time)
        batches_end(sample->size_class, sample->option, bytes,
                    (float)sample->own_time + (float)sample->receivers_time);
    else
        batches_end(sample->size_class, sample->option, 0, 0);
    if (estimator->favourite != before)
        host->note(host, "finds it faster to %s messages of about %zu bytes",
                   estimator->favourite == REGISTRATION_NONE ? "copy" : "register", bytes);
}
