/* pml/rndv/buffered.c, with the gate of bml/rdma.c: the receiver reads each message from memory that
 * still holds it, although the sender may move the data, reuse what it has left, or give up on the
 * receiver at any time. A send gets a FIN exactly if its data has not moved, and the copy is freed.
 *
 * Every access in the code is sequentially consistent, so no store buffers are modelled. */

#define MOVE_WITHOUT_COMPARING (mutant == 1)
#define OPEN_WITHOUT_COMPARING (mutant == 2)
#define MOVED_BEFORE_THE_COPY (mutant == 3)
#define OPENED_ONES_MOVE_TOO (mutant == 4)
#define ADVANCE_BEFORE_READING (mutant == 5)
#define REFUSED_TAKEN_FOR_MOVED (mutant == 6)
#define OFFER_WHILE_MOVED (mutant == 7)
#define GATE_OPEN_FOR_THE_COPY (mutant == 8)
#define NO_WAIT_AT_THE_GATE (mutant == 9)

#ifndef MESSAGES
#define MESSAGES 4
#endif
#define MOVED 1
#define BLOCK (MESSAGES + 1) /* the copy's offset. Below it, message n's buffer is at n */

byte mutant;
byte heap[BLOCK + MESSAGES]; /* a message's data is its number */
byte opened, moved_to;       /* WORD_OPENED and WORD_MOVED_TO */
bool gate_closed, in_gate;
chan offers = [MESSAGES] of { byte };
chan fins = [MESSAGES] of { byte };

/* The sender's own. Unopened sends are those from `oldest` to `sent`. */
byte sent, oldest = 1, pending, moved_end;
bool is_pending[MESSAGES + 1];

inline end_send(number) {
    assert(is_pending[number]);
    is_pending[number] = false;
    pending--;
    heap[number] = 0
}

inline free_block() {
    d_step {
        for (i : BLOCK .. BLOCK + MESSAGES - 1) { heap[i] = 0 }
        i = 0;
        moved_end = 0
    }
}

inline copy_unopened() {
    for (i : oldest .. sent) { heap[BLOCK + i - oldest] = heap[i] }
    moved_to = BLOCK
}

inline end_moved_sends() {
    d_step {
        moved_end = BLOCK + sent + 1 - oldest;
        for (i : oldest .. sent) { end_send(i) }
        oldest = sent + 1
    }
}

inline move_data() {
    seen = opened;
    oldest = (oldest <= seen >> 1 && !OPENED_ONES_MOVE_TOO -> (seen >> 1) + 1 : oldest);
    if
    :: oldest > sent
    :: else ->
        if
        :: MOVED_BEFORE_THE_COPY
        :: else -> copy_unopened()
        fi;
        d_step {
            swapped = opened == seen || MOVE_WITHOUT_COMPARING;
            opened = (swapped -> opened | MOVED : opened)
        }
        if
        :: swapped && MOVED_BEFORE_THE_COPY -> copy_unopened(); end_moved_sends()
        :: swapped && !MOVED_BEFORE_THE_COPY -> end_moved_sends()
        :: else -> free_block()
        fi
    fi
}

inline give_up() {
    if
    :: pending || moved_end && !GATE_OPEN_FOR_THE_COPY ->
        gate_closed = true;
        !in_gate || NO_WAIT_AT_THE_GATE
    :: else
    fi;
    for (i : 1 .. MESSAGES) { heap[i] = 0 }
    opened = (moved_end -> sent << 1 : opened);
    free_block()
}

proctype sender() {
    byte i, seen;
    bool swapped;
    do
    :: d_step {
            sent < MESSAGES && (!moved_end || OFFER_WHILE_MOVED);
            sent++;
            heap[sent] = sent;
            is_pending[sent] = true;
            pending++
        }
        offers ! sent
    :: atomic { fins ? i; end_send(i); oldest = (oldest <= i -> i + 1 : oldest) }
    :: oldest <= sent -> move_data()
    :: moved_end && moved_to == moved_end -> opened = sent << 1; free_block()
    :: sent == MESSAGES && !pending && !moved_end -> break
    /* Only with something at stake, so that it cannot rescue a sender that is stuck. */
    :: nempty(offers) -> give_up(); break
    od
}

proctype receiver() {
    byte number, seen, offset;
    bool has_moved;
end:
    do
    :: offers ? <number> ->
        do
        :: seen = opened;
            has_moved = seen & MOVED && (seen >> 1 < number || REFUSED_TAKEN_FOR_MOVED);
            if
            :: seen >> 1 >= number || seen & MOVED -> break
            :: else ->
                atomic {
                    if
                    :: opened == seen || OPEN_WITHOUT_COMPARING -> opened = number << 1; break
                    :: else
                    fi
                }
            fi
        od;
        offset = (has_moved -> moved_to : number);
        atomic {
            if
            :: gate_closed -> break
            :: else -> in_gate = true
            fi
        }
        if
        :: in_gate = false /* refused for want of memory: the packet comes again */
        :: moved_to = (has_moved && ADVANCE_BEFORE_READING -> offset + 1 : moved_to);
            assert(heap[offset] == number);
            in_gate = false;
            if
            :: has_moved -> moved_to = offset + 1
            :: else -> fins ! number
            fi;
            offers ? _
        fi
    od
}

init {
    atomic {
        c_code { now.mutant = atoi(getenv("MUTANT")); }
        run sender();
        run receiver()
    }
    timeout -> assert(!len(fins) || gate_closed)
}
