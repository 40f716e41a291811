/* Blocking until a condition holds, while making progress. */
#ifndef TERN_BML_WAIT_H
#define TERN_BML_WAIT_H

#include "bml/bml.h"
#include "opal/sys/clock.h"

#include <poll.h>
#include <pthread.h>
#include <sys/types.h>

enum { BML_CALL_NAME_MAX = 160 };
enum { BML_BLIND_SLEEP = MILLISECOND }; /* while waiting for something that has no descriptor */
enum bml_naming { BML_NAME_UNASKED, BML_NAME_ASKED, BML_NAME_GIVEN };

/* A thread that waits. Once it has waited long, it is the poller or a sleeper, and clients can find
 * it by bml_next_waiter. */
struct bml_waiter {
    bool (*ready)(const void *);
    const void *argument;
    bool waited_long; /* only then are the fields below set */
    struct link link;
    atomic_uint woken; /* a futex */
    pid_t thread;
    pthread_t self;
    uint64_t since;
    bool was_reported; /* for clients, who may tell the user of a long wait */
    _Atomic enum bml_naming naming;
    char name[BML_CALL_NAME_MAX]; /* of its MPI call: written by its thread before BML_NAME_GIVEN */
};

/* Closing is safe after a failure to open. */
enum tern_status bml_waiters_open(struct bml *bml);
void bml_waiters_close(struct bml *bml);

/* Both are called without the lock. The flag, or the answer of `ready`, changes only along with
 * some event counter of the BML. Any thread may call `ready`, perhaps under the lock. */
void bml_wait_for_flag(struct bml *bml, const atomic_bool *flag);
void bml_wait_until(struct bml *bml, bool (*ready)(const void *), const void *argument);

/* The longest sleep that every client allows; 0 for none. */
uint64_t bml_ask_clients(struct bml *bml, uint64_t idle_since);

/* The poller and the sleepers: the first after null, and null after the last. */
struct bml_waiter *bml_next_waiter(const struct bml *bml, const struct bml_waiter *last);

/* Null unless it is in bml_wait_for_flag. */
const atomic_bool *bml_flag_of(const struct bml_waiter *waiter);

/* For a thread that is about to be busy for long. If it polls for the sleepers, or was woken to,
 * the next unlock wakes another in its place. */
void bml_stop_polling(struct bml *bml);

/* Has the waiter's thread call `waiters.name_call` once the lock is released, and go on waiting. */
void bml_ask_for_name(const struct bml *bml, struct bml_waiter *waiter);

/* Has the function called once, by the next of the program's threads to release the lock. */
static inline void bml_call_after_unlock(struct bml *bml, void (*function)(void))
{
    bml->waiters.after_unlock = function;
    bml->waiters.needs_waking = true;
}

#endif
