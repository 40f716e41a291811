/* A window's hints. Only those about its memory change anything: every operation costs the same
 * without the others, which are kept and reported. */
#ifndef TERN_OMPI_OSC_HINTS_H
#define TERN_OMPI_OSC_HINTS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum osc_flag { OSC_NO_LOCKS, OSC_SAME_SIZE, OSC_SAME_UNIT, OSC_NONCONTIGUOUS, OSC_FLAGS };

/* All zeros is the standard's defaults. */
struct osc_hints {
    bool flags[OSC_FLAGS];
    bool has_same_op;
    unsigned unordered; /* a bit for each kind of order that accumulates need not keep */
    size_t granularity, alignment;
};

/* For a new window. It needs no lock. */
int osc_read_hints(MPI_Info info, struct osc_hints *hints);

#endif
