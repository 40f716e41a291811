/* What a transport of scope BTL_DEVICE has beyond btl.h. It gets and puts between the GPU memory of
 * processes on one host. It carries no packets, so the engine carries its notices to its peers. */
#ifndef TERN_BTL_BASE_DEVICE_H
#define TERN_BTL_BASE_DEVICE_H

#include "btl/btl.h"
#include "opal/accelerator/allocation.h"

/* Opaque to the engine. */
struct btl_device_notice {
    uint64_t words[13];
};

struct btl_device_ops {
    /* False if the notice makes no sense. */
    bool (*on_notice)(struct btl_endpoint *endpoint, const struct btl_device_notice *notice);
    /* After a failure that may pass, an endpoint can neither get nor put for a while. This ends
     * that pause when it is due. */
    void (*end_pause)(struct btl_endpoint *endpoint);
    /* Whether the peer might map it. */
    bool (*can_share)(const struct btl_endpoint *endpoint,
                      const struct accelerator_allocation *allocation);
    /* Drops the mappings of a peer that has failed. */
    void (*unmap_peer)(struct btl_endpoint *endpoint);
    /* Called a few times a second. */
    void (*tend)(struct btl *btl);
};

struct btl_device {
    struct btl btl;
    const struct btl_device_ops *ops;
    /* For any device memory that is only the local end of a get or put. Its key is empty. */
    struct btl_region local_region;

    /* The engine sets these before the first registration. Notices to one process keep their order.
     * The second tries again with those that found no room, as they may be queued behind a put that
     * waits for their answer. */
    void (*send_notice)(struct btl_host *host, uint32_t process,
                        const struct btl_device_notice *notice);
    void (*hurry_notices)(struct btl_host *host, uint32_t process);
};

#endif
