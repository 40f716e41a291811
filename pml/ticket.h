/* Tickets let a sender cancel a message that has left, with no help from the destination.
 *
 * Both ends number a pair's cancellable envelopes from 1. A ticket has a word of shared memory,
 * which it shares with later tickets: the word holds the highest ticket decided there, and whether
 * that one was cancelled. Receiver and canceller race to raise it by compare-and-swap; it guards no
 * other memory, so relaxed order is enough. When the word cannot tell, or there is none, the sender
 * asks by packet instead.
 *
 * Most programs never cancel a send, so until one does, the receiver raises words by plain stores,
 * with WORD_REDEEMING set. The first canceller changes WORD_RIVALRY, forces a barrier on the
 * receiver, and waits for WORD_REDEEMING to be clear: by then any plain store is visible, and the
 * receiver will make no more. */
#ifndef TERN_PML_TICKET_H
#define TERN_PML_TICKET_H

#include "pml/engine.h"

enum { TICKET_CANCELLED = 1 };

/* Two of the fixed words, after the counters of shared transfers. */
enum { WORD_RIVALRY = PML_COUNTERS, WORD_REDEEMING };
enum rivalry { UNDECIDED, RECEIVER_ALONE, CONTESTED };
_Static_assert((int)WORD_REDEEMING < (int)BTL_WORDS_FIXED, "the transport has room for them");

static inline _Atomic uint64_t *ticket_word(const struct btl_words *words, uint64_t ticket)
{
    return &words->at[BTL_WORDS_FIXED + (ticket & (words->count - BTL_WORDS_FIXED - 1))];
}

/* The usual case of ticket_redeem. False means only that it has decided nothing. */
static inline bool ticket_redeem_quickly(const struct pml_peer *peer, uint64_t ticket)
{
    const struct btl_words *words = &peer->route.endpoint->incoming;
    if (!ticket || !words->count)
        return true;
    _Atomic uint64_t *fixed = words->at, *word = ticket_word(words, ticket);
    atomic_store_explicit(&fixed[WORD_REDEEMING], true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    bool alone = atomic_load_explicit(&fixed[WORD_RIVALRY], memory_order_relaxed) == RECEIVER_ALONE;
    if (alone && atomic_load_explicit(word, memory_order_relaxed) < ticket << 1)
        atomic_store_explicit(word, ticket << 1, memory_order_relaxed);
    atomic_store_explicit(&fixed[WORD_REDEEMING], false, memory_order_release);
    return alone;
}

bool ticket_redeem_slowly(struct pml_peer *peer, uint64_t ticket);

/* For the receiver, at the match. False if the sender has cancelled the message. */
static inline bool ticket_redeem(struct pml_peer *peer, uint64_t ticket)
{
    return LIKELY(ticket_redeem_quickly(peer, ticket)) || ticket_redeem_slowly(peer, ticket);
}

/* For the receiver, deciding nothing. */
static inline bool ticket_is_cancelled(const struct pml_peer *peer, uint64_t ticket)
{
    const struct btl_words *words = &peer->route.endpoint->incoming;
    return ticket && words->count &&
           atomic_load_explicit(ticket_word(words, ticket), memory_order_relaxed) ==
               (ticket << 1 | TICKET_CANCELLED);
}

enum btl_verdict cancel_on_request(struct pml_peer *peer, const struct wire_notice *notice);
enum btl_verdict cancel_on_answer(struct pml_peer *peer, const struct wire_notice *notice);

#endif
