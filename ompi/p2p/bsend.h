/* Buffered sends: the buffers of the process and of communicators, and what is in them. */
#ifndef TERN_OMPI_P2P_BSEND_H
#define TERN_OMPI_P2P_BSEND_H

#include "ompi/comm/comm.h"

/* For MPI_Comm_free: waits for the messages in the communicator's buffer, and detaches it. */
void bsend_leave_comm(struct comm *comm);

#endif
