/* A fence and its look-ups over a launcher's board, for a job that cannot use the launcher's own.
 */
#ifndef TERN_OPAL_JOB_BOARD_FENCE_H
#define TERN_OPAL_JOB_BOARD_FENCE_H

#include "opal/job/board.h"

/* Starts as all zeros, but for `job`. */
struct board_fence {
    uint64_t job; /* tells this job's keys from others' */
    uint32_t count;
    size_t posted_bytes;
};

/* Collective: publishes each rank's blob, in place of its last. */
enum tern_status board_fence_pass(struct board_fence *fence, struct board *board,
                                  const struct exchange *exchange, struct modex_blob blob);

/* After TERN_OK the caller frees the blob's data. */
enum tern_status board_fence_read(const struct board_fence *fence, struct board *board,
                                  uint32_t rank, struct modex_blob *blob);

#endif
