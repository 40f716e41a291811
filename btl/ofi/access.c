/* Reading and writing a peer's memory. */
#include "btl/ofi/ofi.h"

#include "btl/base/segment.h"

#include <stdlib.h>
#include <string.h>

/* False unless every segment lies in the key's region. A provider may answer such an access by
 * breaking the connection. */
static bool translate(const struct ofi *ofi, const struct btl_access *access,
                      struct fi_rma_iov remote[OFI_MAX_SEGMENTS])
{
    struct ofi_key key;
    if (access->key_bytes != sizeof key)
        return false;
    memcpy(&key, access->key, sizeof key);
    uint64_t origin = ofi->fabric.mr_mode & FI_MR_VIRT_ADDR ? 0 : key.range.address;
    for (size_t i = 0; i < access->remote_count; i++) {
        struct btl_segment segment = access->remote[i];
        if (!segment_covers(key.range, segment))
            return false;
        remote[i] = (struct fi_rma_iov){segment.address - origin, segment.bytes, key.key};
    }
    return true;
}

/* The engine then uses another protocol, instead of failing each time. */
static COLD void disable_access(const struct ofi *ofi, struct ofi_peer *peer, enum ofi_role role,
                                ssize_t error)
{
    bool *offered = role == OFI_GET ? &peer->endpoint.can_get : &peer->endpoint.can_put;
    if (*offered)
        ofi->btl.host->note(ofi->btl.host, "ofi makes no more %s to rank %u: %s",
                            role == OFI_GET ? "gets" : "puts", (unsigned)peer->base.process,
                            ofi_error_text(ofi, error));
    *offered = false;
}

static enum tern_status start_access(struct btl_endpoint *endpoint, const struct btl_access *wanted,
                                     enum ofi_role role)
{
    struct ofi *ofi = ofi_of(endpoint->btl);
    struct ofi_peer *peer = ofi_peer_of(endpoint);
    struct fi_rma_iov remote[OFI_MAX_SEGMENTS];
    const struct ofi_region *local = ofi_region_of(wanted->local_region);
    if (peer->state != OFI_ALIVE || !local->registration.handle || !translate(ofi, wanted, remote))
        return TERN_FAILED;
    if (peer->outstanding >= OFI_WINDOW || ofi->outstanding >= ofi->most_outstanding ||
        local->is_condemned)
        return TERN_RETRY;
    struct ofi_access *access = malloc(sizeof *access);
    if (!access)
        return TERN_NO_MEMORY;
    *access = (struct ofi_access){
        {.peer = peer, .role = role}, .local = local, .completion = wanted->completion};
    list_init(&access->in_unconfirmed);
    for (size_t i = 0; role == OFI_PUT && ofi->reads_puts_back && i < wanted->remote_count; i++)
        if (remote[i].len)
            access->last_byte =
                (struct fi_rma_iov){remote[i].addr + remote[i].len - 1, 1, remote[i].key};

    void *descriptors[OFI_MAX_SEGMENTS];
    for (size_t i = 0; i < wanted->local_count; i++)
        descriptors[i] = fi_mr_desc(local->registration.handle);
    const struct fi_msg_rma message = {.msg_iov = wanted->local,
                                       .desc = descriptors,
                                       .iov_count = wanted->local_count,
                                       .addr = peer->address,
                                       .rma_iov = remote,
                                       .rma_iov_count = wanted->remote_count,
                                       .context = &access->operation};
    /* A read is always delivered when it ends. But the flag keeps shm from a fast path that checks
     * no key, and reports a failure without its context. */
    const uint64_t flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
    ssize_t error = role == OFI_GET ? fi_readmsg(ofi->fabric.endpoint, &message, flags)
                                    : fi_writemsg(ofi->fabric.endpoint, &message, flags);
    if (!error) {
        list_append(&peer->accesses, &access->operation.link);
        ofi_count(ofi, peer, 1);
        return TERN_PENDING;
    }
    free(access);
    if (error == -FI_EAGAIN) {
        ofi->access_refused = true;
        return TERN_RETRY;
    }
    disable_access(ofi, peer, role, error);
    return TERN_FAILED;
}

enum tern_status ofi_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_access(endpoint, access, OFI_GET);
}

enum tern_status ofi_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_access(endpoint, access, OFI_PUT);
}

/* The net provider fails a read twice if its connection ends in the middle of it. So an access that
 * failed is kept. There are few, since no more of that kind are made to the peer. */
void ofi_access_ended(struct ofi *ofi, struct ofi_access *access, int error)
{
    struct ofi_peer *peer = access->operation.peer;
    if (access->has_ended)
        return;
    if (!error && access->last_byte.len) {
        list_append(&ofi->unconfirmed, &access->in_unconfirmed);
        return;
    }
    list_leave(&access->in_unconfirmed);
    access->has_ended = true;
    access->error = error;
    peer->suspected &= error != 0;
    ofi_count(ofi, peer, -1);
    list_remove(&access->operation.link);
    list_append(&ofi->finished, &access->operation.link);
}

static ssize_t read_back(struct ofi *ofi, struct ofi_access *put)
{
    const struct fi_msg_rma message = {.msg_iov = &(struct iovec){ofi->sink->payload, 1},
                                       .desc = &ofi->sink->descriptor,
                                       .iov_count = 1,
                                       .addr = put->operation.peer->address,
                                       .rma_iov = &put->last_byte,
                                       .rma_iov_count = 1,
                                       .context = &put->operation};
    return fi_readmsg(ofi->fabric.endpoint, &message, FI_COMPLETION);
}

/* An adapter acknowledges a write that is still on its way to memory, where a notice that comes by
 * another adapter could overtake it. A read cannot. */
void ofi_confirm_puts(struct ofi *ofi)
{
    LIST_EACH (struct ofi_access, put, &ofi->unconfirmed, in_unconfirmed) {
        ssize_t error =
            put->operation.peer->state == OFI_ALIVE ? read_back(ofi, put) : -FI_ECANCELED;
        if (error == -FI_EAGAIN)
            continue;
        list_leave(&put->in_unconfirmed);
        put->last_byte.len = 0;
        if (error)
            ofi_access_ended(ofi, put, (int)-error);
    }
}

void ofi_report_accesses(struct ofi *ofi)
{
    LIST_EACH (struct ofi_access, access, &ofi->finished, operation.link) {
        struct ofi_peer *peer = access->operation.peer;
        list_remove(&access->operation.link);
        if (access->error)
            disable_access(ofi, peer, access->operation.role, access->error);
        /* A peer that has given up may have reused the memory that a get then read. */
        bool good = !access->error && peer->state < OFI_FAILING;
        if (access->completion)
            access->completion->done(access->completion, good ? TERN_OK : TERN_FAILED);
        if (access->error)
            list_append(&ofi->failed, &access->operation.link);
        else
            free(access);
    }
}

void ofi_fail_accesses(struct ofi_peer *peer)
{
    LIST_EACH (struct ofi_access, access, &peer->accesses, operation.link) {
        access->completion->done(access->completion, TERN_FAILED);
        access->completion = NULL;
    }
}
