/* Moving a GPU's memory: the endpoint that can, its registrations, and the cheapest path. */
#ifndef TERN_BML_DEVICES_H
#define TERN_BML_DEVICES_H

#include "bml/bml.h"

/* An endpoint that gets and puts between this process's device memory and the peer's; or null. */
struct btl_endpoint *bml_device_endpoint(struct bml_peer *peer);

/* The region, for that endpoint, of the whole allocation that holds a range; or null. Regions are
 * kept for reuse under the allocation's id, so one that was freed is never taken for its successor
 * at that address. */
struct btl_region *bml_acquire_device_region(const struct bml_peer *peer, struct iovec range);

/* False if the region is not one of those. */
bool bml_release_device_region(struct bml *bml, struct btl_region *region);
void bml_close_devices(struct bml *bml);

/* Stops keeping peers' device memory mapped, as they are about to free it. */
void bml_let_go_of_devices(struct bml *bml);

/* The same for one peer, which has failed. */
void bml_unmap_device_of(const struct bml_peer *peer);

/* At each tick: ends the registrations of memory that has been freed, which keep it in use. */
void bml_tend_devices(struct bml *bml);

/* The transports' `export_dmabuf`. */
int bml_export_dmabuf(const struct btl_device_memory *memory, uint64_t *offset);

/* For the notices that the ranks' cuda transports send to each other. */
extern const struct bml_handler bml_device_handler;

enum bml_path {
    BML_IN_PLACE,  /* by the device endpoint, from buffer to buffer */
    BML_BY_DEVICE, /* the same, with a staging buffer on the device for an end that needs one */
    BML_BY_HOST,   /* by the peer's own endpoint, with a pinned buffer for an end on a device */
};

struct bml_end {
    bool on_device;
    bool in_place; /* the device endpoint can use the buffer as it is */
};

/* The cheapest path. `device` is null unless both processes have such an endpoint, and a staged
 * message goes in `chunks`. */
enum bml_path bml_plan(const struct bml_peer *peer, const struct btl_endpoint *device,
                       const struct bml_end ends[2], size_t bytes, size_t chunks);

#endif
