/* Which is faster for long messages from one peer: a pipelined copy through the ring, or single
 * copy by the kernel?
 *
 * The ring is twice as fast between cores that share a cache, and four times slower between cores
 * that do not. So the receiver times both methods for each peer and class of size, and uses the
 * faster.
 *
 * When data flows both ways, neither end gains by changing its method alone. So the lower rank then
 * advises the higher, and its trials measure both directions together. */
#ifndef TERN_BTL_SM_METHOD_H
#define TERN_BTL_SM_METHOD_H

#include "btl/btl.h"
#include "opal/util/batches.h"

enum { SM_SIZE_CLASSES = 6 };

struct sm_size_class {
    struct batches batches; /* among BTL_BY_COPY and BTL_BY_RDMA */
    bool has_news;          /* a message has finished since the last advice */
};

struct sm_methods {
    uint64_t last_finish;
    struct sm_size_class classes[SM_SIZE_CLASSES];
};

void sm_methods_init(struct sm_methods *methods);

/* These three work as `choose_method`, `record_method` and `advise_method` of struct btl_ops. */
enum btl_method sm_methods_choose(struct sm_methods *methods, size_t bytes);
void sm_methods_record(struct sm_methods *methods, enum btl_method method, size_t bytes,
                       uint64_t began, uint64_t finished);
enum btl_method sm_methods_advise(struct sm_methods *methods, size_t bytes);

#endif
