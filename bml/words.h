/* Who uses which of the fixed shared words (struct btl_words) of each direction between two peers.
 * The words after them are cancel slots. */
#ifndef TERN_BML_WORDS_H
#define TERN_BML_WORDS_H

#include "btl/btl.h"

enum bml_word {
    WORD_CLAIM_COUNT = 64,               /* the first are counters for pml/rndv/claim.h */
    WORD_CANCEL_MODE = WORD_CLAIM_COUNT, /* these two are for pml/cancel/slot.c */
    WORD_CANCEL_CLAIMING,
    WORD_OPENED, /* these two are for pml/rndv/buffered.c */
    WORD_MOVED_TO,
    WORD_GET_GATE,    /* these two are for rdma.c, on different cache lines */
    WORD_OFFERS = 72, /* for ompi/osc/offer.c */
    WORD_PUT_GATE = BTL_WORDS_FIXED - 1,
};

#endif
