/* ompi/osc/offer.c, with advance_request and osc_on_ack of push.c: each packet is carried out
 * exactly once, in order and by one end at a time, and the origin learns that all are done.
 *
 * An item has one or two packets, of one byte each, and may or may not be fit to offer. The origin
 * recalls at any moment, and its single copy may fail at any packet. Control packets may be held
 * back while later items are sent. The target's store to the word is a release, and a packet
 * follows it by another; every other access is sequentially consistent. So no store is buffered. */

#define RECALL_WHILE_TAKING (mutant == 1)
#define RECALL_NOT_ATOMIC (mutant == 2)
#define RECALL_OF_A_FINISHED_OFFER (mutant == 3)
#define RESTART_FROM_THE_BEGINNING (mutant == 4)
#define TAKING_NOT_ATOMIC (mutant == 5)
#define OFFER_BEFORE_RETURN (mutant == 6)
#define OFFER_BEFORE_EARLIER_ITEMS_ARE_DONE (mutant == 7)
#define WORD_NOT_RESET (mutant == 8)
#define EARLIER_OFFERS_FORGOTTEN (mutant == 9)
#define DROPPED_PACKET_ACKNOWLEDGED (mutant == 10)

#define WORDS 1
#define WRITERS 1
#define DEPTH 2
#include "memory.pml"
#define shared memory[0]

#ifndef ITEMS
#define ITEMS 4
#endif
#define TAKING 1
#define RECALLED 2
#define SHIFT 2

mtype = { plain, offered, recall, ack, returned };
chan ring = [3] of { mtype, byte, byte }; /* its place among all packets; a number to acknowledge */
chan replies = [ITEMS + 1] of { mtype, byte };

byte done; /* how many packets have been carried out */
bool is_busy;

inline carry_out(place) {
    d_step { assert(!is_busy && done == place); is_busy = true }
    d_step { is_busy = false; done++ }
}

/* ---- The origin ---- */

byte number = 1, first, amount, position; /* of the first item in its queue; `amount` 0 is none */
bool may_offer, is_offer, by_single_copy;
byte acknowledged, offered_before, last_seen;
bool is_recalling, owes_recall;

#define taken ((last_seen >> SHIFT) - offered_before)
#define may_recall (is_offer && (!(last_seen & TAKING) || RECALL_WHILE_TAKING) && \
    taken >= 0 && (taken < amount || RECALL_OF_A_FINISHED_OFFER))

inline end_item() {
    first = first + amount;
    number++;
    amount = 0;
    position = 0;
    is_offer = false;
    by_single_copy = false
}

inline choose_offer() {
    may_offer = false;
    if
    :: acknowledged + 1 == number || OFFER_BEFORE_EARLIER_ITEMS_ARE_DONE ->
        by_single_copy = is_recalling && !OFFER_BEFORE_RETURN;
        is_offer = !by_single_copy
    :: else
    fi
}

inline recall_offer() {
    shared = last_seen | RECALLED;
    position = (RESTART_FROM_THE_BEGINNING -> 0 : taken);
    offered_before = offered_before + taken;
    is_offer = false;
    by_single_copy = true;
    is_recalling = true;
    owes_recall = true
}

inline on_ack(which) {
    if
    :: which > acknowledged ->
        assert(which < number || is_offer && position == amount && which == number);
        acknowledged = which;
        if
        :: which == number ->
            offered_before = (EARLIER_OFFERS_FORGOTTEN -> 0 : offered_before + amount);
            end_item()
        :: else
        fi
    :: else
    fi;
    which = 0
}

proctype origin() {
    byte which;
    do
    :: atomic {
           amount == 0 && number <= ITEMS ->
           select(amount : 1 .. 2);
           if
           :: may_offer = true
           :: skip
           fi
       }
    :: d_step { may_offer -> choose_offer() }
    :: d_step {
           !may_offer && !by_single_copy && position < amount && len(ring) < 3 ->
           position++;
           ring ! (is_offer -> offered : plain), first + position - 1,
                  (position == amount -> number : 0);
           if
           :: position == amount && !is_offer -> end_item()
           :: else
           fi
       }
    :: by_single_copy ->
       carry_out(first + position);
       d_step {
           position++;
           if
           :: position == amount -> acknowledged = number; end_item()
           :: else
           fi
       }
    :: d_step { by_single_copy -> by_single_copy = false }
    :: d_step { is_offer && last_seen != shared -> last_seen = shared }
    :: d_step { may_recall && (shared == last_seen || RECALL_NOT_ATOMIC) -> recall_offer() }
    :: d_step { owes_recall && len(ring) < 3 -> ring ! recall, 0, 0; owes_recall = false }
    :: d_step { replies ? [ack, which] -> replies ? ack, which; on_ack(which) }
    :: d_step {
           replies ? [returned, which] -> replies ? returned, which;
           is_recalling = false;
           shared = (WORD_NOT_RESET -> shared : offered_before << SHIFT)
       }
    :: acknowledged == ITEMS && !is_recalling -> break
    od;
    assert(done == first)
}

/* ---- The target ---- */

proctype target() {
    byte place, wanted, seen;
end:
    do
    :: ring ? recall, place, wanted -> replies ! returned, 0
    :: if
       :: ring ? plain, place, wanted -> carry_out(place)
       :: ring ? offered, place, wanted ->
           if
           :: TAKING_NOT_ATOMIC -> seen = shared; shared = seen | TAKING
           :: else -> d_step { seen = shared; shared = seen | TAKING }
           fi;
           if
           :: seen & RECALLED -> wanted = (DROPPED_PACKET_ACKNOWLEDGED -> wanted : 0)
           :: else ->
               carry_out(place);
               seen = shared;
               shared = seen - TAKING + (1 << SHIFT)
           fi
       fi;
       atomic {
           if
           :: wanted -> replies ! ack, wanted
           :: else
           fi;
           place = 0;
           wanted = 0;
           seen = 0
       }
    od
}

init {
    atomic {
        choose_mutant();
        run origin();
        run target()
    }
}
