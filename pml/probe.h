/* A probe that is blocked, for those who look at waiting threads. */
#ifndef TERN_PML_PROBE_H
#define TERN_PML_PROBE_H

#include "bml/wait.h"
#include "pml/pml.h"

struct pml_probe {
    struct pml *engine;
    const struct pml_group *group;
    struct pml_envelope bits;
    atomic_uint arrivals; /* the BML's count when it last looked; it waits for that to change */
    bool blocks;
    uint64_t checks; /* the count of liveness checks when it last looked */
};

/* Null if the waiter waits for something else. */
struct pml_probe *pml_probe_of(const struct bml_waiter *waiter);

#endif
