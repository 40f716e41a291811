/* Something that may block for long, for a worker thread to do: see background.h. */
#ifndef TERN_BML_TASK_H
#define TERN_BML_TASK_H

#include "opal/util/list.h"

/* The memory is the caller's, and `run` may free it. */
struct bml_task {
    void (*run)(struct bml_task *task);
    struct link link;
};

#endif
