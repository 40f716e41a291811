/* Gets and puts. An access is one segment, as UCT takes one remote address. */
#include "btl/uct/transport.h"

#include "btl/base/segment.h"

#include <stdlib.h>

enum { STRIPE = 1 << 20 }; /* over several paths, no access is longer */

struct access {
    struct link link;
    uct_completion_t ucx_completion;
    struct peer *peer; /* null: an orphan */
    struct channel *channel;
    struct btl_completion *completion;
    uct_rkey_bundle_t key;
    uint64_t last_byte;
    bool is_put, in_flight;
    bool unconfirmed; /* its completion says only that the bytes have left */
};

enum tern_status access_open(struct transport *transport)
{
    const struct lane *lane = transport->lane_for[MEMORY];
    struct btl *btl = &transport->btl;
    btl->max_segments = 1;
    btl->max_access = lane && lane_is_dc(lane) && lane_paths(lane) > 1 ? STRIPE : SIZE_MAX;
    if (!lane)
        return TERN_OK;
    if (lane_has(lane, UCT_IFACE_FLAG_GET_ZCOPY))
        btl->max_access = size_min(btl->max_access, lane->attr.cap.get.max_zcopy);
    if (lane_has(lane, UCT_IFACE_FLAG_PUT_ZCOPY))
        btl->max_access = size_min(btl->max_access, lane->attr.cap.put.max_zcopy);
    return regions_open(transport);
}

/* Null if there is none for now. An error stops all that is on a channel, so on dc, where channels
 * cost little, a key that has ended takes no packets with it. */
static struct channel *choose_channel(struct peer *peer, const struct lane *lane)
{
    const struct transport *transport = peer->transport;
    if (!lane_is_dc(lane))
        return &peer->channels[lane == transport->lane_for[MESSAGES] ? MESSAGES : MEMORY];
    if (!peer->paths && !(peer->paths = calloc(lane_paths(lane), sizeof *peer->paths)))
        return &peer->channels[MESSAGES];
    peer->path_count = lane_paths(lane);
    struct channel *channel = &peer->paths[peer->next_path];
    if (!channel->ep && !transport->in_ucx)
        peer_open_channel(peer, channel, MEMORY, peer->next_path);
    return channel->ep && !channel->broken ? channel : NULL;
}

static void on_complete(uct_completion_t *completion)
{
    struct access *access = CONTAINER_OF(completion, struct access, ucx_completion);
    access->in_flight = false;
    if (access->peer)
        btl_peer_mark_busy(&access->peer->base);
}

static uct_completion_t *launch(struct access *access)
{
    access->in_flight = true;
    access->ucx_completion = (uct_completion_t){on_complete, 1, UCS_OK};
    return &access->ucx_completion;
}

static void free_access(const struct transport *transport, struct access *access)
{
    if (regions_have_keys(transport))
        ucx.uct_rkey_release(transport->lane_for[MEMORY]->domain->component, &access->key);
    list_remove(&access->link);
    free(access);
}

static enum tern_status start(struct peer *peer, const struct btl_access *wanted, bool is_put)
{
    const struct transport *transport = peer->transport;
    const struct btl_segment *remote = wanted->remote;
    if (peer->stage >= STAGE_FAILED || !(is_put ? peer->endpoint.can_put : peer->endpoint.can_get))
        return TERN_UNAVAILABLE;
    const struct lane *lane = transport->lane_for[MEMORY];
    struct channel *channel = peer->stage == STAGE_OPEN ? choose_channel(peer, lane) : NULL;
    if (!channel || channel->waiting)
        return TERN_RETRY;
    if (remote->bytes < (is_put ? lane->attr.cap.put.min_zcopy : lane->attr.cap.get.min_zcopy))
        return TERN_UNAVAILABLE;
    uct_iov_t local = {.buffer = wanted->local->iov_base, .length = remote->bytes, .count = 1};
    if (transport->cache) {
        struct btl_segment range = {0};
        memcpy(&range, wanted->key, size_min(sizeof range, wanted->key_bytes));
        if (wanted->key_bytes != regions_key_bytes(transport) || !segment_covers(range, *remote))
            return TERN_BAD_VALUE;
        if (!wanted->local_region->key_bytes)
            return TERN_UNAVAILABLE;
        local.memh = ((const struct region *)wanted->local_region)->handle;
    }

    struct access *access = malloc(sizeof *access);
    if (!access)
        return TERN_NO_MEMORY;
    *access = (struct access){.peer = peer,
                              .channel = channel,
                              .completion = wanted->completion,
                              .key.rkey = UCT_INVALID_RKEY,
                              .last_byte = remote->address + remote->bytes - 1,
                              .is_put = is_put,
                              .unconfirmed = is_put && (lane_is_hardware(lane) ||
                                                        transport->settings.force_registration)};
    if (regions_have_keys(transport) &&
        ucx.uct_rkey_unpack(lane->domain->component,
                            address_add(wanted->key, sizeof(struct btl_segment)),
                            &access->key) != UCS_OK) {
        free(access);
        return TERN_BAD_VALUE;
    }
    list_append(&peer->accesses, &access->link);
    ucs_status_t status = (is_put ? uct_ep_put_zcopy : uct_ep_get_zcopy)(
        channel->ep, &local, 1, remote->address, access->key.rkey, launch(access));
    if (UCS_STATUS_IS_ERR(status)) {
        free_access(transport, access);
        return status == UCS_ERR_NO_RESOURCE ? TERN_RETRY : TERN_FAILED;
    }
    if (peer->path_count)
        peer->next_path = (peer->next_path + 1) % peer->path_count;
    if (status == UCS_OK)
        on_complete(&access->ucx_completion);
    return TERN_PENDING;
}

enum tern_status access_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start(peer_of(endpoint), access, false);
}

enum tern_status access_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start(peer_of(endpoint), access, true);
}

static void discard(void *argument, const void *data, size_t bytes)
{
    (void)argument, (void)data, (void)bytes;
}

/* An adapter acknowledges a put before its bytes have crossed the bus, and a flush waits only for
 * that. So a put is confirmed by reading its last byte, as a read cannot overtake it. */
static void confirm(struct access *access)
{
    const struct channel *channel = access->channel;
    ucs_status_t status;
    if (access->peer->stage != STAGE_OPEN || !channel->ep || channel->broken)
        status = UCS_ERR_CANCELED;
    else if (channel->waiting)
        status = UCS_ERR_NO_RESOURCE;
    else if (lane_has(channel->lane, UCT_IFACE_FLAG_GET_BCOPY))
        status = uct_ep_get_bcopy(channel->ep, discard, NULL, 1, access->last_byte,
                                  access->key.rkey, launch(access));
    else
        status = uct_ep_flush(channel->ep, 0, launch(access));
    access->in_flight = status == UCS_INPROGRESS;
    access->unconfirmed = status == UCS_ERR_NO_RESOURCE;
    if (access->unconfirmed)
        btl_peer_mark_busy(&access->peer->base);
    else if (!access->in_flight)
        access->ucx_completion.status = status;
}

bool access_progress(struct peer *peer)
{
    bool moved = false;
    LIST_EACH (struct access, access, &peer->accesses, link) {
        if (!access->in_flight && access->unconfirmed && access->ucx_completion.status == UCS_OK)
            confirm(access);
        bool failed = access->ucx_completion.status != UCS_OK;
        if (access->in_flight || (access->unconfirmed && !failed))
            continue;
        if (failed && !peer->paths)
            *(access->is_put ? &peer->endpoint.can_put : &peer->endpoint.can_get) = false;
        /* A peer that has given up may have reused the memory that a get then read. */
        failed |= peer->stage >= STAGE_FAILED;
        struct btl_completion *completion = access->completion;
        free_access(peer->transport, access);
        if (!peer->transport->peers.closing)
            completion->done(completion, failed ? TERN_FAILED : TERN_OK);
        moved = true;
    }
    for (unsigned i = 0; i < peer->path_count; i++)
        if (peer->stage == STAGE_OPEN && peer->paths[i].broken && !channel_cancel(&peer->paths[i]))
            btl_peer_mark_busy(&peer->base);
    return moved;
}

void access_orphan_all(struct peer *peer)
{
    LIST_EACH (struct access, access, &peer->accesses, link) {
        list_remove(&access->link);
        list_append(&peer->transport->orphans, &access->link);
        access->peer = NULL;
        if (!peer->transport->peers.closing)
            access->completion->done(access->completion, TERN_UNREACHABLE);
    }
}

void access_free_orphans(struct transport *transport)
{
    LIST_EACH (struct access, access, &transport->orphans, link)
        free_access(transport, access);
}
