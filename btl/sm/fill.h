/* How to write a fragment into a ring, whose cache lines the reader still holds.
 *
 * Each kind of store halves the time between some pairs of cores, and adds half or more between
 * others. So the sender times a fragment now and then, and uses the fastest kind. */
#ifndef TERN_BTL_SM_FILL_H
#define TERN_BTL_SM_FILL_H

#include "btl/btl.h"
#include "opal/util/estimator.h"

enum sm_stores {
    SM_STORES_PLAIN,
    SM_STORES_AFTER_MEMSET, /* it takes whole lines, which a packer's narrow stores would fetch */
    SM_STORES_IN_PIECES,    /* each too short for `rep movsb`, which can halve AMD's speed */
    SM_STORES_UNCACHED,     /* past the caches */
    SM_STORE_KINDS,
};

/* A filler is an estimator among enum sm_stores. `kinds` has a bit for each that may be used. */
struct estimator sm_filler_among(unsigned kinds);

/* Works as `fill` of struct btl_ops. */
bool sm_filler_fill(struct estimator *filler, const struct btl_source *from, void *to,
                    size_t bytes);

#endif
