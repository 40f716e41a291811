/* The gate of ompi/osc/rwlock.c. Two readers each take both of two locks, in any order, in each of their
 * epochs, while a writer takes each lock. Readers and writers exclude each other, nobody waits for
 * ever, and no reader passes a waiting writer twice. The writer may lose patience once, or never.
 *
 * A writer here already has its ticket's turn: see window_lock.pml. Every access is sequentially
 * consistent, and a loop of compare-and-swap is one step. */

#define READERS_NEVER_PASS (mutant == 1)
#define READERS_ALWAYS_PASS (mutant == 2)
#define WRITER_IGNORES_READERS (mutant == 3)
#define AGE_RECORDED_AFTER_ENTERING (mutant == 4)
#define WAITERS_ARE_NOT_LET_IN (mutant == 5)
#define READER_PASSES_A_HOLDER (mutant == 6)

#define WORDS 1
#define WRITERS 1
#define DEPTH 1
#include "memory.pml"

#ifndef EPOCHS
#define EPOCHS 2
#endif
#ifndef WRITES
#define WRITES 1
#endif
#define OPEN 0
#define CLOSING 1
#define WRITTEN 2

byte inside[2], waiting[2], state[2], youngest[2], admitted[2];
bit phase[2];
byte readers[2], passed[2]; /* only for the assertions; the second has a bit for each reader */

#define gate_admits(lock) \
    ((state[lock] == CLOSING || (READER_PASSES_A_HOLDER && state[lock] == WRITTEN)) && \
     !READERS_NEVER_PASS && (age <= admitted[lock] || READERS_ALWAYS_PASS))

inline record_age(lock) {
    youngest[lock] = (youngest[lock] < age -> age : youngest[lock])
}

inline take(lock) {
    if
    :: !AGE_RECORDED_AFTER_ENTERING -> record_age(lock)
    :: else
    fi;
    d_step {
        waits = state[lock] != OPEN;
        ticket = phase[lock];
        waiting[lock] = waiting[lock] + waits;
        inside[lock] = inside[lock] + !waits
    }
    if
    :: !waits || phase[lock] != ticket
    :: d_step {
           waits && phase[lock] == ticket && gate_admits(lock) ->
           waiting[lock]--;
           inside[lock]++;
           assert(!(passed[lock] & me));
           passed[lock] = passed[lock] | me
       }
    fi;
    if
    :: AGE_RECORDED_AFTER_ENTERING -> record_age(lock)
    :: else
    fi;
    d_step {
        assert(state[lock] != WRITTEN);
        readers[lock]++;
        seen = (seen < youngest[lock] -> youngest[lock] : seen);
        waits = 0;
        ticket = 0
    }
}

inline leave(lock) {
    d_step { readers[lock]--; inside[lock]-- }
}

proctype reader(byte me) {
    byte age, seen, epoch;
    bit first, waits, ticket;
    for (epoch : 1 .. EPOCHS) {
        atomic {
            age = (age < seen -> seen : age) + 1;
            if
            :: first = 0
            :: first = 1
            fi
        }
        take(first);
        take(1 - first);
        leave(first);
        leave(1 - first)
    }
}

proctype writer(bit lock) {
    byte turn, age;
    for (turn : 1 .. WRITES) {
        if
        :: d_step { !inside[lock] -> state[lock] = WRITTEN }
        :: inside[lock] ->
            state[lock] = CLOSING;
            age = youngest[lock];
            d_step { admitted[lock] = age; age = 0 }
            if
            :: skip
            :: age = youngest[lock];
                d_step { admitted[lock] = age; age = 0; passed[lock] = 0 }
            fi;
            d_step { !inside[lock] || WRITER_IGNORES_READERS -> state[lock] = WRITTEN }
        fi;
        d_step {
            assert(!readers[lock]);
            inside[lock] = (WAITERS_ARE_NOT_LET_IN -> 0 : waiting[lock]);
            waiting[lock] = 0;
            passed[lock] = 0;
            state[lock] = OPEN;
            phase[lock] = (WAITERS_ARE_NOT_LET_IN -> phase[lock] : 1 - phase[lock])
        }
    }
}

init {
    atomic {
        choose_mutant();
        run reader(1); run reader(2); run writer(0); run writer(1)
    }
}
