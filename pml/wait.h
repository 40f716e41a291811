/* A thread that waits. Once it has waited long, it is the engine's watcher or among its sleepers,
 * where patrols and reports find it. */
#ifndef TERN_PML_WAIT_H
#define TERN_PML_WAIT_H

#include "pml/engine.h"
#include "pml/hangs/hangs.h"

#include <pthread.h>
#include <sys/types.h>

enum pml_naming { NAMING_UNASKED, NAMING_ASKED, NAMING_DONE };

struct pml_waiter {
    bool (*ready)(const void *);
    const void *argument;
    bool waited_long; /* it has been the watcher or a sleeper; only then is the rest set */
    struct link link;
    atomic_uint woken; /* a futex */
    pid_t thread;
    pthread_t self;
    uint64_t since;
    bool stall_told;
    _Atomic enum pml_naming naming;
    char name[HANGS_NAME_MAX]; /* of its call: written by its thread, before NAMING_DONE */
};

struct pml_blocked_probe {
    const struct pml *engine;
    const struct pml_group *group;
    struct match_label pattern;
    atomic_uint seen; /* the count of arrivals; a patrol moves it on */
};

static inline unsigned pml_events(const struct pml *engine)
{
    return atomic_load_explicit(&engine->completions, memory_order_acquire) +
           atomic_load_explicit(&engine->arrivals, memory_order_acquire);
}

/* The watcher and the sleepers: the first after null, and null after the last. */
struct pml_waiter *pml_next_waiter(const struct pml *engine, const struct pml_waiter *last);

/* What it waits for; null if that is something else. */
const struct pml_request *pml_request_of(const struct pml_waiter *waiter);
struct pml_blocked_probe *pml_probe_of(const struct pml_waiter *waiter);

/* If the calling thread polls for the sleepers, or was woken to, the next unlock wakes another. */
void pml_stop_watching(struct pml *engine);

/* It answers once the lock is let go, and goes on waiting. */
void pml_ask_for_name(const struct pml *engine, struct pml_waiter *waiter);

#endif
