/* The state of the progress thread and the workers. background.h is their interface. */
#ifndef TERN_BML_HELPERS_H
#define TERN_BML_HELPERS_H

#include "bml/task.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct bml;

enum { BML_MAX_WORKERS = 4, BML_MAX_WATCHES = 8 };
static const uint64_t BML_NEVER = UINT64_MAX;

struct bml_helper {
    struct bml *bml;
    pthread_t handle;
    _Atomic pid_t id; /* written by the thread as it starts */
};

/* See `watch_descriptor` in btl.h. The first two fields are written once, before `is_active`. */
struct bml_watch {
    int descriptor;
    atomic_bool *readable;
    atomic_bool is_active; /* set by the lock's holder, and cleared by the thread */
};

struct bml_background {
    atomic_bool polled; /* a hint: set by the program's polls, and cleared by the thread */
    /* The lock's holder lowers `patience` and then reads `nap`. The thread sets `nap` and then
     * reads `patience`, which it resets at each look. All are sequentially consistent, so either
     * the nap is short enough, or the holder ends it by clearing it and writing the descriptor. */
    _Atomic uint64_t patience, nap;
    /* The thread is asleep on the transports. It sets this under the lock, and clears it as it
     * wakes, unless an unlock by the program has. */
    atomic_bool is_armed;
    atomic_bool is_stopping;
    /* `exit` changes the first two and then reads the third. The thread sets the third for each
     * step, and then reads the others. */
    atomic_bool is_enabled, is_exiting, is_moving;
    atomic_bool has_network;               /* it never becomes false again */
    struct bml_hub *_Atomic summoning_hub; /* by which other jobs summon the thread; or null */
    struct bml_watch watches[BML_MAX_WATCHES];

    /* Under the lock. */
    size_t pending;
    unsigned controls;    /* counts control packets, each of which a peer may be waiting for */
    unsigned held_sends;  /* counts short sends that could not leave until a GPU had copied them */
    bool has_untold_work; /* see bml_add_pending_quietly */
    bool is_parked;       /* the thread sleeps because a waiter does */
    bool is_calling;      /* it is running a callback */
    bool has_thread, has_warned;
    uint64_t next_attempt; /* to start it */

    /* Constant once started. */
    uint64_t longest_nap;       /* while work is pending */
    const struct btl *summoner; /* the transport by which peers can summon the thread; or null */
    int wake_descriptor;
    cpu_set_t cpus; /* the rank's, before the program could bind its threads; or none */
    struct bml_helper thread;
};

struct bml_workers {
    pthread_mutex_t mutex; /* guards the rest. It is taken after the engine's lock, if both are */
    pthread_cond_t has_task;
    struct link tasks;
    size_t count;
    atomic_size_t unfinished; /* tasks, queued or running. It is read without the mutex */
    bool is_open;
    struct bml_helper threads[BML_MAX_WORKERS];
};

/* ---- Private to the files that implement background.h ---- */

/* The first call of a helper's thread. */
void bml_become_helper(struct bml_helper *helper);

/* takeover.c: the progress thread's body. */
void *bml_run_background(void *helper);
bool bml_has_pending_work(const struct bml *bml);

void bml_open_workers(struct bml *bml);
void bml_close_workers(struct bml *bml);

#endif
