/* What the parts of the cuda transport share.
 *
 * An importer says which allocations it keeps mapped, and the owner withdraws each once it has been
 * freed. For memory from cuMemMap and from pools, a key has no room for the shareable handles, and
 * the importer asks for them one at a time. */
#ifndef TERN_BTL_CUDA_STATE_H
#define TERN_BTL_CUDA_STATE_H

#include "btl/base/device.h"
#include "btl/sm/socket.h"
#include "opal/accelerator/sharing.h"
#include "opal/util/list.h"

#include <string.h>

enum cuda_notice_kind {
    NOTICE_KEEPS,     /* to the owner: withdraw `id` from this process when it has gone */
    NOTICE_WITHDRAWS, /* to an importer */
    NOTICE_ASKS,      /* to the owner, for a share of `id` */
    NOTICE_ANSWERS,   /* to the importer; a descriptor is already in its socket */
    NOTICE_DECLINES,  /* to the owner: this process cannot import shares */
};

struct cuda_notice {
    uint32_t kind;
    uint32_t status; /* of an answer */
    uint64_t id;
    uint64_t secret; /* names a question, and keeps strangers' descriptors out */
    union {
        struct {
            uint64_t offset;
            struct local_socket_name socket;
        } question;
        struct {
            uint64_t bytes, has_descriptor;
            struct accelerator_handle fabric;
        } answer;
    };
};

_Static_assert(sizeof(struct cuda_notice) == sizeof(struct btl_device_notice), "one is the other");

struct cuda_key {
    struct accelerator_handle handle; /* unused for mapped memory */
    uint64_t id, pool_id;
    struct btl_segment range;
    uint32_t origin;
    uint32_t is_scarce; /* its device could not hold it twice: keep it only from its second use */
};

struct cuda {
    struct btl_device device;
    size_t most_imports, stream_count; /* parameters */
    struct link peers;
    bool is_leaving, has_warned;

    struct link copies[ACCELERATOR_PEER_STREAMS]; /* by stream, oldest first */
    uint32_t busy_streams;                        /* a bit for each */
    size_t streams_dealt;

    void *exports;        /* a tree, by id */
    size_t lent_bytes;    /* of the exports that peers keep from their first use */
    uint64_t shared_pool; /* the id of the pool that was shared last */

    void *import_tree;
    struct link imports; /* least recently used first */
    struct link asking;  /* those that are being imported share by share */
    size_t import_count;
};

struct cuda_peer {
    struct btl_endpoint endpoint;
    struct link link;
    uint32_t process;
    size_t streams[2];     /* for gets and for puts: an index plus 1, or 0 before the first */
    unsigned failures[2];  /* in a row, of imports by IPC handle and by shares */
    uint64_t paused_until; /* while it can neither get nor put */
    bool declines_shares;
};

static inline struct cuda *cuda_of(const struct cuda_peer *peer)
{
    return (struct cuda *)peer->endpoint.btl;
}

static inline void cuda_tell(const struct cuda_peer *peer, struct cuda_notice notice)
{
    struct btl_device_notice opaque;
    memcpy(&opaque, &notice, sizeof opaque);
    cuda_of(peer)->device.send_notice(peer->endpoint.btl->host, peer->process, &opaque);
}

/* ---- exports.c ---- */

bool exports_can_share(const struct btl_endpoint *endpoint,
                       const struct accelerator_allocation *allocation);
struct btl_region *exports_register(struct btl *btl, const struct btl_device_memory *memory);
void exports_deregister(struct btl *btl, struct btl_region *region);
void exports_on_keeps(struct cuda_peer *peer, uint64_t id);
void exports_on_question(const struct cuda_peer *peer, const struct cuda_notice *question);

/* ---- imports.c ---- */

struct import;

/* Maps the key's allocation into the context, at `*base`. TERN_RETRY while it waits for the owner.
 * Failures are as in opal/accelerator/sharing.h. */
enum tern_status imports_acquire(struct cuda_peer *peer, struct accelerator_context *context,
                                 const struct cuda_key *key, struct import **acquired, char **base);
void imports_release(struct cuda *cuda, struct import *import);

/* Drops those of a peer that are not in use, or without one those of all. */
void imports_drop(struct cuda *cuda, const struct cuda_peer *peer);
void imports_expire(struct cuda *cuda);
void imports_on_withdrawal(struct cuda_peer *peer, uint64_t id);
void imports_on_answer(const struct cuda_peer *peer, const struct cuda_notice *answer);

#endif
