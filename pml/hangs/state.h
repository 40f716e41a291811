/* What the parts of pml/hangs share, and what waiters and patrols call, all under the lock. */
#ifndef TERN_PML_HANGS_STATE_H
#define TERN_PML_HANGS_STATE_H

#include "pml/hangs/hangs.h"
#include "pml/wait.h"

enum { MOST_HELPERS = 32 };

/* Two of these are equal only if the rank did nothing in between. */
struct stillness {
    uint64_t since; /* when the watcher last saw anything move */
    unsigned events;
};

struct hangs {
    struct hangs_settings settings;
    const struct hangs_owner *owner;
    bool attending;
    uint64_t attended_at, report_at;
    uint64_t watch_at; /* of the next patrol that looks at the peers too */

    /* For a stall of a rank that polls. */
    unsigned completions;
    uint64_t quiet_since;
    bool stall_told;

    /* See vote.c. */
    _Atomic uint64_t *ballot; /* at the start of the board; null until the first vote */
    uint64_t rounds_voted;
    struct stillness at_last_vote;
    bool verdict_told;
    uint32_t leaving_context, leaving_contexts;

    size_t helper_count;
    pid_t helpers[MOST_HELPERS]; /* the threads of Tern and its libraries */
};

/* ---- hangs.c ---- */

/* Gives the owner its turn, if that is due. It may let go of the lock for a while. */
COLD void hangs_attend(struct pml *engine);

/* ---- vote.c ---- */

/* For a watcher whose last poll, in this hold of the lock, found nothing, as all did `since`. */
COLD void hangs_vote(struct pml *engine, uint64_t since);
bool hangs_is_deadlocked(const struct hangs *hangs);

/* ---- operations.c ---- */

/* False unless the waiter waits for one send, receive or probe. */
bool hangs_describe_wait(const struct pml_waiter *waiter, struct hangs_operation *operation);

/* ---- threads.c ---- */

pid_t hangs_thread_id(void);
void hangs_note_helpers(struct hangs *hangs);

/* Whether each of the program's threads is the watcher or a sleeper, or is joining one. */
bool hangs_all_threads_wait(const struct pml *engine);

#endif
