/* Stands in for pmix.c in a build without PMIx. */
#include "opal/job/client.h"

static enum tern_status refuse(struct job_client *client)
{
    (void)client;
    return status_fail(TERN_UNAVAILABLE,
                       "the launcher speaks PMIx, but Tern was built without it; install PMIx's "
                       "headers (Debian: libpmix-dev) and build again, or use Tern's mpirun");
}

const struct job_protocol job_pmix = {.bytes = sizeof(struct job_client), .join = refuse};
