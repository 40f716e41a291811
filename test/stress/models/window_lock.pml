/* ompi/osc/rwlock.c and lock.c: a claim with a ticket is due exactly when every earlier claim that conflicts with it has been
 * released. So writers exclude all others, nobody is overtaken, and readers share. No rank waits
 * for ever, and a guest's operations are carried out while it holds the lock.
 *
 * Each half of a word has 2 bits, and ranks lock any number of times, so both halves wrap. Every
 * access to the two words is sequentially consistent. No rank dies. */

#define WRITER_IGNORES_READERS (mutant == 1)
#define READER_WAITS_FOR_READERS (mutant == 2)
#define READER_IGNORES_WAITING_WRITERS (mutant == 3)
#define TICKET_NOT_ATOMIC (mutant == 4)
#define COMPARED_BY_SIZE (mutant == 5)
#define RELEASES_DO_NOT_CARRY (mutant == 6)
#define TARGET_DOES_NOT_POLL (mutant == 7)
#define NEWEST_APPLICANT_FIRST (mutant == 8)
#define UNLOCK_OVERTAKES_OPERATIONS (mutant == 9)

#define WORDS 2
#define WRITERS 1
#define DEPTH 2
#include "memory.pml"
#define requests memory[0]
#define releases memory[1]

#ifndef MAPPED
#define MAPPED 1
#endif
#ifndef GUESTS
#define GUESTS 2
#endif
#define RANKS (GUESTS + MAPPED) /* at most HALF. The guests come first */
#define HALF 4
#define WHOLE (HALF * HALF)

#define UNLOCKED 0
#define SHARED 1
#define EXCLUSIVE 2
#define OPERATION 3

byte mode[RANKS], ticket[RANKS];
chan to_target[GUESTS] = [3] of { byte }; /* a mode, or an operation */
bool is_granted[GUESTS];
chan applicants = [GUESTS] of { byte };

/* Only for the assertions: a bit for each earlier claim that conflicts, and for each holder. */
byte ahead[RANKS], holders;
hidden byte other;

#define step_of(rank) (mode[rank] == EXCLUSIVE -> 1 : HALF)
#define halves_agree(rank) (releases % HALF == ticket[rank] % HALF)
#define words_agree(rank) (COMPARED_BY_SIZE -> releases >= ticket[rank] : releases == ticket[rank])
#define is_due(rank) (mode[rank] == EXCLUSIVE -> \
    (WRITER_IGNORES_READERS -> halves_agree(rank) : words_agree(rank)) : \
    (READER_WAITS_FOR_READERS -> words_agree(rank) : \
     halves_agree(rank) || READER_IGNORES_WAITING_WRITERS && !(holders & ahead[rank])))

/* A reader that holds the lock stays due, and so does a writer. */
inline check_turns() {
    for (other : 0 .. RANKS - 1) {
        assert(mode[other] == UNLOCKED || is_due(other) == (ahead[other] == 0))
    }
    skip
}

inline draw_ticket(rank, wanted, before) {
    mode[rank] = wanted;
    ticket[rank] = before;
    requests = (ticket[rank] + step_of(rank)) % WHOLE;
    for (other : 0 .. RANKS - 1) {
        ahead[rank] = ahead[rank] | (other != rank && mode[other] != UNLOCKED &&
                                     (wanted == EXCLUSIVE || mode[other] == EXCLUSIVE)) << other
    }
    check_turns()
}

inline enter(rank) {
    for (other : 0 .. RANKS - 1) {
        assert(!(holders >> other & 1) || mode[rank] == SHARED && mode[other] == SHARED)
    }
    holders = holders | 1 << rank
}

inline release(rank) {
    releases = (RELEASES_DO_NOT_CARRY && mode[rank] == EXCLUSIVE && releases % HALF == HALF - 1 ->
                releases - (HALF - 1) : (releases + step_of(rank)) % WHOLE);
    mode[rank] = UNLOCKED;
    ticket[rank] = 0;
    holders = holders & ~(1 << rank);
    for (other : 0 .. RANKS - 1) {
        ahead[other] = ahead[other] & ~(1 << rank)
    }
    check_turns()
}

/* A rank may stop between epochs. The others must then not be left waiting. */
proctype mapped(byte me) {
    byte seen;
    do
    :: if
       :: d_step { draw_ticket(me, SHARED, requests) }
       :: d_step { draw_ticket(me, EXCLUSIVE, requests) }
       :: TICKET_NOT_ATOMIC -> seen = requests; d_step { draw_ticket(me, EXCLUSIVE, seen) }
       fi;
       d_step { is_due(me) -> enter(me) }
       d_step { release(me) }
    :: break
    od
}

/* It waits for its grant, but not for its unlock to arrive. */
proctype guest(byte me) {
    do
    :: if
       :: to_target[me] ! SHARED
       :: to_target[me] ! EXCLUSIVE
       fi;
       d_step {
           is_granted[me] -> is_granted[me] = false;
           to_target[me] ! (UNLOCK_OVERTAKES_OPERATIONS -> UNLOCKED : OPERATION);
           to_target[me] ! (UNLOCK_OVERTAKES_OPERATIONS -> OPERATION : UNLOCKED)
       }
    :: break
    od
}

#define is_first_and_due(rank) (applicants ? [eval(rank)] && is_due(rank))
#define first_is_due (is_first_and_due(0) || is_first_and_due(GUESTS - 1))

/* GUESTS is 1 or 2. */
proctype target() {
    byte from, record;
    bool has_news; /* grant_in_turn follows a lock or unlock, and is also called by each poll */
end:
    do
    :: atomic {
           if
           :: to_target[0] ? record -> from = 0
           :: to_target[GUESTS - 1] ? record -> from = GUESTS - 1
           fi;
           if
           :: record == OPERATION -> assert(holders >> from & 1)
           :: record == UNLOCKED -> d_step { release(from) }
           :: else ->
               d_step { draw_ticket(from, record, requests) }
               applicants ! from;
               if
               :: NEWEST_APPLICANT_FIRST -> applicants ? from; applicants ! from
               :: else
               fi
           fi;
           has_news = TARGET_DOES_NOT_POLL;
           from = 0;
           record = 0
       }
    :: d_step {
           first_is_due && (has_news || !TARGET_DOES_NOT_POLL) -> applicants ? from;
           enter(from);
           is_granted[from] = true;
           from = 0
       }
    :: d_step { has_news && !first_is_due -> has_news = false }
    od
}

init {
    byte rank;
    atomic {
        choose_mutant();
        run target();
        for (rank : 0 .. RANKS - 1) {
            if
            :: rank < GUESTS -> run guest(rank)
            :: else -> run mapped(rank)
            fi
        }
    }
}
