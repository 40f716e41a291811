/* The other jobs that this process has communicators with: the engine's indices for Open MPI's
 * names, and the farewells that keep those jobs from ending too early.
 *
 * Open MPI lets a job end while another still has a communicator with it, but the engine would take
 * it for lost. So a meeting gives each process *partners* in every job that it meets. Partners send
 * each other a farewell once they have no communicator with the other's job, or finalize, and a job
 * ends only after all its ranks have had theirs. */
#ifndef TERN_OPENMPI_JOBS_H
#define TERN_OPENMPI_JOBS_H

#include "contrib/openmpi/adapter.h"

/* Gives a new communicator its processes and holds their jobs. It may block for a meeting. */
int jobs_add_comm(ompi_communicator_t *comm, struct mca_pml_comm_t *group);

/* Never blocks. Only for a communicator that `is_mixed`. */
void jobs_del_comm(ompi_communicator_t *comm, struct mca_pml_comm_t *group);

/* Says all farewells that are still due, and waits for the partners'. */
void jobs_leave_all(void);

/* After the engine has closed. */
void jobs_close(void);

#endif
