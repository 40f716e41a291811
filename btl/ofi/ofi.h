/* The libfabric transport's state, and what its files ask of each other.
 *
 * Most providers move nothing unless they are called, so a rank outside MPI would look dead. The
 * engine's progress thread polls meanwhile. */
#ifndef TERN_BTL_OFI_OFI_H
#define TERN_BTL_OFI_OFI_H

#include "btl/base/peers.h"
#include "btl/base/rcache.h"
#include "btl/base/sequence.h"
#include "btl/ofi/fabric.h"
#include "btl/ofi/tuning.h"
#include "btl/ofi/wire.h"
#include "opal/sys/clock.h"

#include <rdma/fi_rma.h>

/* Silence is counted in ticks, which stand still while a job is suspended. */
enum { OFI_TICK = 50 * MILLISECOND, OFI_MAX_SEGMENTS = 4 };

/* A shorter packet is copied rather than have it hold a whole pinned buffer. */
enum { OFI_WORTH_PARKING = 512 };

enum ofi_role { OFI_RECEIVE, OFI_SEND, OFI_GET, OFI_PUT };

/* What a completion points to. */
struct ofi_operation {
    struct fi_context2 context; /* the provider's, under FI_CONTEXT and FI_CONTEXT2 */
    struct link link;
    struct ofi_peer *peer;
    enum ofi_role role;
};

struct ofi_buffer {
    struct ofi_operation operation;
    struct sequence_item held;
    void *descriptor;
    size_t bytes;   /* with the header */
    bool is_copy;   /* from malloc, and no longer than `bytes` */
    bool is_parked; /* see ofi_park_buffer */
    bool is_shared; /* by the provider and the engine, so the first release does not free it */
    bool is_retired;
    struct ofi_header header;
    unsigned char payload[];
};

struct ofi_registration {
    struct fid_mr *handle;
    size_t locked_bytes;
};

struct ofi_region {
    struct btl_region btl;
    struct ofi_registration registration;
    bool is_condemned; /* a lost peer may have its key, which ends with this rank's accesses */
};

struct ofi_access {
    struct ofi_operation operation;
    struct fi_rma_iov last_byte; /* of a put that is still to be read back; or empty */
    struct link in_unconfirmed;  /* while that read is still to be started */
    const struct ofi_region *local;
    struct btl_completion *completion; /* null once failed, while the provider still has it */
    int error;
    bool has_ended;
};

enum ofi_state {
    OFI_ALIVE,
    OFI_DEPARTED, /* it has said BYE */
    OFI_FAILING,  /* it has failed; a RESET may still leave, and accesses end */
    OFI_GONE,
};

struct ofi_peer {
    struct btl_peer base; /* busy while it has something for the engine */
    struct btl_endpoint endpoint;
    enum ofi_state state;
    fi_addr_t address; /* FI_ADDR_NOTAVAIL until a connect or a PING brings it */
    uint64_t secret;

    struct sequence_out out;
    struct sequence_in in;
    uint32_t last_ack;         /* `in.next` as last sent to the peer */
    unsigned pending_controls; /* a bit for each kind of unnumbered packet to send */
    struct link in_backlogged; /* while it has those, or a backlog */
    size_t outstanding;        /* buffers and accesses */
    struct link accesses;      /* that the provider has */
    bool said_bye;             /* this process did, to the peer */

    bool suspected;        /* of being lost: something waits for it, and it has not been heard */
    bool watched;          /* an operation has waited for it since it departed */
    uint64_t silent_since; /* by the clock */
    uint64_t since;        /* the tick at which it became suspected, or failing */
    uint64_t patience;     /* the ticks that it may then stay silent */
    uint64_t pinged;       /* the tick of the last PING */
};

struct ofi_settings {
    struct ofi_preferences preferences;
    size_t eager_limit, packet_bytes, receives, sends;
    struct rcache_limits cache;
    bool is_fork_safe;
};

struct ofi {
    struct btl btl;
    struct btl_ops ops;
    struct ofi_settings settings;
    struct ofi_machine machine;
    struct ofi_tuning tuning;
    struct ofi_fabric fabric;
    struct rcache *cache;
    bool can_get, can_put, takes_host_memory, reads_puts_back;
    size_t regions; /* that the engine holds */
    struct link device_regions;
    bool has_condemned_keys;
    size_t lock_limit, set_aside; /* bytes: for the process; and for the provider's own buffers */
    uint64_t secret;
    size_t packet_bytes, inject_bytes; /* with the header */

    struct btl_peers peers;
    struct link backlogged;  /* peers with something to send */
    struct link unconfirmed; /* puts that are to be read back */
    struct link finished;    /* accesses */
    struct link failed;      /* accesses, kept until close: see ofi_access_ended */
    bool access_refused;     /* since the last sleep */
    bool has_suspects;       /* some peer may be suspected or failing, so ticks matter */
    unsigned idle_naps;

    struct link free_buffers;
    struct ofi_slab *slabs;
    struct ofi_buffer *reserved;
    struct ofi_buffer *sink; /* for the bytes that are read back */
    size_t buffers, parked;
    size_t receives, most_receives;
    size_t outstanding, most_outstanding;

    uint64_t ticks, checked_tick; /* now; and at the last liveness check */
    uint64_t next_tick, swept_at; /* by the coarse clock */
};

static inline struct ofi *ofi_of(struct btl *btl)
{
    return CONTAINER_OF(btl, struct ofi, btl);
}

static inline struct ofi_peer *ofi_peer_of(struct btl_endpoint *endpoint)
{
    return CONTAINER_OF(endpoint, struct ofi_peer, endpoint);
}

static inline struct ofi_region *ofi_region_of(struct btl_region *region)
{
    return CONTAINER_OF(region, struct ofi_region, btl);
}

/* In ticks. Polls are about a tick apart at most while that matters, unless the job is suspended.
 */
static inline uint64_t ofi_now(struct ofi *ofi)
{
    enum { LONGEST_STEP = 3 };
    uint64_t now = clock_coarse_nanoseconds();
    if (UNLIKELY(now >= ofi->next_tick)) {
        uint64_t steps = (now - ofi->next_tick) / OFI_TICK + 1;
        ofi->next_tick += steps * OFI_TICK;
        ofi->ticks += size_min(steps, LONGEST_STEP);
    }
    return ofi->ticks;
}

static inline const char *ofi_error_text(const struct ofi *ofi, ssize_t error)
{
    return ofi->fabric.library.strerror((int)(error < 0 ? -error : error));
}

/* Whether rxm may crash as it closes a connection: see tuning.c. */
static inline bool ofi_closes_unsafely(const struct ofi *ofi)
{
    return !ofi->tuning.shares_receives && ofi_is_one_of("verbs", ofi->fabric.info);
}

/* ---- start.c ---- */

/* Loads libfabric, opens an endpoint and posts receives. After a failure too, the caller closes. */
enum tern_status ofi_start(struct ofi *ofi);

/* ---- buffers.c ---- */

/* Null without memory. */
struct ofi_buffer *ofi_take_buffer(struct ofi *ofi);
void ofi_release_buffer(struct ofi *ofi, struct ofi_buffer *buffer);
/* Lets a buffer wait for the engine or for a missing packet, until it is released, so that its
 * contents need no copy. False if that could leave too few buffers to send and receive with. */
bool ofi_park_buffer(struct ofi *ofi, struct ofi_buffer *buffer);
/* In place of the provider's release: the buffer stays valid, and is never used again. */
void ofi_retire_buffer(struct ofi *ofi, struct ofi_buffer *buffer);
void ofi_deregister_buffers(struct ofi *ofi);
void ofi_free_buffers(struct ofi *ofi);

/* ---- registration.c ---- */

/* The cache also hands out a target as a source, and a put may be confirmed by reading it back. */
enum {
    OFI_SOURCE_RIGHTS = FI_WRITE | FI_REMOTE_READ,
    OFI_TARGET_RIGHTS = OFI_SOURCE_RIGHTS | FI_READ | FI_REMOTE_WRITE,
};

/* Counts bytes against the limit on locked memory. False if they do not fit. */
bool ofi_lock_bytes(const struct ofi *ofi, size_t bytes);
void ofi_unlock_bytes(size_t bytes);
/* Null if the provider refuses. The memory does not count as locked, as befits a dma-buf. */
struct fid_mr *ofi_make_handle(const struct ofi_fabric *fabric, struct fi_mr_attr wanted,
                               uint64_t flags);
bool ofi_register_range(struct ofi *ofi, struct fi_mr_attr wanted,
                        struct ofi_registration *registration);
bool ofi_register(struct ofi *ofi, void *address, size_t bytes, uint64_t rights,
                  struct ofi_registration *registration);
/* It may be all zeros, as it is afterwards. */
void ofi_deregister(struct ofi_registration *registration);
/* If the provider gives no key, it ends the registration. */
bool ofi_write_key(struct ofi_region *region, const void *address, size_t bytes);
struct rcache_driver ofi_cache_driver(struct ofi *ofi);
struct btl_region *ofi_register_memory(struct btl *btl, void *address, size_t bytes,
                                       enum btl_use use);
void ofi_deregister_memory(struct btl *btl, struct btl_region *region);

/* ---- devices.c ---- */

struct btl_region *ofi_register_device_memory(struct btl *btl,
                                              const struct btl_device_memory *memory);
void ofi_deregister_device_memory(struct btl *btl, struct btl_region *region);
/* The first is for a peer's loss. Call the second until no key is condemned. */
void ofi_condemn_device_keys(struct ofi *ofi);
void ofi_renew_device_keys(struct ofi *ofi);

/* ---- access.c ---- */

enum tern_status ofi_get(struct btl_endpoint *endpoint, const struct btl_access *access);
enum tern_status ofi_put(struct btl_endpoint *endpoint, const struct btl_access *access);
void ofi_access_ended(struct ofi *ofi, struct ofi_access *access, int error);
void ofi_confirm_puts(struct ofi *ofi);

/* These two call the engine. */
void ofi_report_accesses(struct ofi *ofi);
void ofi_fail_accesses(struct ofi_peer *peer);

/* ---- send.c ---- */

void *ofi_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
void ofi_commit(struct btl_endpoint *endpoint, size_t bytes);
bool ofi_keep(struct btl_endpoint *endpoint);
void ofi_release(struct btl *btl, void *packet);
/* Does nothing while the window is full. */
void ofi_say_bye(struct ofi *ofi, struct ofi_peer *peer);
/* Sends an unnumbered packet, now or when the provider has room. */
void ofi_send_control(struct ofi *ofi, struct ofi_peer *peer, enum ofi_kind kind);
/* True if anything left. */
bool ofi_flush(struct ofi *ofi, struct ofi_peer *peer);
void ofi_drop_backlog(struct ofi *ofi, struct ofi_peer *peer);
void ofi_send_ended(struct ofi *ofi, struct ofi_buffer *buffer, int error);

/* ---- receive.c ---- */

void ofi_post_receives(struct ofi *ofi);
/* Checks what has arrived, and takes over the buffer. */
void ofi_accept(struct ofi *ofi, struct ofi_buffer *buffer);
/* True if the engine took anything. */
bool ofi_deliver_held(struct ofi *ofi, struct ofi_peer *peer);
void ofi_drop_held(struct ofi *ofi, struct ofi_peer *peer);

/* ---- peers.c ---- */

/* Null without memory. */
struct ofi_peer *ofi_find_peer(struct ofi *ofi, uint32_t process);
/* Returns why the address is of no use, or null. */
const char *ofi_set_address(struct ofi *ofi, struct ofi_peer *peer, const void *address,
                            size_t bytes);
enum tern_status ofi_connect(struct btl *btl, uint32_t process, const void *address, size_t bytes,
                             struct btl_endpoint **endpoint);
void ofi_watch(struct btl_endpoint *endpoint);
void ofi_abandon(struct btl_endpoint *endpoint);
void ofi_on_failure(struct btl_peer *base);
void ofi_check_liveness(struct ofi *ofi);
void ofi_free_peers(struct ofi *ofi);

/* Counts an operation that begins (1) or ends (-1). */
static inline void ofi_count(struct ofi *ofi, struct ofi_peer *peer, int change)
{
    if (peer->state == OFI_GONE)
        return;
    peer->outstanding += (size_t)change;
    ofi->outstanding += (size_t)change;
}

/* ---- progress.c ---- */

bool ofi_poll(struct btl *btl);
struct btl_sleep ofi_arm(struct btl *btl);
/* Lets what was committed reach its peers, within the timeout unless one is stopped. */
void ofi_say_goodbye(struct ofi *ofi);

#endif
