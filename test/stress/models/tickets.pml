/* pml/ticket.h and cancel.c, with the barrier of opal/sys/barrier.h: no message is both received and
 * cancelled, and "too late" is said only of one that is received. Two tickets share a word. Each
 * end takes them in any order, and the receiver may or may not be alone at first. */

#define NO_BARRIER (mutant == 1)
#define NO_WAIT_FOR_THE_RECEIVER (mutant == 2)
#define REDEEMING_NOT_RELEASED (mutant == 3)
#define NO_COMPILER_FENCE (mutant == 4)
#define NO_WITHDRAWAL_BEFORE_REUSE (mutant == 5)

#define WORD 0
#define RIVALRY 1
#define REDEEMING 2
#define WORDS 3
#define WRITERS 1
#define DEPTH 3
#include "memory.pml"

#define UNDECIDED 0
#define RECEIVER_ALONE 1
#define CONTESTED 2

bool waiting[3] = true, received[3], cancelled[3], too_late[3]; /* by ticket */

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

inline redeem(ticket) {
    waiting[ticket] = false;
    rivalry = memory[RIVALRY];
    store(0, REDEEMING, true, false);
    rivalry = (NO_COMPILER_FENCE -> rivalry : memory[RIVALRY]);
    load(0, WORD, seen);
    if
    :: rivalry == RECEIVER_ALONE && seen < ticket << 1 -> store(0, WORD, ticket << 1, false)
    :: else
    fi;
    store(0, REDEEMING, false, !REDEEMING_NOT_RELEASED);
    if
    :: rivalry == RECEIVER_ALONE -> received[ticket] = true
    :: else ->
        swap(RIVALRY, UNDECIDED, RECEIVER_ALONE);
        do
        :: load(0, WORD, seen);
            if
            :: seen >= ticket << 1 -> received[ticket] = seen != (ticket << 1 | 1); break
            :: seen < ticket << 1 && seen & 1 && !NO_WITHDRAWAL_BEFORE_REUSE -> withdraw(seen >> 1)
            :: else
            fi;
            swap(WORD, seen, ticket << 1);
            if
            :: swapped -> received[ticket] = true; break
            :: else
            fi
        od
    fi
}

proctype receiver() {
    byte seen, again, rivalry;
    bool swapped;
    do
    :: waiting[1] -> redeem(1)
    :: waiting[2] -> redeem(2)
    :: waiting[1] && cancelled[1] -> withdraw(1) /* the news has come by packet */
    :: waiting[2] && cancelled[2] -> withdraw(2)
    :: else -> break
    od
}

/* Where neither is set, the sender asks by packet. */
inline cancel(ticket) {
    d_step {
        cancelled[ticket] = memory[WORD] < ticket << 1 && !(memory[WORD] & 1);
        too_late[ticket] = memory[WORD] == ticket << 1;
        memory[WORD] = (cancelled[ticket] -> ticket << 1 | 1 : memory[WORD])
    }
}

proctype canceller() {
    byte before;
    d_step { before = memory[RIVALRY]; memory[RIVALRY] = CONTESTED }
    before == UNDECIDED || drained(0) || NO_BARRIER;
    before == UNDECIDED || !memory[REDEEMING] || NO_WAIT_FOR_THE_RECEIVER;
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
        :: memory[RIVALRY] = UNDECIDED
        :: memory[RIVALRY] = RECEIVER_ALONE
        fi;
        run cache(0);
        run receiver();
        run canceller()
    }
    timeout -> assert(is_agreed(1) && is_agreed(2))
}
