/* Between processes of one host, a get or put needs no help from the other end, and nothing in the
 * kernel or a GPU's driver can refuse it. So each passes a gate: a shared word that counts the
 * accesses under way. A process that gives up on the other closes the gates, and waits for their
 * counts to reach 0 before it returns a buffer to the program.
 *
 * The words are those of the message's direction, which both ends may use. The receiver's gets and
 * the sender's puts have a gate each, on different cache lines. All accesses are sequentially
 * consistent, so either the one who enters sees the gate closed, or the one who closes sees it. */
#ifndef TERN_PML_GATE_H
#define TERN_PML_GATE_H

#include "pml/ticket.h"

enum gate { GATE_OF_GETS = WORD_REDEEMING + 1, GATE_OF_PUTS = BTL_WORDS_FIXED - 1 };
enum { GATE_CLOSED = 1, GATE_ACCESS = 2 };

static inline void gate_leave(const struct btl_words *words, enum gate gate)
{
    if (words->count)
        atomic_fetch_sub(&words->at[gate], GATE_ACCESS);
}

/* False if it is closed. A transport that has no words guards its memory itself. */
static inline bool gate_enter(const struct btl_words *words, enum gate gate)
{
    if (!words->count || LIKELY(!(atomic_fetch_add(&words->at[gate], GATE_ACCESS) & GATE_CLOSED)))
        return true;
    gate_leave(words, gate);
    return false;
}

/* Closes both. True if no access is under way. */
static inline bool gate_close(const struct btl_words *words)
{
    if (!words->count)
        return true;
    uint64_t gets = atomic_fetch_or(&words->at[GATE_OF_GETS], GATE_CLOSED);
    uint64_t puts = atomic_fetch_or(&words->at[GATE_OF_PUTS], GATE_CLOSED);
    return (gets | puts) < GATE_ACCESS;
}

#endif
