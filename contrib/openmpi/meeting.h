/* The engine's meeting (see bml/meeting.h) of a new intercommunicator's groups. Within a group it
 * uses Open MPI's collectives on the local communicator, which is ready by then. The leaders, which
 * may have no transport to each other, use the launcher's publish and lookup, as Open MPI does. */
#ifndef TERN_OPENMPI_MEETING_H
#define TERN_OPENMPI_MEETING_H

#include "contrib/openmpi/adapter.h"
#include "pml/jobs.h"

struct meeting {
    struct bml_meeting engine; /* the caller sets `is_in_use` */
    ompi_communicator_t *comm;
    unsigned round;
};

/* Collective over both groups. In any case the caller then calls pml_end_meeting. */
enum tern_status meeting_hold(struct meeting *meeting);

#endif
