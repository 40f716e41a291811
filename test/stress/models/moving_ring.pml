/* ring_move and ring_follow in btl/ring.c, and btl/sm/pool.c, in units of cache lines. The writer
 * moves between its home and two larger rings of the pool, and frees those that the reader has
 * left. The reader gets every packet whole and in order, the writer never waits on a drained ring,
 * and all the memory that it has left becomes free. ring.pml has the orders for ordinary packets.
 *
 * Laps count modulo 2, so an old stamp, or freed memory, often looks like a new stamp. */

#define FREED_ONCE_THE_PACKETS_ARE_READ (mutant == 1)
#define GOING_HOME_WITHOUT_WAITING (mutant == 2)
#define NEW_MEMORY_NOT_SPOILED (mutant == 3)
#define MOVE_NOT_RELEASED (mutant == 4)
#define FOLLOWING_NOT_RELEASED (mutant == 5)
#define FOLLOWING_NOT_REPORTED (mutant == 6)
#define ROOM_KEPT_AFTER_A_MOVE (mutant == 7)

#ifndef STEPS
#define STEPS 7 /* packets and moves */
#endif
#define HOME 0
#define RINGS 3
#define size_of(ring) (ring == HOME -> 4 : 6)
#define FIRST_OFFSET 1 /* as in sm_home_ring */
#define REPORT 2

/* The first word of each line, and then the payload of the ring's RING_MOVE. */
#define line_at(ring, offset) (7 * (ring) + (offset))
#define place_in(ring) line_at(ring, 6)
#define WORDS (7 * RINGS)
#define WRITERS 1
#define DEPTH 3
#include "memory.pml"

#define WRAP 5
#define MOVE 6
#define PAYLOAD 7
#define stamp(lap, number, length) ((lap) % 2 << 7 | (number) << 3 | (length))
#define position (lap_began + offset)

byte consumed; /* a store to it is late for as long as the reader has `report` to make */
byte sent, received;
byte left_at[RINGS]; /* the writer's `moved_at` after it left; 0 for a pool ring that is free */
bool has_finished;

inline start_lap() {
    lap_began = lap_began + size_of(ring);
    offset = 0;
    lap = 1 - lap
}

/* ---- The writer ---- */

inline spoil(line, of_lap) {
    load(0, line, word);
    if
    :: word >> 7 == of_lap -> store(0, line, stamp(1 - of_lap, 0, 0), false)
    :: else
    fi;
    word = 0
}

inline end_lap(length, next) {
    if
    :: next == ring || !NEW_MEMORY_NOT_SPOILED -> spoil(line_at(next, 0), (1 - lap))
    :: else
    fi;
    store(0, line_at(ring, offset), stamp(lap, 0, length), next == ring || !MOVE_NOT_RELEASED);
    start_lap()
}

inline move(to) {
    store(0, place_in(ring), to + 1, false);
    left_at[ring] = (FREED_ONCE_THE_PACKETS_ARE_READ -> position : lap_began + size_of(ring));
    end_lap(MOVE, to);
    ring = to;
    left_at[ring] = 0;
    room = (ROOM_KEPT_AFTER_A_MOVE -> room : 0);
    moved_at = lap_began
}

#define FREE (size_of(ring) - (position - (consumed > moved_at -> consumed : moved_at)))
#define TAIL (size_of(ring) - offset)
#define WRAPS (lines + 1 > TAIL)

inline send() {
    if
    :: lines <= room
    :: lines > room && FREE >= lines + 1 + (WRAPS -> TAIL : 0) ->
        room = FREE;
        if
        :: WRAPS -> room = room - TAIL; end_lap(WRAP, ring)
        :: else
        fi;
        room = (room < TAIL -> room : TAIL) - 1
    fi;
    assert(!WRAPS);
    sent++;
    if
    :: lines == 2 -> store(0, line_at(ring, offset + 1), stamp(lap + 1, sent, PAYLOAD), false)
    :: else
    fi;
    spoil(line_at(ring, offset + lines), lap);
    store(0, line_at(ring, offset), stamp(lap, sent, lines), true);
    offset = offset + lines;
    room = room - lines;
    lines = 0
}

#define is_free(other) (other != ring && !left_at[other])

inline release(other) {
    d_step {
        left_at[other] && consumed >= left_at[other];
        for (at : line_at(other, 0) .. place_in(other)) {
            memory[at] = 0
        }
        left_at[other] = 0
    }
}

proctype writer() {
    byte ring = HOME, lap = 1, lap_began, offset = FIRST_OFFSET, moved_at = FIRST_OFFSET;
    byte room, lines, word, steps;
    do
    :: atomic {
            steps < STEPS;
            steps++;
            if
            :: lines = 1; send()
            :: ring != HOME -> lines = 2; send()
            :: is_free(1) || is_free(2) -> lines = (is_free(1) -> 1 : 2); move(lines); lines = 0
            :: ring != HOME && (consumed >= left_at[HOME] || GOING_HOME_WITHOUT_WAITING) ->
                move(HOME)
            fi
        }
    :: release(1)
    :: release(2)
    :: d_step {
            steps == STEPS && (consumed >= moved_at || moved_at == FIRST_OFFSET);
            has_finished = true
        };
        break
    od
}

/* ---- The reader ---- */

proctype reader() {
    byte ring = HOME, lap = 1, lap_began, offset = FIRST_OFFSET, next_report = REPORT, word, report;
end:
    do
    :: d_step { report -> consumed = report; report = 0 }
    :: d_step {
            FOLLOWING_NOT_RELEASED && (word & 7) == MOVE -> consumed = lap_began + size_of(ring)
        }
    :: d_step { !word && memory[line_at(ring, offset)] >> 7 == lap ->
            word = memory[line_at(ring, offset)];
            assert((word & 7) != 0 && (word & 7) != PAYLOAD)
        }
    :: d_step { (word & 7) == WRAP -> start_lap(); word = 0 }
    :: d_step {
            (word & 7) == MOVE;
            assert(memory[place_in(ring)]);
            start_lap();
            ring = memory[place_in(ring)] - 1;
            next_report = lap_began + REPORT;
            report = (FOLLOWING_NOT_REPORTED -> report : lap_began);
            word = 0
        }
    :: d_step {
            word && (word & 7) < WRAP;
            received++;
            assert(word == stamp(lap, received, word & 7) && memory[line_at(ring, offset)] == word);
            assert((word & 7) == 1 ||
                   memory[line_at(ring, offset + 1)] == stamp(lap + 1, received, PAYLOAD));
            offset = offset + (word & 7);
            word = 0;
            if
            :: position >= next_report -> report = position; next_report = position + REPORT
            :: else
            fi
        }
    od
}

init {
    atomic { choose_mutant(); run cache(0); run writer(); run reader() }
    timeout -> assert(has_finished && received == sent)
}
