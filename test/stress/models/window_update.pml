/* ompi/osc/update.c: no update is lost while a part changes from atomics to the mutex. Each updater
 * adds 1, by an update that suits atomics or by one that does not. Two of them are threads that
 * share a count, and the third is a rank without threads. A change of mode may time out. */

#define COUNT_WITHOUT_FENCE (mutant == 1)
#define MODE_NOT_READ_AGAIN (mutant == 2)
#define MODE_WITHOUT_FENCE (mutant == 3)
#define NO_WAIT_FOR_COUNTS (mutant == 4)
#define THREADS_CLEAR_THEIR_COUNT (mutant == 5)
#define ATOMICS_WHILE_CHANGING (mutant == 6)
#define TIMED_OUT_CHANGE_COUNTS_AS_DONE (mutant == 7)
#define RELAXED_UNLOCK (mutant == 8)

#ifndef UPDATES
#define UPDATES 1 /* by each of the threads. The rank makes one more */
#endif
#define DATA 0
#define MODE 1
#define MUTEX 2
#define THREADS_COUNT 3
#define RANKS_COUNT 4
#define WORDS 5
#define WRITERS 3
#define DEPTH 2
#include "memory.pml"

#define BY_ATOMICS 0
#define CHANGING 1
#define BY_MUTEX 2

#define is_thread (me < 2)
#define count (is_thread -> THREADS_COUNT : RANKS_COUNT)

byte succeeded, finished;

inline add(where, amount) {
    d_step { drained(me); memory[where] = memory[where] + amount }
}

inline try_atomics() {
    if
    :: COUNT_WITHOUT_FENCE && !is_thread -> store(me, count, 1, false)
    :: else -> add(count, 1)
    fi;
    is_done = memory[MODE] == BY_ATOMICS || MODE_NOT_READ_AGAIN ||
              memory[MODE] == CHANGING && ATOMICS_WHILE_CHANGING;
    if
    :: is_done -> d_step { drained(me); memory[DATA]++; succeeded++ }
    :: else
    fi;
    if
    :: is_thread && !THREADS_CLEAR_THEIR_COUNT -> add(count, -1)
    :: else -> store(me, count, 0, true)
    fi
}

inline await_count(which) {
    if
    :: memory[which] == 0 || NO_WAIT_FOR_COUNTS
    :: memory[which] != 0 -> goto unlock
    fi
}

inline update_by_mutex() {
    d_step { drained(me) && !memory[MUTEX] -> memory[MUTEX] = true }
    if
    :: memory[MODE] == BY_MUTEX || memory[MODE] == CHANGING && TIMED_OUT_CHANGE_COUNTS_AS_DONE
    :: else ->
        if
        :: MODE_WITHOUT_FENCE -> store(me, MODE, CHANGING, false)
        :: else -> memory[MODE] = CHANGING
        fi;
        await_count(THREADS_COUNT);
        await_count(RANKS_COUNT);
        d_step { drained(me); memory[MODE] = BY_MUTEX }
    fi;
    load(me, DATA, seen);
    atomic { store(me, DATA, seen + 1, false); seen = 0; succeeded++ }
unlock:
    store(me, MUTEX, false, !RELAXED_UNLOCK)
}

/* The first, relaxed look at the mode may be stale, so any update may go either way. */
proctype updater(byte me; byte left) {
    byte seen;
    bool is_done;
    do
    :: left > 0 ->
        if
        :: try_atomics()
        :: skip
        fi;
        if
        :: is_done
        :: else -> update_by_mutex()
        fi;
        d_step { is_done = false; left-- }
    :: else -> break
    od;
    finished++
}

init {
    atomic {
        choose_mutant();
        run cache(0);
        run cache(1);
        run cache(2);
        run updater(0, UPDATES);
        run updater(1, UPDATES);
        run updater(2, UPDATES + 1)
    }
    timeout -> assert(finished == WRITERS && memory[DATA] == succeeded)
}
