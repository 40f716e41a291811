/* Which is faster where no cache keeps registrations: registering both buffers for each message, or
 * a pipelined copy through packets?
 *
 * That depends on the adapter, the page size and the length. The sender chooses, since it registers
 * first. The receiver times the message from its match, and reports that in its FIN. The sender
 * adds the time of its own registration. Neither time depends much on the peer, so a process has
 * one estimator for each class of size. */
#ifndef TERN_PML_RNDV_REGISTRATION_H
#define TERN_PML_RNDV_REGISTRATION_H

#include "btl/btl.h"
#include "opal/util/batches.h"

enum registration_option { REGISTRATION_EACH_TIME, REGISTRATION_NONE };
enum { REGISTRATION_CLASSES = 6 };

struct registrations {
    struct batches classes[REGISTRATION_CLASSES];
};

/* One message's part in the measurement. */
struct registration_sample {
    struct batches *size_class; /* null if it has none */
    enum registration_option option;
    uint64_t own_time, receivers_time; /* nanoseconds; the second is 0 until it is reported */
};

void registrations_init(struct registrations *registrations);

struct registration_sample registration_choose(struct registrations *registrations, size_t bytes);

/* Once for each sample that has a class. Tells the host if the faster option has changed. */
void registration_record(const struct registration_sample *sample, size_t bytes,
                         const struct btl_host *host);

#endif
