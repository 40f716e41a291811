/* The contexts on which this process receives.
 *
 * They are given out in blocks. An intracommunicator has the lower half of its block; the upper
 * half is for the intercommunicator whose local group it is. The blocks cycle through all 2^32
 * contexts before one is used again, so a message that a program left unreceived, and that comes
 * after its communicator was freed, is not taken for another's. */
#ifndef TERN_OMPI_COMM_CONTEXT_H
#define TERN_OMPI_COMM_CONTEXT_H

#include "ompi/comm/comm.h"

enum { CONTEXT_BLOCK = 2 * COMM_CHANNELS };
enum { CONTEXT_SLOTS = 1 << 20 }; /* the most blocks in use at once */
enum { CONTEXT_WORLD = 0, CONTEXT_SELF = CONTEXT_BLOCK };

/* No new communicator gets the world's block, so it also stands for "no context left". */
static inline bool context_is_none(uint32_t context)
{
    return context < CONTEXT_BLOCK;
}

/* The first context of a block, or none. Any thread may call these. */
uint32_t context_claim(void);
void context_release(uint32_t context);

/* Claims the block of `wanted` and releases that of `held`, if `wanted` is free and lies ahead of
 * every block claimed so far. False if nothing has changed. */
bool context_trade(uint32_t held, uint32_t wanted);

/* Makes later claims begin after the block of `context`, unless they already do. */
void context_skip_past(uint32_t context);

#endif
