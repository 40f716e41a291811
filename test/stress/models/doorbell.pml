/* btl/sm/poll.c and send.c: a receiver never sleeps long on a packet. A long sleep has no timeout
 * here, so a lost wake-up is a deadlock. Reviews and sweeps may come at any poll, or never.
 *
 * One thing is assumed of time: a store becomes visible within the time from one sm_arm to the
 * next. Without it, a packet could wait for the end of one long sleep. */

#define ASLEEP_NOT_FENCED (mutant == 1)
#define DOORBELL_NOT_FENCED (mutant == 2)
#define SUMMARY_BEFORE_THE_BIT (mutant == 3)
#define ARM_IGNORES_THE_DOORBELL (mutant == 4)
#define ARM_DOES_NOT_SWEEP (mutant == 5)
#define FIRST_SLEEP_IS_LONG (mutant == 6)
#define SLEEP_AFTER_A_REVIEW_IS_LONG (mutant == 7)
#define REVIEW_DRAINS_A_FRESH_WAKE_UP (mutant == 8)
#define WATCHED_READ_BEFORE_THE_COMMIT (mutant == 9)

#ifndef SENDERS
#define SENDERS 1
#endif
#ifndef PACKETS
#define PACKETS 3
#endif

#define COMMITTED(s) (s) /* the stamps, as a count */
#define WATCHED(s) (SENDERS + (s))
#define RUNG(s) (2 * SENDERS + (s))
#define SUMMARY (3 * SENDERS)
#define ASLEEP (SUMMARY + 1)
#define WORDS (ASLEEP + 1)
#define RECEIVER SENDERS
#define WRITERS (SENDERS + 1)
#define DEPTH 2
#include "memory.pml"

bool datagram;
byte packets; /* from each sender: up to PACKETS, as a later one would hide a lost wake-up */

inline set(who, which, fenced) {
    if
    :: d_step { fenced && drained(who) -> memory[which] = true }
    :: !(fenced) -> store(who, which, true, true)
    fi
}

inline exchange(me, where, into) {
    d_step { drained(me) -> into = memory[where]; memory[where] = false }
}

proctype sender(byte place) {
    byte sent, seen;
    do
    :: sent == packets -> break
    :: else ->
        sent++;
        if
        :: WATCHED_READ_BEFORE_THE_COMMIT ->
            seen = memory[WATCHED(place)];
            store(place, COMMITTED(place), sent, true)
        :: else ->
            store(place, COMMITTED(place), sent, true);
            seen = memory[WATCHED(place)]
        fi;
        if
        :: seen -> seen = false
        :: else ->
            if
            :: SUMMARY_BEFORE_THE_BIT -> set(place, SUMMARY, true); set(place, RUNG(place), true)
            :: else ->
                set(place, RUNG(place), !DOORBELL_NOT_FENCED);
                set(place, SUMMARY, !DOORBELL_NOT_FENCED)
            fi;
            if
            :: memory[ASLEEP] ->
                exchange(place, ASLEEP, seen);
                d_step { datagram = datagram || seen; seen = false }
            :: else
            fi
        fi
    od
}

/* ---- The receiver ---- */

byte taken[SENDERS], armed, s;
bool known[SENDERS], polled[SENDERS], unwatched, moved, flag;

#define has_packet (memory[COMMITTED(s)] != taken[s])
#define has_all (taken[0] == packets && taken[SENDERS - 1] == packets)
#define each_sender for (s : 0 .. SENDERS - 1)

inline watch() {
    atomic { store(RECEIVER, WATCHED(s), true, false); known[s] = true; polled[s] = true }
}

inline unwatch() {
    load(RECEIVER, WATCHED(s), flag);
    if
    :: flag -> exchange(RECEIVER, WATCHED(s), flag)
    :: else
    fi
}

inline answer_doorbell() {
    if
    :: memory[SUMMARY] ->
        exchange(RECEIVER, SUMMARY, flag);
        each_sender {
            exchange(RECEIVER, RUNG(s), flag);
            if
            :: flag -> watch()
            :: else
            fi
        }
    :: else
    fi
}

inline sweep() {
    if
    :: known[s] && !polled[s] && has_packet -> watch()
    :: else
    fi
}

inline review() {
    each_sender {
        if
        :: polled[s] ->
            unwatch();
            d_step {
                unwatched = unwatched || (flag && !SLEEP_AFTER_A_REVIEW_IS_LONG);
                polled[s] = flag || has_packet
            }
        :: skip
        fi;
        if
        :: sweep()
        :: skip
        fi
    }
    load(RECEIVER, ASLEEP, flag);
    d_step {
        if
        :: armed && !flag ->
            armed = (REVIEW_DRAINS_A_FRESH_WAKE_UP -> 0 : armed - 1);
            datagram = datagram && armed
        :: else
        fi
    }
}

inline poll() {
    answer_doorbell();
    if
    :: review()
    :: skip
    fi;
    each_sender {
        do
        :: d_step { polled[s] && has_packet -> taken[s]++; moved = true }
        :: !(polled[s] && has_packet) -> break
        od
    }
    flag = false
}

inline arm() {
    d_step { datagram = false; armed = 2 }
    set(RECEIVER, ASLEEP, !ASLEEP_NOT_FENCED);
    if
    :: !ARM_IGNORES_THE_DOORBELL -> answer_doorbell()
    :: else
    fi;
    each_sender {
        if
        :: !ARM_DOES_NOT_SWEEP -> sweep()
        :: else
        fi
    }
    each_sender {
        if
        :: polled[s] -> unwatch(); unwatched = unwatched || flag
        :: else
        fi
    }
    atomic { short_sleep = unwatched && !FIRST_SLEEP_IS_LONG; unwatched = false; moved = false }
}

proctype receiver() {
    bool short_sleep;
    do
    :: has_all -> break
    :: poll(); moved = false
    :: arm();
        poll();
        if
        :: moved || short_sleep || datagram
        :: has_all
        fi;
        d_step { drained(0) && drained(SENDERS - 1) -> moved = false; short_sleep = false }
    od
}

init {
    atomic {
        choose_mutant();
        select(packets : 1 .. PACKETS);
        each_sender { run cache(s); run sender(s) }
        run cache(RECEIVER);
        run receiver()
    }
}
