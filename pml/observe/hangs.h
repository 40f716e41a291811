/* Noticing that a rank is stuck, and telling what it waits for.
 *
 * Nothing happens until an owner enables it, which it may do only if all communication of the
 * process goes through this engine. The work is then done by waiters that sleep, and at ticks.
 * The engine finds the facts; the owner, who knows calls and communicators, writes the report. */
#ifndef TERN_PML_OBSERVE_HANGS_H
#define TERN_PML_OBSERVE_HANGS_H

#include "bml/wait.h"
#include "pml/pml.h"

struct hangs_settings {
    bool detects_deadlock, shows_leaks;
    size_t stall_seconds, report_seconds;
};

enum hangs_occasion {
    HANGS_ROUTINE, /* a few times a second, while the rank waits or polls */
    HANGS_STALLED,
    HANGS_TIME_IS_UP,
    HANGS_DEADLOCKED, /* comes to every rank of the host */
};

enum hangs_actor { ACTOR_NONE, ACTOR_THREAD, ACTOR_TIMER, ACTOR_HANDLER, ACTOR_CHILD };

enum { HANGS_NAME_MAX = BML_CALL_NAME_MAX, HANGS_PAGE = BTL_BOARD_PAGE };

struct hangs_owner {
    /* Runs under the engine's lock, in one thread at a time. */
    void (*attend)(struct pml *engine, enum hangs_occasion occasion);
    /* Names the call that this thread is in. */
    void (*name_call)(char name[HANGS_NAME_MAX]);
    const atomic_int *outside_work; /* operations that may end with no help from the engine */
    bool started_all_threads;       /* so every other thread that exists now is not the program's */
};

enum hangs_kind {
    HANGS_RECEIVE,
    HANGS_PROBE,
    HANGS_SEND,
    HANGS_CANCELLATION, /* of a send, which its destination must answer. It has no envelope or size
                         */
    HANGS_MESSAGE,      /* an unexpected one */
    HANGS_TRANSFER,     /* a receive that is matched. It has no context */
    HANGS_OWNERS,       /* of the owner's client. It has only a process, and the last two fields */
};

/* Why a send is not done. */
enum hangs_hold { HELD_IN_QUEUE, HELD_AS_SYNCHRONOUS, HELD_BY_MODE, HELD_BY_SIZE, HELD_BY_BUDGET };

struct hangs_operation {
    enum hangs_kind kind;
    enum hangs_hold hold;
    const void *identity;
    struct pml_envelope envelope;  /* a send's context is the destination's */
    const struct pml_group *group; /* of a receive or probe */
    uint32_t process;              /* the other end of any other */
    size_t bytes;
    bool awaits_reader; /* the receive stands for a post that its source has yet to read */
    bool is_stuck_here; /* only a call by another of this host's ranks could end it */
    void (*describe)(const void *identity, char *text, size_t room);
};

typedef bool hangs_visitor(const struct hangs_operation *operation, void *argument);

struct hangs_call {
    const char *name;                      /* null if its thread did not answer */
    const struct hangs_operation *awaited; /* null unless it waits for just one */
};

extern const struct param_table hangs_params;
extern const struct bml_client hangs_client;

const struct hangs_settings *hangs_settings_of(const struct pml *engine);

/* While no other thread is in the engine. A null owner disables it again. */
void hangs_enable(struct pml *engine, const struct hangs_owner *owner);

/* For the owner's client of the BML: `each` lists what it has pending, as hangs_each_operation
 * does. An operation that a call waits for has that call's struct pml_request as its identity. */
void hangs_add_operations(struct pml *engine, bool (*each)(hangs_visitor *visit, void *argument));

/* From now on this rank only waits for all others to get as far, on these contexts. */
void hangs_begin_leaving(struct pml *engine, uint32_t first_context, uint32_t contexts);

/* ---- Within `attend`, or while no other thread is in the engine ---- */

/* The owner's operations, posted receives, active requests, and then messages. False if `visit`
 * was, which ends it. */
bool hangs_each_operation(const struct pml *engine, hangs_visitor *visit, void *argument);

/* This thread's call and those that have blocked. It releases the lock before the first visit. */
void hangs_each_call(struct pml *engine, void (*visit)(const struct hangs_call *, void *),
                     void *argument);

/* After HANGS_DEADLOCKED: something in this process that could still act, outside MPI. */
enum hangs_actor hangs_find_actor(const struct pml *engine);

/* After HANGS_DEADLOCKED: a page of zeros for each of the host's ranks, which all of them share. */
void *hangs_page(const struct pml *engine, uint32_t local_rank);

#endif
