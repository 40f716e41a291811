/* One put, get or update whose arguments have been checked, and the choice of its path. */
#ifndef TERN_OMPI_OSC_ACCESS_H
#define TERN_OMPI_OSC_ACCESS_H

#include "ompi/osc/update.h"
#include "ompi/osc/wire.h"

struct osc_access {
    enum osc_record_kind kind; /* OSC_PUT, OSC_GET or OSC_UPDATE */
    struct osc_target *target;
    /* The base of the first is its byte offset in the target's part. The others have as many bytes
     * as it, or none if they are not used. The origin of a compare-and-swap has both operands. */
    struct dt_buffer there, origin, result;
    struct osc_update update;
    struct request *request; /* may be null. Whoever is to complete it later sets this to null */
};

/* Without the lock. The access is not empty, is in an epoch, and has passed osc_check_range unless
 * the window is dynamic. */
int osc_start_access(struct osc_access *access);

#endif
