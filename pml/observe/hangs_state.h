/* What the files that look for hangs share. All of it is used under the lock. */
#ifndef TERN_PML_OBSERVE_HANGS_STATE_H
#define TERN_PML_OBSERVE_HANGS_STATE_H

#include "pml/base/engine.h"
#include "pml/observe/hangs.h"

enum { MOST_LIBRARY_THREADS = 32 };

/* Two of these are equal only if the rank did nothing in between. */
struct stillness {
    uint64_t since; /* when the poller last saw anything move */
    unsigned events;
};

struct hangs {
    struct hangs_settings settings;
    const struct hangs_owner *owner;
    bool (*each_of_owners)(hangs_visitor *visit, void *argument); /* may be null */
    bool attending;
    uint64_t attended_at, report_at;

    /* For a stall of a rank that polls. */
    unsigned completions;
    uint64_t quiet_since;
    bool stall_told;

    /* See deadlock.c. */
    _Atomic uint64_t *ballot; /* at the start of the board; null until the first vote */
    uint64_t rounds_voted;
    struct stillness at_last_vote;
    bool verdict_told;
    uint32_t leaving_context, leaving_contexts;

    size_t library_thread_count;
    pid_t library_threads[MOST_LIBRARY_THREADS]; /* the threads of Tern and its libraries */
};

static inline struct hangs *hangs_of(const struct pml *engine)
{
    return engine->bml.client_state[CLIENT_HANGS];
}

/* ---- deadlock.c ---- */

/* For a poller that has just found nothing, as has every poll since that time. */
COLD void hangs_vote(struct pml *engine, uint64_t since);
bool hangs_is_deadlocked(const struct hangs *hangs);

/* ---- pending.c ---- */

/* False unless the waiter waits for one operation. */
bool hangs_describe_wait(const struct pml *engine, const struct bml_waiter *waiter,
                         struct hangs_operation *operation);

/* ---- threads.c ---- */

void hangs_note_library_threads(struct hangs *hangs);

/* Whether each of the program's threads is the poller or a sleeper, or is joining one. */
bool hangs_all_threads_wait(const struct pml *engine);

#endif
