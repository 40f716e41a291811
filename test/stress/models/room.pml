/* btl/sm/send.c and poll.c: a sender that sleeps on a full ring is woken when there is room. Its
 * sleep has no timeout here, so a lost wake-up is a deadlock. The ring holds two packets. */

#define READER_NOT_FENCED (mutant == 1)
#define SENDER_NOT_FENCED (mutant == 2)
#define NO_LOOK_AFTER_ASKING (mutant == 3)
#define ASKING_BEFORE_ASLEEP (mutant == 4)

#define PACKETS 6
#define CONSUMED 0
#define WANTS_ROOM 1
#define WORDS 2
#define READER 0
#define SENDER 1
#define WRITERS 2
#define DEPTH 2
#include "memory.pml"

byte sent;
bool asleep, datagram; /* see doorbell.pml */

#define has_room (sent - memory[CONSUMED] < 2)

inline ask() {
    store(SENDER, WANTS_ROOM, true, false);
    drained(SENDER) || SENDER_NOT_FENCED
}

inline find_room() {
    bool asked;
    found = has_room;
    load(SENDER, WANTS_ROOM, asked);
    if
    :: !found && asleep && !asked && !ASKING_BEFORE_ASLEEP ->
        ask();
        found = has_room && !NO_LOOK_AFTER_ASKING
    :: else
    fi;
    sent = sent + found
}

proctype sender() {
    bool found;
    do
    :: sent == PACKETS -> break
    :: sent < PACKETS -> find_room()
    :: sent < PACKETS ->
        datagram = false;
        if
        :: ASKING_BEFORE_ASLEEP -> ask()
        :: else
        fi;
        asleep = true;
        find_room();
        found || datagram
    od
}

proctype reader() {
    byte taken;
    bool was;
end:
    do
    :: taken < sent ->
        taken++;
        store(READER, CONSUMED, taken, true);
        drained(READER) || READER_NOT_FENCED;
        if
        :: memory[WANTS_ROOM] ->
            memory[WANTS_ROOM] = false;
            d_step { was = asleep; asleep = false }
            datagram = datagram || was
        :: else
        fi
    od
}

init {
    atomic { choose_mutant(); run cache(READER); run cache(SENDER); run sender(); run reader() }
}
