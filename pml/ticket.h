/* Tickets let a sender cancel a message that has left, with no help from the destination.
 *
 * Both ends number a pair's cancellable envelopes from 1. A ticket has a word of shared memory,
 * which it shares with later tickets: the word holds the highest ticket decided there, and whether
 * that one was cancelled. Receiver and canceller race to raise it. The word normally stays in the
 * receiver's cache, so a match costs one uncontended compare-and-swap, and a send nothing. When
 * the word cannot tell, or there is none, the sender asks by packet instead. The word guards no
 * other memory, so relaxed order is enough. */
#ifndef TERN_PML_TICKET_H
#define TERN_PML_TICKET_H

#include "pml/engine.h"

enum { TICKET_CANCELLED = 1 };

static inline _Atomic uint64_t *ticket_word(const struct btl_words *words, uint64_t ticket)
{
    return &words->at[BTL_WORDS_FIXED + (ticket & (words->count - BTL_WORDS_FIXED - 1))];
}

static inline bool ticket_swap(_Atomic uint64_t *word, uint64_t *seen, uint64_t value)
{
    return atomic_compare_exchange_strong_explicit(word, seen, value, memory_order_relaxed,
                                                   memory_order_relaxed);
}

COLD bool ticket_redeem_slowly(struct pml_peer *peer, uint64_t ticket);

/* For the receiver, at the match. False if the sender has cancelled the message. */
static inline bool ticket_redeem(struct pml_peer *peer, uint64_t ticket)
{
    const struct btl_words *words = &peer->route.endpoint->incoming;
    if (!ticket || !words->count)
        return true;
    _Atomic uint64_t *word = ticket_word(words, ticket);
    uint64_t seen = atomic_load_explicit(word, memory_order_relaxed);
    if (LIKELY(seen < ticket << 1 && !(seen & TICKET_CANCELLED) &&
               ticket_swap(word, &seen, ticket << 1)))
        return true;
    return ticket_redeem_slowly(peer, ticket);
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
