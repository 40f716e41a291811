/* bml/takeover.c and background.c: once the program has left for good, the progress thread finishes
 * every pending operation whose packet has come, and answers every peer that has summoned it (see
 * sm_summon). A waiter that sleeps is never left asleep with its request done. Only naps have a
 * timeout here. biased_lock.pml has the lock itself, and all other shared words are sequentially
 * consistent, or hints that may be wrong at any time. */

#define NO_LOOK_AT_PATIENCE_AFTER_SETTING_NAP (mutant == 1)
#define NEW_WORK_WAKES_NOBODY (mutant == 2)
#define UNLOCK_DOES_NOT_DISARM (mutant == 3)
#define NO_POLL_AFTER_ARMING (mutant == 4)
#define WAITER_DOES_NOT_UNPARK (mutant == 5)
#define THREAD_DOES_NOT_WAKE_THE_WAITER (mutant == 6)
#define PATIENCE_NOT_RESET (mutant == 7)
#define DATAGRAM_BEFORE_THE_COUNT (mutant == 8)
#define ONE_ANSWER_ENDS_ALL_SUMMONSES (mutant == 9)
#define NAP_IGNORES_SUMMONSES (mutant == 10)
#define ARMED_SLEEP_IGNORES_SUMMONSES (mutant == 11)
#define LOOK_IGNORES_SUMMONSES (mutant == 12)
#define UNPARKING_IGNORES_SUMMONSES (mutant == 13)

#ifndef CALLS
#define CALLS 3
#endif
#ifndef SUMMONED_CALLS
#define SUMMONED_CALLS 1 /* in place of CALLS, in the runs in which two peers summon */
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
byte summonses, summons_datagrams;
byte questions_unsent, questions_arrived, answers; /* the packets that summonses are for */

#define HAS_WORK (pending || summonses)

inline lock() {
    d_step { !locked -> locked = true }
}

inline wake_thread() {
    d_step { was = nap; nap = 0 }
    d_step { thread_event = thread_event || was; was = 0 }
}

inline poll() {
    d_step {
        moved = arrived || awaited_arrived || questions_arrived;
        answers = answers + questions_arrived;
        questions_arrived = 0;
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
    :: d_step {
            questions_unsent -> questions_unsent--; questions_arrived++;
            datagram = datagram || armed; armed = false
        }
    od
}

/* Peers whose cancels have to ask. They are alike, so this only counts how many are at each stage.
 * A question may arrive before its summons, or long after. */
proctype summoners(byte idle) {
    byte uncounted, owing_datagram, waiting;
end:
    do
    :: d_step {
            idle -> idle--; uncounted++; questions_unsent++;
            summons_datagrams = summons_datagrams + (DATAGRAM_BEFORE_THE_COUNT && !summonses)
        }
    :: d_step {
            uncounted -> uncounted--;
            if
            :: !summonses && !DATAGRAM_BEFORE_THE_COUNT -> owing_datagram++
            :: else -> waiting++
            fi;
            summonses++
        }
    :: d_step { owing_datagram -> owing_datagram--; waiting++; summons_datagrams++ }
    :: d_step {
            waiting && answers -> waiting--; answers--;
            summonses = (ONE_ANSWER_ENDS_ALL_SUMMONSES -> 0 : summonses - 1)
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
        :: pending || summonses && !UNPARKING_IGNORES_SUMMONSES -> patience = 1; wake_thread()
        :: else
        fi
    :: else
    fi;
    waits = false;
    program_unlock()
}

proctype program(byte calls) {
    byte call, was;
    bool moved;
    for (call : 1 .. calls) {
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
    :: is_parked || !pending && (!summonses || LOOK_IGNORES_SUMMONSES) && !has_left ->
        locked = false; next = NEVER; goto doze
    :: else
    fi;
turn:
    if
    :: !HAS_WORK ->
        patience = (PATIENCE_NOT_RESET -> patience : NEVER);
        thread_unlock();
        next = NEVER;
        goto doze
    :: else
    fi;
    /* Without work the rings are left alone, and a summons may end at any moment. */
    atomic { if :: HAS_WORK -> poll() :: else fi }
    if
    :: !moved ->
        atomic { if :: HAS_WORK -> arm() :: else fi }
        if
        :: HAS_WORK && !NO_POLL_AFTER_ARMING -> poll()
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
            :: d_step { summons_datagrams && !ARMED_SLEEP_IGNORES_SUMMONSES -> summons_datagrams-- };
                break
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
            :: d_step { summons_datagrams && !NAP_IGNORES_SUMMONSES -> summons_datagrams-- };
                break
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
        if
        :: run program(CALLS)
        :: run program(SUMMONED_CALLS); run summoners(2)
        fi;
        run thread()
    }
    timeout -> assert(has_left && !pending && !summonses && !questions_arrived)
}
