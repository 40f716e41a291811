/* bml/takeover.c and background.c: once the program has left for good, the progress thread finishes
 * every pending operation whose packet has come, and a waiter that sleeps is never left asleep with
 * its request done. Only naps have a timeout here. biased_lock.pml has the lock itself, and all
 * other shared words are sequentially consistent, or hints that may be wrong at any time. */

#define NO_LOOK_AT_PATIENCE_AFTER_SETTING_NAP (mutant == 1)
#define NEW_WORK_WAKES_NOBODY (mutant == 2)
#define UNLOCK_DOES_NOT_DISARM (mutant == 3)
#define NO_POLL_AFTER_ARMING (mutant == 4)
#define WAITER_DOES_NOT_UNPARK (mutant == 5)
#define THREAD_DOES_NOT_WAKE_THE_WAITER (mutant == 6)
#define PATIENCE_NOT_RESET (mutant == 7)

#ifndef CALLS
#define CALLS 3
#endif
#define NEVER 2 /* a time is 0, this, or 1 for any in between */

byte mutant;
bool locked;
byte patience = NEVER, nap;
bool is_armed, is_parked, thread_event;
bool poller_asleep, poller_event, waits;
byte pending, unsent, arrived; /* operations, and their packets */
bool awaited_unsent, awaited_arrived, awaited_done;
bool armed, datagram; /* the transport: see doorbell.pml */
bool has_left;

inline lock() {
    d_step { !locked -> locked = true }
}

inline wake_thread() {
    d_step { was = nap; nap = 0 }
    d_step { thread_event = thread_event || was; was = 0 }
}

inline poll() {
    d_step {
        moved = arrived || awaited_arrived;
        pending = pending - arrived;
        arrived = 0;
        awaited_done = awaited_done || awaited_arrived;
        awaited_arrived = false
    }
}

inline arm() {
    d_step { datagram = false; armed = true }
}

active proctype network() {
end:
    do
    :: d_step { unsent -> unsent--; arrived++; datagram = datagram || armed; armed = false }
    :: d_step {
            awaited_unsent -> awaited_unsent = false; awaited_arrived = true;
            datagram = datagram || armed; armed = false
        }
    od
}

/* ---- The program ---- */

inline program_unlock() {
    d_step {
        was = is_armed && !UNLOCK_DOES_NOT_DISARM;
        is_armed = is_armed && !was;
        poller_asleep = false;
        locked = false
    }
    if
    :: was -> wake_thread()
    :: else
    fi
}

inline start_operation() {
    lock();
    d_step { pending++; unsent++ }
    if
    :: patience == NEVER ->
        patience = 1;
        if
        :: nap == NEVER && !NEW_WORK_WAKES_NOBODY -> wake_thread()
        :: else
        fi
    :: else
    fi;
    program_unlock()
}

/* Any call may undo what arming has prepared. */
inline other_call() {
    lock();
    d_step { armed = false; datagram = false }
    program_unlock()
}

inline wait() {
    d_step { awaited_unsent = true; awaited_done = false; waits = true }
    do
    :: awaited_done -> break
    :: else ->
        lock();
        arm();
        poll();
        if
        :: moved || awaited_done -> moved = false; program_unlock()
        :: else ->
            d_step { poller_asleep = true; locked = false }
end:        d_step { datagram || poller_event -> poller_event = false }
            lock();
            program_unlock()
        fi
    od;
    lock();
    if
    :: is_parked && !WAITER_DOES_NOT_UNPARK ->
        is_parked = false;
        if
        :: pending -> patience = 1; wake_thread()
        :: else
        fi
    :: else
    fi;
    waits = false;
    program_unlock()
}

proctype program() {
    byte call, was;
    bool moved;
    for (call : 1 .. CALLS) {
        if
        :: start_operation()
        :: other_call()
        :: wait()
        :: skip
        fi
    }
    has_left = true
}

/* ---- The progress thread ---- */

inline thread_unlock() {
    d_step { wakes = poller_asleep; poller_asleep = false; locked = false }
    d_step { poller_event = poller_event || wakes && !THREAD_DOES_NOT_WAKE_THE_WAITER; wakes = false }
}

proctype thread() {
    byte next;
    bool moved, wakes;
look:
    patience = (PATIENCE_NOT_RESET -> patience : NEVER);
    if
    :: !has_left -> next = 1; goto doze /* the program seems present, or has the lock */
    :: lock()
    fi;
    is_parked = poller_asleep;
    if
    :: is_parked || !pending && !has_left -> locked = false; next = NEVER; goto doze
    :: else
    fi;
turn:
    if
    :: !pending ->
        patience = (PATIENCE_NOT_RESET -> patience : NEVER);
        thread_unlock();
        next = NEVER;
        goto doze
    :: else
    fi;
    poll();
    if
    :: !moved ->
        arm();
        if
        :: !NO_POLL_AFTER_ARMING -> poll()
        :: else
        fi
    :: else
    fi;
    if
    :: moved ->
        /* A callback runs without the lock, and may complete what the program waits for. */
        moved = false;
        thread_unlock();
        lock();
        d_step { awaited_done = awaited_done || waits; awaited_unsent = false; awaited_arrived = false }
        thread_unlock()
    :: else ->
        d_step { patience = NEVER; nap = NEVER; is_armed = true; locked = false }
        do
        :: nap ->
end_armed:  if
            :: d_step { thread_event -> thread_event = false }
            :: datagram -> break
            fi
        :: else -> break
        od;
        nap = 0;
        if
        :: d_step { is_armed -> is_armed = false }
        :: else -> next = 1; goto doze
        fi
    fi;
    if
    :: !has_left -> next = 1; goto doze
    :: d_step { !locked && !poller_asleep -> locked = true }; goto turn
    fi;
doze:
    nap = next;
    if
    :: next == NEVER && patience < NEVER && !NO_LOOK_AT_PATIENCE_AFTER_SETTING_NAP && !PATIENCE_NOT_RESET
    :: else ->
        do
        :: nap ->
end_nap:    if
            :: d_step { thread_event -> thread_event = false }
            :: next != NEVER -> break
            fi
        :: else -> break
        od
    fi;
    atomic { nap = 0; next = 0 }
    goto look
}

init {
    atomic {
        c_code { now.mutant = atoi(getenv("MUTANT")); }
        run program();
        run thread()
    }
    timeout -> assert(has_left && !pending)
}
