/* Packet buffers, made a slab at a time and registered where the provider wants that. Their users
 * bound how many there are. */
#include "btl/ofi/ofi.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { BUFFERS_PER_SLAB = 32 };

struct ofi_slab {
    struct ofi_slab *next;
    struct fid_mr *registration;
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

/* A slab shares no page with the program, since a forked child may not get pinned pages. */
static COLD bool add_slab(struct ofi *ofi)
{
    size_t bytes = slab_bytes(ofi);
    struct ofi_slab *slab =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED)
        return false;
    if (ofi->fabric.mr_mode & FI_MR_LOCAL &&
        !(slab->registration = ofi_register(ofi, slab, bytes, FI_SEND | FI_RECV, OFI_ON_HOST))) {
        munmap(slab, bytes);
        return false;
    }
    slab->next = ofi->slabs;
    ofi->slabs = slab;
    for (size_t i = 0; i < BUFFERS_PER_SLAB; i++) {
        struct ofi_buffer *buffer = (void *)(slab->buffers + i * stride_of(ofi));
        buffer->descriptor = slab->registration ? fi_mr_desc(slab->registration) : NULL;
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
    if (buffer->is_copy)
        free(buffer);
    else
        list_append(&ofi->free_buffers, &buffer->operation.link);
}

void ofi_deregister_buffers(struct ofi *ofi)
{
    for (const struct ofi_slab *slab = ofi->slabs; slab; slab = slab->next)
        if (slab->registration)
            fi_close(&slab->registration->fid);
}

void ofi_free_buffers(struct ofi *ofi)
{
    for (struct ofi_slab *slab = ofi->slabs, *next; slab; slab = next) {
        next = slab->next;
        munmap(slab, slab_bytes(ofi));
    }
}
