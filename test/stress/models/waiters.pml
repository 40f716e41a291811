/* bml/wait.c: every thread that waits for a request returns once its packet has come, even if the
 * others' never do. No sleep has a timeout here. What is done under the lock is one step, and the
 * only store that a sleep depends on outside it is followed by a system call. */

#define NO_SUCCESSOR (mutant == 1)
#define SUCCESSOR_LEAVES_SILENTLY (mutant == 2)
#define POLLER_NOT_WOKEN (mutant == 3)
#define NO_POLL_AFTER_ARMING (mutant == 4)
#define SLEEPER_DOES_NOT_LOOK_AGAIN (mutant == 5)
#define POLLER_DOES_NOT_LOOK_AGAIN (mutant == 6)

#define THREADS 3
#define NOBODY 0 /* a thread, or a set of them, is a mask */

mtype = {LOOK, POLL, ON_FUTEX, ARM, IN_PPOLL, AWAKE, LEAVE}

byte mutant;
byte unsent = (1 << THREADS) - 1, arrived, done, woken, returned;
byte poller, successor, sleepers;
bool poller_asleep, has_sleepers, new_events, eventfd;
bool armed, datagram; /* the transport: see doorbell.pml */

/* The threads are alike, so one order of packets stands for all. */
inline arrive() {
    d_step {
        unsent;
        arrived = arrived | (unsent & -unsent);
        unsent = unsent & (unsent - 1);
        datagram = datagram || armed;
        armed = false
    }
}

/* A poll may stop after one completion. One that does not follow arming may eat a wake-up. */
inline advance(may_drain) {
    if
    :: arrived -> moved = arrived
    :: arrived -> moved = arrived & -arrived
    :: else -> moved = NOBODY
    fi;
    arrived = arrived & ~moved;
    done = done | moved;
    new_events = new_events || moved;
    if
    :: may_drain && !armed -> datagram = false
    :: skip
    fi
}

/* The first sleeper succeeds the poller, and any of them may be first. */
inline choose(thread) {
    sleepers & thread -> successor = thread; chosen = thread
}

inline unlock() {
    if
    :: has_sleepers ->
        wakes_poller = poller_asleep && !POLLER_NOT_WOKEN;
        poller_asleep = false;
        if
        :: sleepers && !poller && !successor && !NO_SUCCESSOR ->
            if
            :: choose(1)
            :: choose(2)
            :: choose(4)
            fi;
            new_events = true
        :: else
        fi;
        chosen = chosen | (new_events -> sleepers & done : NOBODY);
        sleepers = sleepers & ~chosen;
        new_events = false;
        has_sleepers = sleepers != NOBODY
    :: else
    fi
}

inline watch_or_sleep() {
    waited_long = true;
    successor = (!poller || successor == me -> NOBODY : successor);
    poller = (poller -> poller : me);
    if
    :: poller != me && (!(done & me) || SLEEPER_DOES_NOT_LOOK_AGAIN) ->
        woken = woken & ~me;
        sleepers = sleepers | me;
        has_sleepers = true;
        next = ON_FUTEX
    :: else ->
        if
        :: next = ARM
        :: next = LOOK
        fi
    fi;
    unlock()
}

inline sleep_on_transports() {
    datagram = false;
    armed = true;
    if
    :: arrive()
    :: skip
    fi;
    if
    :: !NO_POLL_AFTER_ARMING -> advance(false)
    :: else
    fi;
    if
    :: !moved && (!(done & me) || POLLER_DOES_NOT_LOOK_AGAIN) ->
        poller_asleep = true;
        has_sleepers = true;
        next = IN_PPOLL
    :: else -> unlock(); next = LOOK
    fi;
    moved = NOBODY
}

inline stop_waiting() {
    poller = poller & ~me;
    successor = (SUCCESSOR_LEAVES_SILENTLY -> successor : successor & ~me);
    waited_long = false;
    unlock()
}

#define at(step) (next == step && !chosen && !wakes_poller)

proctype waiter(byte me) {
    mtype next = LOOK;
    byte moved, chosen;
    bool waited_long, wakes_poller;
end:
    do
    :: d_step { wakes_poller -> eventfd = true; wakes_poller = false }
    :: d_step {
            chosen && !wakes_poller;
            woken = woken | (chosen & -chosen);
            chosen = chosen & (chosen - 1)
        }
    :: d_step { at(LOOK) -> next = (done & me -> LEAVE : POLL) }
    :: atomic { at(POLL) -> advance(true); next = LOOK; moved = NOBODY; unlock() }
    /* The poll found nothing, or the lock was taken. */
    :: atomic { at(POLL) -> watch_or_sleep() }
    :: d_step { at(ON_FUTEX) && woken & me -> woken = woken & ~me; next = LOOK }
    :: atomic { at(ARM) -> sleep_on_transports() }
    :: d_step { at(IN_PPOLL) && (datagram || eventfd) -> eventfd = false; next = AWAKE }
    :: atomic { at(AWAKE) -> poller_asleep = false; unlock(); next = LOOK }
    :: atomic { at(LEAVE) && waited_long -> stop_waiting() }
    :: d_step { at(LEAVE) && !waited_long -> returned = returned | me }; break
    od
}

init {
    atomic {
        c_code { now.mutant = atoi(getenv("MUTANT")); }
        run waiter(1);
        run waiter(2);
        run waiter(4)
    }
    do
    :: arrive()
    :: break
    od;
    timeout -> assert((returned | unsent) == (1 << THREADS) - 1)
}
