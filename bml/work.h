/* Something to be sent to a peer when its transport has room. */
#ifndef TERN_BML_WORK_H
#define TERN_BML_WORK_H

#include "opal/util/list.h"

enum bml_outcome {
    BML_FINISHED, /* the work is off the queue, and may already be freed */
    BML_BLOCKED,  /* it stays first, and nothing behind it runs */
    BML_YIELDED,  /* it has more to do, after the work behind it */
    BML_DEFERRED, /* it waits for something else, and the work behind it may run */
};

struct bml_work {
    struct link link;
    enum bml_outcome (*run)(struct bml_work *work);
};

#endif
