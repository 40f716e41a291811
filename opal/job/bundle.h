/* All that one process has put, as one run of bytes that can travel between hosts. */
#ifndef TERN_OPAL_JOB_BUNDLE_H
#define TERN_OPAL_JOB_BUNDLE_H

#include "opal/util/status.h"

struct bundle {
    char *data; /* from malloc; null while empty */
    size_t bytes;
};

enum tern_status bundle_put(struct bundle *bundle, const char *key, const void *value,
                            size_t bytes);

/* As an exchange's get. The latest put of a key wins. `rank` is for the message. */
enum tern_status bundle_get(struct bundle bundle, uint32_t rank, const char *key, void *value,
                            size_t *bytes);

#endif
