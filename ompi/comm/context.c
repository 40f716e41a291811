#include "ompi/comm/context.h"

#include <pthread.h>

enum { PREDEFINED_SLOTS = 2, WORD_BITS = 64, CLAIMS_PER_SWEEP = 512 };

/* A block's slot is its number modulo CONTEXT_SLOTS, and a slot holds one block at a time. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t taken[CONTEXT_SLOTS / WORD_BITS]; /* a sweep reads it without the mutex */
static uint32_t taken_count, next_context, claims;

static uint32_t slot_of(uint32_t context)
{
    return context / CONTEXT_BLOCK % CONTEXT_SLOTS;
}

/* The very last context is the engine's own. */
static bool is_free(uint32_t context)
{
    uint32_t slot = slot_of(context);
    return slot >= PREDEFINED_SLOTS && !(taken[slot / WORD_BITS] >> slot % WORD_BITS & 1) &&
           context <= UINT32_MAX - CONTEXT_BLOCK;
}

static void flip(uint32_t context)
{
    taken[slot_of(context) / WORD_BITS] ^= UINT64_C(1) << slot_of(context) % WORD_BITS;
}

/* Drops the messages that came after their communicator was freed. Even a correct program leaves
 * some: the setup message for a partitioned receive that it freed before they paired. Only a user's
 * own send may yet be cancelled. */
static enum pml_fate drop_if_freed(struct pml_envelope envelope, const void *unused)
{
    (void)unused;
    if (!is_free(envelope.context))
        return PML_KEEP;
    return envelope.context % COMM_CHANNELS == CHANNEL_USER ? PML_FORGET : PML_DISCARD;
}

uint32_t context_claim(void)
{
    uint32_t context = CONTEXT_WORLD;
    pthread_mutex_lock(&mutex);
    if (taken_count < CONTEXT_SLOTS - PREDEFINED_SLOTS) {
        for (context = next_context; !is_free(context);)
            context += CONTEXT_BLOCK;
        next_context = context + CONTEXT_BLOCK;
        flip(context);
        taken_count++;
    }
    bool sweeps = ++claims % CLAIMS_PER_SWEEP == 0;
    pthread_mutex_unlock(&mutex);
    if (sweeps)
        pml_sweep_unexpected(runtime.engine, drop_if_freed, NULL);
    return context;
}

/* Contexts wrap around, so half of them count as ahead. A block behind may have been in use lately,
 * and late messages may still come for it. */
static bool is_ahead(uint32_t context)
{
    return context - next_context <= UINT32_MAX / 2;
}

bool context_trade(uint32_t held, uint32_t wanted)
{
    if (context_is_none(held) || held == wanted)
        return false;
    pthread_mutex_lock(&mutex);
    bool is_traded = is_ahead(wanted) && is_free(wanted);
    if (is_traded) {
        flip(held);
        flip(wanted);
        next_context = wanted + CONTEXT_BLOCK;
    }
    pthread_mutex_unlock(&mutex);
    return is_traded;
}

void context_skip_past(uint32_t context)
{
    pthread_mutex_lock(&mutex);
    if (!context_is_none(context) && is_ahead(context))
        next_context = context + CONTEXT_BLOCK;
    pthread_mutex_unlock(&mutex);
}

void context_release(uint32_t context)
{
    if (context_is_none(context))
        return;
    pthread_mutex_lock(&mutex);
    flip(context);
    taken_count--;
    pthread_mutex_unlock(&mutex);
}
