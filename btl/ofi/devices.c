/* A GPU's memory. The engine keeps these regions for reuse, and many operations share one, so the
 * end of an operation does not end its key. When a peer is lost, every region gets a new one. */
#include "btl/ofi/ofi.h"

#include <stdlib.h>
#include <unistd.h>

struct device_region {
    struct ofi_region base;
    struct btl_device_memory memory;
    struct link in_all;
};

static bool register_dmabuf(struct ofi *ofi, struct fi_mr_attr wanted, struct device_region *region)
{
    const struct btl_host *host = ofi->btl.host;
    struct ofi_dmabuf buffer = {.bytes = region->memory.bytes};
    if (ofi_api_of(&ofi->fabric.library) < OFI_DMABUF_API || !ofi_takes_dmabufs(ofi->fabric.info) ||
        !host->export_dmabuf ||
        (buffer.descriptor = host->export_dmabuf(&region->memory, &buffer.offset)) < 0)
        return false;
    buffer.base = (void *)((uintptr_t)region->memory.address - buffer.offset);
    wanted.mr_iov = (const void *)&buffer;
    region->base.registration.handle = ofi_make_handle(&ofi->fabric, wanted, OFI_MR_DMABUF);
    close(buffer.descriptor);
    return region->base.registration.handle != NULL;
}

/* By address, it needs the kernel's peer-memory module, which takes only plain allocations. */
static bool pin_on_device(struct ofi *ofi, struct device_region *region)
{
    const struct btl_device_memory *memory = &region->memory;
    const struct fi_mr_attr wanted = {.mr_iov = &(struct iovec){memory->address, memory->bytes},
                                      .access = OFI_TARGET_RIGHTS,
                                      .iface = FI_HMEM_CUDA,
                                      .device.cuda = memory->device};
    return (register_dmabuf(ofi, wanted, region) ||
            (memory->plain && ofi_register_range(ofi, wanted, &region->base.registration))) &&
           ofi_write_key(&region->base, memory->address, memory->bytes);
}

struct btl_region *ofi_register_device_memory(struct btl *btl,
                                              const struct btl_device_memory *memory)
{
    struct ofi *ofi = ofi_of(btl);
    struct device_region *region = malloc(sizeof *region);
    if (region)
        *region = (struct device_region){.memory = *memory};
    if (!region || !pin_on_device(ofi, region)) {
        free(region);
        return NULL;
    }
    list_append(&ofi->device_regions, &region->in_all);
    ofi->regions++;
    return &region->base.btl;
}

void ofi_deregister_device_memory(struct btl *btl, struct btl_region *region)
{
    list_remove(&CONTAINER_OF(region, struct device_region, base.btl)->in_all);
    ofi_deregister(&ofi_region_of(region)->registration);
    free(region);
    ofi_of(btl)->regions--;
}

/* ---- After a loss ---- */

void ofi_condemn_device_keys(struct ofi *ofi)
{
    LIST_EACH (struct device_region, region, &ofi->device_regions, in_all)
        ofi->has_condemned_keys = region->base.is_condemned = true;
    ofi_renew_device_keys(ofi);
}

static bool is_being_accessed(struct ofi *ofi, const struct ofi_region *region)
{
    LIST_EACH (struct ofi_peer, peer, &ofi->peers.all, base.in_all)
        LIST_EACH (const struct ofi_access, access, &peer->accesses, operation.link)
            if (peer->state != OFI_GONE && access->local == region)
                return true;
    return false;
}

/* A region that cannot be registered again is left with an empty key, and its accesses fail. */
void ofi_renew_device_keys(struct ofi *ofi)
{
    bool has_renewed = ofi->has_condemned_keys = false;
    LIST_EACH (struct device_region, region, &ofi->device_regions, in_all) {
        if (region->base.is_condemned && !is_being_accessed(ofi, &region->base)) {
            ofi_deregister(&region->base.registration);
            region->base.is_condemned = false;
            region->base.btl.key_bytes = 0;
            pin_on_device(ofi, region);
            has_renewed = true;
        }
        ofi->has_condemned_keys |= region->base.is_condemned;
    }
    if (has_renewed && ofi->btl.host->on_new_keys)
        ofi->btl.host->on_new_keys(ofi->btl.host);
}
