/* pml/cancel/slot.c, with the barrier of opal/sys/barrier.h: no message is both received and
 * cancelled, and "too late" is said only of one that is received. Two cancel ids share a slot. Each
 * end takes them in any order, and the receiver may or may not be alone at first. */

#define NO_BARRIER (mutant == 1)
#define NO_WAIT_FOR_THE_RECEIVER (mutant == 2)
#define CLAIMING_NOT_RELEASED (mutant == 3)
#define NO_COMPILER_FENCE (mutant == 4)
#define NO_WITHDRAWAL_BEFORE_REUSE (mutant == 5)

#define WORD 0
#define MODE 1
#define CLAIMING 2
#define WORDS 3
#define WRITERS 1
#define DEPTH 3
#include "memory.pml"

#define UNSET 0
#define PLAIN_STORES 1
#define ATOMIC 2

bool waiting[3] = true, received[3], cancelled[3], too_late[3]; /* by id */

inline swap(where, from, to) {
    d_step {
        drained(0);
        swapped = memory[where] == from;
        memory[where] = (swapped -> to : memory[where])
    }
}

inline withdraw(which) {
    waiting[which] = false;
    load(0, WORD, again);
    if
    :: again == (which << 1 | 1) -> store(0, WORD, which << 1, false)
    :: else
    fi
}

inline claim(id) {
    waiting[id] = false;
    rivalry = memory[MODE];
    store(0, CLAIMING, true, false);
    rivalry = (NO_COMPILER_FENCE -> rivalry : memory[MODE]);
    load(0, WORD, seen);
    if
    :: rivalry == PLAIN_STORES && seen < id << 1 -> store(0, WORD, id << 1, false)
    :: else
    fi;
    store(0, CLAIMING, false, !CLAIMING_NOT_RELEASED);
    if
    :: rivalry == PLAIN_STORES -> received[id] = true
    :: else ->
        swap(MODE, UNSET, PLAIN_STORES);
        do
        :: load(0, WORD, seen);
            if
            :: seen >= id << 1 -> received[id] = seen != (id << 1 | 1); break
            :: seen < id << 1 && seen & 1 && !NO_WITHDRAWAL_BEFORE_REUSE -> withdraw(seen >> 1)
            :: else
            fi;
            swap(WORD, seen, id << 1);
            if
            :: swapped -> received[id] = true; break
            :: else
            fi
        od
    fi
}

proctype receiver() {
    byte seen, again, rivalry;
    bool swapped;
    do
    :: waiting[1] -> claim(1)
    :: waiting[2] -> claim(2)
    :: waiting[1] && cancelled[1] -> withdraw(1) /* the news has come by packet */
    :: waiting[2] && cancelled[2] -> withdraw(2)
    :: else -> break
    od
}

/* Where neither is set, the sender asks by packet. */
inline cancel(id) {
    d_step {
        cancelled[id] = memory[WORD] < id << 1 && !(memory[WORD] & 1);
        too_late[id] = memory[WORD] == id << 1;
        memory[WORD] = (cancelled[id] -> id << 1 | 1 : memory[WORD])
    }
}

proctype canceller() {
    byte before;
    d_step { before = memory[MODE]; memory[MODE] = ATOMIC }
    before == UNSET || drained(0) || NO_BARRIER;
    before == UNSET || !memory[CLAIMING] || NO_WAIT_FOR_THE_RECEIVER;
    if
    :: cancel(1); cancel(2)
    :: cancel(2); cancel(1)
    fi
}

#define is_agreed(t) (!(received[t] && cancelled[t]) && (received[t] || !too_late[t]))

init {
    atomic {
        choose_mutant();
        if
        :: memory[MODE] = UNSET
        :: memory[MODE] = PLAIN_STORES
        fi;
        run cache(0);
        run receiver();
        run canceller()
    }
    timeout -> assert(is_agreed(1) && is_agreed(2))
}
