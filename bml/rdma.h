/* Gets and puts between a local buffer and a peer's. A peer describes its buffer by a remote key
 * and a remote iovec. On the wire the key comes first, padded to 8 bytes, and then the segments in
 * stream order. A buffer in the peer's heap may have a struct bml_mapped in place of both. */
#ifndef TERN_BML_RDMA_H
#define TERN_BML_RDMA_H

#include "bml/bml.h"
#include "datatype/view.h"
#include "opal/util/spans.h"

enum {
    BML_MAX_SEGMENTS = 256,
    BML_REMOTE_MAX_BYTES = BTL_KEY_MAX + BML_MAX_SEGMENTS * sizeof(struct btl_segment),
    BML_HEADER_ROOM = 56,        /* what a packet may have before a remote buffer */
    BML_MAPPED_KEY = UINT16_MAX, /* on the wire, as the length of a key: see mapped.h */
};

/* A peer's buffer. It points into a copy of the peer's packet, and may have no segments. */
struct bml_remote {
    const void *key;
    size_t key_bytes;
    const struct btl_segment *segments;
    size_t count;
    size_t begins, ends; /* the range of the stream that it holds */
    bool is_mapped;      /* its key is a struct bml_mapped, and it has no segments */
};

static inline bool bml_is_reachable(const struct bml_remote *remote)
{
    return remote->count || remote->is_mapped;
}

/* Where a range of a local buffer lies. */
struct bml_iovec {
    size_t bytes, count;
    struct iovec segments[BML_MAX_SEGMENTS];
};

/* The endpoint for a buffer's gets and puts. For one on a GPU, it is what bml_device_endpoint has
 * found, and may be null. */
static inline struct btl_endpoint *bml_rdma_endpoint(const struct bml_peer *peer,
                                                     const struct dt_buffer *data)
{
    return UNLIKELY(dt_is_device_contiguous(data)) ? peer->device : peer->endpoint;
}

/* Registers a range of the buffer with that endpoint; null if it cannot now. Deregistering null
 * does nothing. */
struct btl_region *bml_register(const struct bml_peer *peer, const struct dt_buffer *data,
                                struct iovec range, enum btl_use use);
void bml_deregister(const struct bml_peer *peer, struct btl_region *region);

/* Lists as much of `range`, from its start, as lies in `most` segments. */
void bml_iovec_of(struct bml_iovec *iovec, const struct dt_buffer *data, struct span range,
                  size_t most);

/* The smallest range of addresses that holds all the segments. */
struct iovec bml_iovec_hull(const struct bml_iovec *iovec);

/* Describing a registered range to the peer. */
size_t bml_remote_bytes(const struct bml_iovec *iovec, const struct btl_region *region);
void bml_remote_write(void *to, const struct bml_iovec *iovec, const struct btl_region *region);

/* False unless the `bytes` at `from` are empty, or describe exactly `range`. */
bool bml_remote_read(struct bml_remote *remote, const void *from, size_t bytes, size_t key_bytes,
                     struct span range);

/* The lists of one get or put. */
struct bml_access {
    struct btl_access btl;
    struct bml_iovec local;
    struct btl_segment remote[BML_MAX_SEGMENTS];
};

/* Plans as much of `range` as one operation can move: `access->local.bytes`, at least 1. */
void bml_plan_access(struct bml_access *access, const struct bml_peer *peer,
                     const struct dt_buffer *data, const struct bml_remote *remote,
                     struct span range);

enum bml_direction { BML_GET, BML_PUT };

/* A get or put under way. The caller sets all but `completion`. */
struct bml_rdma {
    struct btl_completion completion;
    struct bml_peer *peer;
    enum bml_direction direction;
    void (*done)(struct bml_rdma *rdma, enum tern_status status); /* only after TERN_PENDING */
};

/* Returns as `get` and `put` in btl.h do. A get reads the buffer of a message that the peer sends,
 * and a put writes that of a message that it receives. */
enum tern_status bml_start_rdma(struct bml_rdma *rdma, struct btl_endpoint *endpoint,
                                struct bml_access *access, struct btl_region *local);

/* Between processes of one host, nothing in the kernel or a GPU's driver can refuse a get or put.
 * So each passes a gate: a shared word that counts the accesses under way. This closes the gates of
 * one direction's words, and is true if none is under way. */
bool bml_close_gates(const struct btl_words *words);

/* Entering fails, and gives up on the peer, if that has closed the gate. */
bool bml_enter_gate(struct bml_peer *peer, enum bml_direction direction);
void bml_leave_gate(const struct bml_peer *peer, enum bml_direction direction);

#endif
