/* opal/sys/biased_lock.h: the owner and two guests exclude each other, and each sees what the last
 * holder wrote. A membarrier returns once the owner's earlier stores are visible. */

#define NO_BARRIER (mutant == 1)
#define GUEST_IGNORES_INSIDE (mutant == 2)
#define REVOKED_BEFORE_THE_OWNER_HAS_LEFT (mutant == 3)
#define GUEST_RESTORES_THE_BIAS (mutant == 4)
#define BIAS_TAKEN_BACK_FROM_A_GUEST (mutant == 5)
#define RELAXED_RELEASE (mutant == 6)

#ifndef VISITS
#define VISITS 1
#endif
#define OWNER_TURNS 2
#define INSIDE 0
#define HELD 1
#define DATA 2
#define WORDS 3
#define OWNER 0
#define WRITERS 3
#define DEPTH 2
#include "memory.pml"

#define REVOKED 4

byte guests; /* changed only by sequentially consistent operations */
byte holders, turns;

/* One attempt, and the critical section if it succeeds. */
inline try_lock(me) {
    store(me, INSIDE, true, false);
    seen = guests;
    if
    :: seen ->
        store(me, INSIDE, false, true);
        if
        :: me == OWNER && (seen == REVOKED || BIAS_TAKEN_BACK_FROM_A_GUEST) ->
            d_step { drained(me) -> guests = (guests == seen -> 0 : guests) }
        :: else
        fi;
        d_step { drained(me) -> taken = (memory[HELD] -> WORDS : HELD); memory[HELD] = true }
    :: else -> taken = INSIDE
    fi;
    if
    :: taken != WORDS ->
        d_step { holders++; assert(holders == 1) }
        load(me, DATA, seen);
        d_step { assert(seen == turns); turns++; seen++ }
        store(me, DATA, seen, false);
        holders--;
        store(me, taken, false, !RELAXED_RELEASE)
    :: else
    fi;
    d_step { seen = 0; taken = 0 }
}

proctype owner() {
    byte seen, taken, turn;
    for (turn : 1 .. OWNER_TURNS) {
        try_lock(OWNER)
    }
}

inline dismiss(me) {
    d_step {
        drained(me);
        guests--;
        guests = (GUEST_RESTORES_THE_BIAS && guests == REVOKED -> 0 : guests)
    }
}

proctype guest(byte me) {
    byte seen, taken, visit;
    for (visit : 1 .. VISITS) {
        d_step {
            drained(me);
            seen = guests & REVOKED;
            guests = (guests + 1) | (REVOKED_BEFORE_THE_OWNER_HAS_LEFT -> REVOKED : 0)
        }
        if
        :: seen -> try_lock(me)
        :: else ->
            drained(OWNER) || NO_BARRIER;
            if
            :: !memory[INSIDE] || GUEST_IGNORES_INSIDE ->
                guests = guests | REVOKED;
                try_lock(me)
            :: else
            fi
        fi;
        dismiss(me)
    }
}

init {
    atomic {
        choose_mutant();
        run cache(OWNER); run cache(1); run cache(2);
        run owner(); run guest(1); run guest(2)
    }
}
