/* Connecting two groups whose roots have a socket to each other. */
#ifndef TERN_OMPI_DPM_CONNECT_H
#define TERN_OMPI_DPM_CONNECT_H

#include "ompi/construct/creation.h"
#include "pml/jobs.h"

/* Comes first in each of the collective calls. */
int dpm_begin(struct creation *creation, MPI_Comm comm, int root, MPI_Comm *made);

/* The rest of such a call. `error` and `socket` count only at the root, and the socket stays open.
 */
int dpm_connect_groups(const struct creation *creation, int root, int error, int socket);

/* For a port_waiter: does the engine's work, and gives TERN_PENDING. */
enum tern_status dpm_keep_polling(struct port_waiter *waiter);

/* Nanoseconds after which a host that does not answer counts as lost. */
uint64_t dpm_host_timeout(void);

#endif
