/* btl/ring.h and ring.c, in units of cache lines, for any number of laps. The reader gets each
 * packet whole and takes nothing else for one, and the writer never waits on a drained ring.
 *
 * Laps count modulo LAPS, so they wrap, and lap 0 looks like untouched memory. Every word of payload
 * is what a stamp will look like one lap later. Records and unreported lines take a larger share of
 * this ring than of a real one. */

#define NO_SPOILING (mutant == 1)
#define SPOILING_AFTER_THE_STAMP (mutant == 2)
#define STAMP_NOT_RELEASED (mutant == 3)
#define STAMP_NOT_ACQUIRED (mutant == 4)
#define POSITION_NOT_RELEASED (mutant == 5)
#define SKIPPED_TAIL_COUNTS_AS_FREE (mutant == 6)
#define POSITION_REPORTED_TOO_RARELY (mutant == 7)

#ifndef SIZE
#define SIZE 6
#endif
#define LONGEST 2
#define REPORT (POSITION_REPORTED_TOO_RARELY -> SIZE - 1 : 2)
#ifndef LAPS
#define LAPS 2
#endif
#define POSITIONS (LAPS * SIZE)

/* A line's first word, where a stamp may go. A record's other lines have payload there. */
#define WORDS SIZE
#define WRITERS 1
#define DEPTH 3
#include "memory.pml"

#define WRAP 7
#define IS_PAYLOAD 8 /* the reader's code does not look at this */
#define stamp(lap, lines) ((lap) % LAPS << 4 | (lines))
#define payload(lap) stamp(lap + 1, IS_PAYLOAD | 1)
#define position (lap * SIZE + offset)

byte consumed = SIZE; /* a store to it is late for as long as the reader has `report` to make */

inline start_lap() {
    offset = 0;
    lap = (lap + 1) % LAPS
}

inline spoil(line, of_lap) {
    atomic {
        load(0, line, word);
        if
        :: word >> 4 == (of_lap) % LAPS && !NO_SPOILING ->
            store(0, line, stamp(LAPS - 1 - (of_lap) % LAPS, 0), false)
        :: else
        fi;
        word = 0
    }
}

#define FREE (SIZE - (position + POSITIONS - consumed) % POSITIONS)
#define TAIL (SIZE - offset)
#define SKIPPED (SKIPPED_TAIL_COUNTS_AS_FREE -> 0 : TAIL)
#define WRAPS (lines + 1 > TAIL)

proctype writer() {
    byte lap = 1, offset, room, lines, word, line;
    do
    :: atomic {
            if
            :: lines = 1
            :: lines = LONGEST
            fi
        }
        if
        :: lines <= room
        :: atomic {
                lines > room && FREE >= lines + 1 + (WRAPS -> SKIPPED : 0);
                room = FREE;
                if
                :: WRAPS ->
                    spoil(0, lap + 1);
                    store(0, offset, stamp(lap, WRAP), true);
                    room = room - SKIPPED;
                    start_lap()
                :: else
                fi;
                room = (room < TAIL -> room : TAIL) - 1
            }
        fi;
        atomic {
            for (line : offset + 1 .. offset + lines - 1) {
                store(0, line, payload(lap), false)
            }
            line = 0;
            if
            :: !SPOILING_AFTER_THE_STAMP -> spoil(offset + lines, lap)
            :: else
            fi;
            store(0, offset, stamp(lap, lines), !STAMP_NOT_RELEASED);
            if
            :: SPOILING_AFTER_THE_STAMP -> spoil(offset + lines, lap)
            :: else
            fi;
            offset = offset + lines;
            room = room - lines;
            lines = 0
        }
    od
}

#define NONE 255

proctype reader() {
    byte lap = 1, offset, unreported, word, early = NONE, report = NONE;
    do
    :: d_step { report != NONE -> consumed = report; report = NONE }
    :: d_step { STAMP_NOT_ACQUIRED && early == NONE && offset + 1 < SIZE -> early = memory[offset + 1] }
    :: d_step { POSITION_NOT_RELEASED && word -> consumed = position + (word & 7) }
    :: d_step {
            !word && memory[offset] >> 4 == lap;
            word = memory[offset];
            assert(word & 7 && !(word & IS_PAYLOAD));
            if
            :: offset + (word & 7) + 1 > SIZE || (word & 7) == WRAP ->
                unreported = unreported + TAIL;
                start_lap();
                word = 0;
                early = NONE
            :: else
            fi
        }
    :: d_step {
            word;
            assert(memory[offset] == word);
            for (at : offset + 1 .. offset + (word & 7) - 1) {
                assert(memory[at] == payload(lap) && (early == NONE || early == payload(lap)))
            }
            offset = offset + (word & 7);
            unreported = unreported + (word & 7);
            word = 0;
            early = NONE;
            if
            :: unreported >= REPORT -> report = position; unreported = 0
            :: else
            fi
        }
    od
}

init {
    atomic { choose_mutant(); run cache(0); run writer(); run reader() }
}
