/* A job may not end while another still has a communicator with it: that one would take it for
 * lost.
 *
 * So the last operation on a communicator of several jobs is a barrier, its *farewell*. Each
 * process starts it when it disconnects the communicator, when it finalizes, or when it has freed
 * the communicator and no request or message names it any more. They need not all do the same. A
 * process ends only after its farewells have. */
#ifndef TERN_OMPI_CONSTRUCT_FAREWELL_H
#define TERN_OMPI_CONSTRUCT_FAREWELL_H

#include "ompi/comm/comm.h"

/* Neither waits. They do nothing for a communicator of one job, or that has said it already. A null
 * session stands for all. */
void farewell_start_once_unused(struct comm *comm);
void farewell_start_all(const struct session *session);

/* Waits for those that have been started: the world model's, or all. They end also if a process is
 * lost. */
void farewell_await(bool of_world_model_only);

#endif
