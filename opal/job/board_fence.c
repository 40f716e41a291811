/* The ranks form a tree. Each posts its blob once its children have, so that of rank 0 shows that
 * all have arrived. */
#include "opal/job/board_fence.h"

#include <inttypes.h>
#include <unistd.h>

enum { RADIX = 16 };

static struct board_key key_of(const struct board_fence *fence, uint32_t number, uint64_t rank)
{
    return board_key("tern.fence.%" PRIx64 ".%" PRIu32 ".%" PRIu64, fence->job, number, rank);
}

/* One server answers every rank, so those of a large job ask less often. */
static enum tern_status await_key(struct board *board, struct board_key key, uint32_t ranks)
{
    size_t longest = size_min(10000 + 100 * (size_t)ranks, 999999);
    enum tern_status status;
    for (size_t pause = 200; (status = board_find(board, key)) == TERN_NOT_FOUND;
         pause = size_min(2 * pause, longest))
        usleep((useconds_t)pause);
    return status;
}

enum tern_status board_fence_pass(struct board_fence *fence, struct board *board,
                                  const struct exchange *exchange, struct modex_blob blob)
{
    uint32_t number = ++fence->count;
    uint64_t first_child = (uint64_t)exchange->rank * RADIX + 1;
    enum tern_status status = TERN_OK;
    for (uint64_t child = first_child;
         status == TERN_OK && child < size_min(first_child + RADIX, exchange->size); child++)
        status = await_key(board, key_of(fence, number, child), exchange->size);
    if (status == TERN_OK)
        status = board_post(board, key_of(fence, number, exchange->rank), blob.data, blob.bytes);
    if (status == TERN_OK)
        status = await_key(board, key_of(fence, number, 0), exchange->size);
    if (status == TERN_OK && number > 1)
        board_withdraw(board, key_of(fence, number - 1, exchange->rank), fence->posted_bytes);
    fence->posted_bytes = blob.bytes;
    return status;
}

enum tern_status board_fence_read(const struct board_fence *fence, struct board *board,
                                  uint32_t rank, struct modex_blob *blob)
{
    enum tern_status status = board_read(board, key_of(fence, fence->count, rank), blob);
    return status == TERN_NOT_FOUND
               ? status_fail(TERN_FAILED, "the launcher has lost what rank %" PRIu32 " published",
                             rank)
               : status;
}
