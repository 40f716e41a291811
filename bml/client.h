/* What a protocol gives the BML in order to run on it: handlers for its packets, hooks for progress
 * and failure, and the size of its state. The BML allocates that state, zeroed, once for the engine
 * and once for each peer, and never looks inside it.
 *
 * Every hook is optional, and is called under the lock. Clients are called in the order of their
 * ids, and closed in the opposite order. */
#ifndef TERN_BML_CLIENT_H
#define TERN_BML_CLIENT_H

#include "btl/btl.h"

struct bml_peer;

enum { BML_MAX_CLIENTS = 12 };

/* A packet's first byte is its kind. */
enum { BML_SUSPECT_KIND, BML_NOTICE_KIND, BML_DEVICE_KIND, BML_FIRST_CLIENT_KIND };
enum { BML_PACKET_KINDS = 64 };

struct bml_handler {
    uint8_t kind;
    uint8_t least_bytes; /* the BML rejects a shorter packet */
    /* The peer is connected. The packet and the verdict are as for `deliver` in btl.h. */
    enum btl_verdict (*handle)(struct bml_peer *peer, const void *packet, size_t bytes);
};

struct bml_client {
    size_t state_bytes, peer_bytes;
    const struct bml_handler *handlers;
    size_t handler_count;

    /* Before the transports open, and before they close. `close` is called even if `open` failed.
     */
    enum tern_status (*open)(struct bml *bml);
    void (*close)(struct bml *bml);

    /* The peer has a route. No packet has gone to it or come from it yet. */
    void (*connected)(struct bml_peer *peer);

    /* Called at each poll while the client is in `bml->busy`. True if anything moved. */
    bool (*progress)(struct bml *bml);
    /* Called while the client is in `bml->deferred`, at a point where it may release the lock. */
    void (*run_deferred)(struct bml *bml);
    /* The same on the progress thread: does one thing that is safe there. False if there is none.
     */
    bool (*run_in_background)(struct bml *bml);
    /* Called about four times a second while the process waits or polls. It may release the lock.
     */
    void (*tick)(struct bml *bml);
    /* A waiter or the progress thread is about to sleep, and no poll has found anything since that
     * time. Returns the longest sleep in nanoseconds; 0 keeps the waiter awake, and later clients
     * are not asked. */
    uint64_t (*before_sleep)(struct bml *bml, uint64_t idle_since);

    /* Whether a poll might read or write a buffer of the program's. */
    bool (*holds_buffers)(struct bml *bml);

    /* Called once a second: call bml_watch for each peer that an operation waits for. */
    void (*check_liveness)(struct bml *bml);
    /* The peer is failing: close the gates (see rdma.h) of the buffers that it knows of. Called
     * until it returns true, which says that no get or put is under way with them. */
    bool (*revoke)(struct bml_peer *peer);
    /* The peer can no longer touch this process's memory: fail what is under way with it. */
    void (*failed)(struct bml_peer *peer);
    /* The peer, which has failed or was never connected, is about to be freed. Its job has ended,
     * and the engine's owner has no request that names it. */
    void (*forget)(struct bml_peer *peer);
    /* An allocation has failed: hold no more memory than now. `sender` is the peer whose packet
     * could not be taken in, or null. */
    void (*short_of_memory)(struct bml *bml, struct bml_peer *sender);
};

/* Calls a hook of each client that has it. */
#define BML_NOTIFY(bml, hook, ...)                                                                 \
    for (size_t id_ = 0; id_ < (bml)->client_count; id_++)                                         \
        if ((bml)->clients[id_]->hook)                                                             \
    (bml)->clients[id_]->hook(__VA_ARGS__)

#endif
