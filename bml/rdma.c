#include "bml/rdma.h"

#include "bml/devices.h"
#include "bml/failure.h"
#include "bml/standing.h"
#include "bml/words.h"

struct btl_region *bml_register(const struct bml_peer *peer, const struct dt_buffer *data,
                                struct iovec range, enum btl_use use)
{
    struct btl *btl = bml_rdma_endpoint(peer, data)->btl;
    if (UNLIKELY(dt_is_device_contiguous(data)))
        return bml_acquire_device_region(peer, range);
    struct btl_region *standing = bml_borrow_standing(peer->bml, btl, range, use);
    return standing ? standing : btl->ops->register_memory(btl, range.iov_base, range.iov_len, use);
}

void bml_deregister(const struct bml_peer *peer, struct btl_region *region)
{
    if (region && !bml_return_standing(peer->bml, region) &&
        !bml_release_device_region(peer->bml, region))
        peer->endpoint->btl->ops->deregister_memory(peer->endpoint->btl, region);
}

/* ---- Iovecs ---- */

void bml_iovec_of(struct bml_iovec *iovec, const struct dt_buffer *data, struct span range,
                  size_t most)
{
    struct dt_buffer addresses = dt_addresses(data);
    iovec->count = most;
    iovec->bytes =
        dt_segments(&addresses, range.begin, span_bytes(range), iovec->segments, &iovec->count);
}

struct iovec bml_iovec_hull(const struct bml_iovec *iovec)
{
    size_t low = SIZE_MAX, high = 0;
    for (size_t i = 0; i < iovec->count; i++) {
        size_t address = (uintptr_t)iovec->segments[i].iov_base;
        low = size_min(low, address);
        high = size_max(high, address + iovec->segments[i].iov_len);
    }
    return (struct iovec){(void *)low, high - low};
}

static size_t padded(size_t key_bytes)
{
    return size_round_up(key_bytes, sizeof(uint64_t));
}

size_t bml_remote_bytes(const struct bml_iovec *iovec, const struct btl_region *region)
{
    return padded(region->key_bytes) + iovec->count * sizeof(struct btl_segment);
}

void bml_remote_write(void *to, const struct bml_iovec *iovec, const struct btl_region *region)
{
    memset(to, 0, padded(region->key_bytes));
    memcpy(to, region->key, region->key_bytes);
    struct btl_segment *segments = address_add(to, (ptrdiff_t)padded(region->key_bytes));
    for (size_t i = 0; i < iovec->count; i++)
        segments[i] = (struct btl_segment){(uintptr_t)iovec->segments[i].iov_base,
                                           iovec->segments[i].iov_len};
}

bool bml_remote_read(struct bml_remote *remote, const void *from, size_t bytes, size_t key_bytes,
                     struct span range)
{
    *remote = (struct bml_remote){0};
    if (bytes == 0)
        return true;
    if (key_bytes == BML_MAPPED_KEY) {
        *remote = (struct bml_remote){from, bytes, .ends = range.end, .is_mapped = true};
        return bytes >= sizeof(uint64_t);
    }
    if (key_bytes > BTL_KEY_MAX || bytes <= padded(key_bytes) ||
        (bytes - padded(key_bytes)) % sizeof(struct btl_segment))
        return false;
    *remote = (struct bml_remote){.key = from,
                                  .key_bytes = key_bytes,
                                  .segments = address_add(from, (ptrdiff_t)padded(key_bytes)),
                                  .count = (bytes - padded(key_bytes)) / sizeof(struct btl_segment),
                                  .begins = range.begin,
                                  .ends = range.end};
    size_t uncovered = span_bytes(range);
    for (size_t i = 0; i < remote->count; i++) {
        if (remote->segments[i].bytes > uncovered)
            return false;
        uncovered -= remote->segments[i].bytes;
    }
    return uncovered == 0;
}

/* Lists as much of `range` as lies in `most` of the remote segments, and returns those bytes. */
static size_t slice(const struct bml_remote *remote, struct span range, size_t most,
                    struct btl_segment *out, size_t *count)
{
    size_t at = range.begin, begins = remote->begins;
    *count = 0;
    for (size_t i = 0; at < range.end && *count < most; begins += remote->segments[i++].bytes) {
        size_t ends = size_min(begins + remote->segments[i].bytes, range.end);
        if (ends <= at)
            continue;
        out[(*count)++] =
            (struct btl_segment){remote->segments[i].address + (at - begins), ends - at};
        at = ends;
    }
    return at - range.begin;
}

void bml_plan_access(struct bml_access *access, const struct bml_peer *peer,
                     const struct dt_buffer *data, const struct bml_remote *remote,
                     struct span range)
{
    const struct btl *btl = bml_rdma_endpoint(peer, data)->btl;
    size_t most = size_min(btl->max_segments, BML_MAX_SEGMENTS), count;
    range.end = range.begin + size_min(span_bytes(range), btl->max_access);
    range.end = range.begin + slice(remote, range, most, access->remote, &count);
    bml_iovec_of(&access->local, data, range, most);
    if (access->local.bytes < span_bytes(range)) {
        range.end = range.begin + access->local.bytes;
        slice(remote, range, most, access->remote, &count);
    }
    access->btl = (struct btl_access){.local = access->local.segments,
                                      .local_count = access->local.count,
                                      .remote = access->remote,
                                      .remote_count = count,
                                      .key = remote->key,
                                      .key_bytes = remote->key_bytes};
}

/* ---- Gets and puts ---- */

/* Every access to a gate is sequentially consistent, so either the process that enters sees the
 * gate closed, or the process that closes it sees the count. */
enum { GATE_CLOSED = 1, GATE_ACCESS = 2 };

/* Null if the transport has no shared words: it then guards memory itself. */
static _Atomic uint64_t *gate_of(const struct bml_peer *peer, enum bml_direction direction)
{
    const struct btl_endpoint *endpoint = peer->endpoint;
    if (direction == BML_GET)
        return endpoint->incoming.count ? &endpoint->incoming.at[WORD_GET_GATE] : NULL;
    return endpoint->outgoing.count ? &endpoint->outgoing.at[WORD_PUT_GATE] : NULL;
}

void bml_leave_gate(const struct bml_peer *peer, enum bml_direction direction)
{
    _Atomic uint64_t *gate = gate_of(peer, direction);
    if (gate)
        atomic_fetch_sub(gate, GATE_ACCESS);
}

bool bml_enter_gate(struct bml_peer *peer, enum bml_direction direction)
{
    _Atomic uint64_t *gate = gate_of(peer, direction);
    if (!gate || LIKELY(!(atomic_fetch_add(gate, GATE_ACCESS) & GATE_CLOSED)))
        return true;
    bml_fail_at_gate(peer);
    bml_leave_gate(peer, direction);
    return false;
}

static void on_completion(struct btl_completion *completion, enum tern_status status)
{
    struct bml_rdma *rdma = CONTAINER_OF(completion, struct bml_rdma, completion);
    bml_leave_gate(rdma->peer, rdma->direction);
    rdma->done(rdma, status);
}

enum tern_status bml_start_rdma(struct bml_rdma *rdma, struct btl_endpoint *endpoint,
                                struct bml_access *access, struct btl_region *local)
{
    const struct btl_ops *ops = endpoint->btl->ops;
    rdma->completion.done = on_completion;
    access->btl.local_region = local;
    access->btl.completion = &rdma->completion;
    if (!bml_enter_gate(rdma->peer, rdma->direction))
        return TERN_UNREACHABLE;
    enum tern_status status =
        (rdma->direction == BML_GET ? ops->get : ops->put)(endpoint, &access->btl);
    if (status != TERN_PENDING)
        bml_leave_gate(rdma->peer, rdma->direction);
    return status;
}

bool bml_close_gates(const struct btl_words *words)
{
    if (!words->count)
        return true;
    uint64_t gets = atomic_fetch_or(&words->at[WORD_GET_GATE], GATE_CLOSED);
    uint64_t puts = atomic_fetch_or(&words->at[WORD_PUT_GATE], GATE_CLOSED);
    return (gets | puts) < GATE_ACCESS;
}
