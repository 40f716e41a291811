/* Packet buffers, made a slab at a time and registered where the provider wants that. Their users
 * bound how many there are. */
#include "btl/ofi/ofi.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { BUFFERS_PER_SLAB = 32, LEAST_FOR_SENDS = 16 };

struct ofi_slab {
    struct ofi_slab *next;
    struct ofi_registration registration;
    _Alignas(CACHE_LINE) unsigned char buffers[];
};

static size_t stride_of(const struct ofi *ofi)
{
    return size_round_up(offsetof(struct ofi_buffer, header) + ofi->packet_bytes, CACHE_LINE);
}

static size_t slab_bytes(const struct ofi *ofi)
{
    return sizeof(struct ofi_slab) + BUFFERS_PER_SLAB * stride_of(ofi);
}

/* cxi looks each packet up in libfabric's cache, which then has one entry for the whole slab. */
static bool is_registered(const struct ofi *ofi)
{
    return ofi->fabric.mr_mode & FI_MR_LOCAL ||
           (ofi->tuning.cache != OFI_CACHE_OFF && ofi_is_one_of("cxi", ofi->fabric.info));
}

/* A slab shares no page with the program, since a forked child may not get pinned pages. */
static COLD bool add_slab(struct ofi *ofi)
{
    size_t bytes = slab_bytes(ofi);
    struct ofi_slab *slab =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED)
        return false;
    if (is_registered(ofi) &&
        !ofi_register(ofi, slab, bytes, FI_SEND | FI_RECV | FI_READ, &slab->registration)) {
        munmap(slab, bytes);
        return false;
    }
    slab->next = ofi->slabs;
    ofi->slabs = slab;
    ofi->buffers += BUFFERS_PER_SLAB;
    struct fid_mr *handle = slab->registration.handle;
    for (size_t i = 0; i < BUFFERS_PER_SLAB; i++) {
        struct ofi_buffer *buffer = (void *)(slab->buffers + i * stride_of(ofi));
        buffer->descriptor = handle ? fi_mr_desc(handle) : NULL;
        list_append(&ofi->free_buffers, &buffer->operation.link);
    }
    return true;
}

struct ofi_buffer *ofi_take_buffer(struct ofi *ofi)
{
    if (list_is_empty(&ofi->free_buffers) && !add_slab(ofi))
        return NULL;
    struct link *latest = ofi->free_buffers.previous;
    list_remove(latest);
    return CONTAINER_OF(latest, struct ofi_buffer, operation.link);
}

void ofi_release_buffer(struct ofi *ofi, struct ofi_buffer *buffer)
{
    if (UNLIKELY(buffer->is_shared)) {
        buffer->is_shared = false;
    } else if (UNLIKELY(buffer->is_copy)) {
        free(buffer);
    } else {
        ofi->parked -= buffer->is_parked;
        buffer->is_parked = false;
        list_append(&ofi->free_buffers, &buffer->operation.link);
    }
}

bool ofi_park_buffer(struct ofi *ofi, struct ofi_buffer *buffer)
{
    if (buffer->is_parked)
        return true;
    bool has_spare = ofi->buffers > ofi->parked + ofi->most_receives + LEAST_FOR_SENDS;
    if (ofi->parked >= ofi->settings.sends || !(has_spare || add_slab(ofi)))
        return false;
    ofi->parked++;
    return buffer->is_parked = true;
}

void ofi_retire_buffer(struct ofi *ofi, struct ofi_buffer *buffer)
{
    ofi->buffers--;
    ofi->parked -= buffer->is_parked;
    buffer->is_retired = true;
}

void ofi_deregister_buffers(struct ofi *ofi)
{
    for (struct ofi_slab *slab = ofi->slabs; slab; slab = slab->next)
        ofi_deregister(&slab->registration);
}

void ofi_free_buffers(struct ofi *ofi)
{
    for (struct ofi_slab *slab = ofi->slabs, *next; slab; slab = next) {
        next = slab->next;
        munmap(slab, slab_bytes(ofi));
    }
}
