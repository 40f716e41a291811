/* A thread that waits. Once it has waited long, it is the engine's watcher or among its sleepers,
 * where patrols and reports find it. */
#ifndef TERN_PML_WAIT_H
#define TERN_PML_WAIT_H

#include "pml/engine.h"

struct pml_blocked_probe {
    const struct pml *engine;
    const struct pml_group *group;
    struct match_label pattern;
    atomic_uint seen; /* the count of arrivals; a patrol moves it on */
};

#endif
