/* Single copy: the kernel moves bytes between two processes' own buffers. */
#include "btl/sm/sm.h"
#include "opal/sys/memcheck.h"

#include <errno.h>

static enum tern_status move(struct btl_endpoint *endpoint, const struct btl_access *access,
                             __typeof__(process_vm_readv) *call, bool *allowed)
{
    struct iovec remote[SM_CMA_SEGMENTS];
    size_t bytes = 0;
    for (size_t i = 0; i < access->remote_count; i++) {
        remote[i] =
            (struct iovec){(void *)(uintptr_t)access->remote[i].address, access->remote[i].bytes};
        bytes += remote[i].iov_len;
    }
    ssize_t moved = call(sm_endpoint_of(endpoint)->pid, access->local, access->local_count, remote,
                         access->remote_count, 0);
    if (moved >= 0 && (size_t)moved == bytes)
        return TERN_OK;

    /* Some memory, such as a device's, cannot be pinned. That says nothing of the next buffer. */
    if (moved < 0 && errno != EFAULT && errno != ENOMEM)
        *allowed = false;
    return TERN_UNAVAILABLE;
}

enum tern_status sm_cma_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return move(endpoint, access, process_vm_readv, &endpoint->can_get);
}

enum tern_status sm_cma_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    /* A message may hold bytes that were never set, such as padding. To Memcheck, handing those to
     * the kernel is an error, although copying them through a ring is not. */
    VALGRIND_DISABLE_ERROR_REPORTING;
    enum tern_status status = move(endpoint, access, process_vm_writev, &endpoint->can_put);
    VALGRIND_ENABLE_ERROR_REPORTING;
    return status;
}
