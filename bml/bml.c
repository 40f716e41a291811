/* Opening and closing, and the dispatch of packets. */
#include "bml/bml.h"

#include "bml/background.h"
#include "bml/devices.h"
#include "bml/failure.h"
#include "bml/fallback.h"
#include "bml/junction.h"
#include "bml/memory.h"
#include "bml/notices.h"
#include "bml/pinning.h"
#include "bml/process.h"
#include "bml/standing.h"
#include "bml/suspects.h"
#include "bml/wait.h"
#include "opal/sys/clock.h"
#include "opal/sys/launcher.h"

#include <stdlib.h>

static enum btl_verdict dispatch(struct bml_peer *peer, const uint8_t *packet, size_t bytes)
{
    const struct bml_handler *handler =
        bytes && *packet < BML_PACKET_KINDS ? &peer->bml->handlers[*packet] : NULL;
    if (UNLIKELY(!handler || !handler->handle || bytes < handler->least_bytes))
        return bml_reject(peer, "a packet of no known kind");
    return handler->handle(peer, packet, bytes);
}

bool bml_admit(struct btl_host *host, uint32_t process, enum btl_verdict *verdict)
{
    struct bml_peer *peer = bml_connect_now(host->bml, process);
    if (peer && bml_is_connected(peer))
        return true;
    *verdict = peer && peer->state >= BML_FAILING ? BTL_TAKEN : bml_refuse(host->bml, process);
    return false;
}

NOINLINE enum btl_verdict bml_deliver(struct btl_host *host, uint32_t process, const void *packet,
                                      size_t bytes)
{
    struct bml *bml = host->bml;
    enum btl_verdict verdict;
    if (UNLIKELY(!bml_is_connected(bml_peer_at(bml, process))) &&
        !bml_admit(host, process, &verdict))
        return verdict;
    verdict = dispatch(bml_peer_at(bml, process), packet, bytes);
    return UNLIKELY(verdict == BTL_REFUSED) ? bml_refuse(bml, process) : verdict;
}

static enum tern_status add_client(struct bml *bml, const struct bml_client *client)
{
    if (client->state_bytes &&
        !(bml->client_state[bml->client_count] = calloc(1, client->state_bytes)))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    bml->clients[bml->client_count++] = client;
    for (size_t i = 0; i < client->handler_count; i++)
        bml->handlers[client->handlers[i].kind] = client->handlers[i];
    return client->open ? client->open(bml) : TERN_OK;
}

void bml_admit_threads(struct bml *bml)
{
    bml->threaded = true;
    biased_lock_unbias(&bml->lock);
}

/* Transports beyond the list's room are counted with its last. */
size_t bml_carrier_index(struct bml *bml, const struct btl_component *component)
{
    size_t index = 0;
    while (index < bml->carrier_count && bml->carriers[index] != component)
        index++;
    if (index == bml->carrier_count && index < BML_MAX_TRANSPORTS) {
        bml->carriers[index] = component;
        bml->carrier_count++;
    }
    return size_min(index, BML_MAX_TRANSPORTS - 1);
}

static enum tern_status open_transports(struct bml *bml)
{
    struct bml_mesh *mesh = &bml->mesh;
    enum tern_status status = mesh_open(mesh);
    if (status == TERN_OK)
        status = bml->host.exchange->fence(bml->host.exchange);
    if (status == TERN_OK)
        status = mesh_start_on_host(mesh);
    if (status == TERN_OK)
        status = mesh_start_networks(mesh);
    for (size_t i = 0; i < mesh->carrier_count; i++)
        bml_carrier_index(bml, mesh->transports[i]->component);
    return status;
}

static void close_transports(struct bml *bml)
{
    bml_close_devices(bml);
    junction_close_all(bml);
    mesh_close(&bml->mesh);
    launcher_dismiss();
}

enum tern_status bml_open(struct bml *bml, struct exchange *exchange, bool threaded,
                          const struct bml_client *const clients[], size_t count)
{
    if (threaded)
        bml_admit_threads(bml);
    bml->host = (struct btl_host){.exchange = exchange,
                                  .deliver = bml_deliver,
                                  .lost = bml_on_lost,
                                  .short_of_memory = bml_on_short_of_memory,
                                  .bml = bml,
                                  .out_of_memory = bml_on_out_of_memory,
                                  .poll_within = bml_on_poll_within,
                                  .watch_descriptor = bml_on_watch_descriptor,
                                  .export_dmabuf = bml_export_dmabuf};
    bml->mesh.host = &bml->host;
    bml->handlers[BML_SUSPECT_KIND] = suspects_handler;
    bml->handlers[BML_NOTICE_KIND] = notices_handler;
    bml->handlers[BML_DEVICE_KIND] = bml_device_handler;
    bml->liveness.next_tick = bml->liveness.next_check = clock_coarse_nanoseconds() + SECOND;
    uint32_t node = exchange->node_of ? exchange->node_of(exchange, exchange->rank) : 0;
    bml->processes.own_node = node == EXCHANGE_NO_NODE ? EXCHANGE_NO_NODE - 1 : node;
    list_init(&bml->processes.jobs);
    list_init(&bml->junctions.all);
    list_init(&bml->backlog);
    list_init(&bml->standing.claimed);
    list_init(&bml->standing.idle);
    pinning_open(bml->host.caches = &bml->caches);
    bml_restore_reserve(bml);

    enum tern_status status = bml_waiters_open(bml);
    if (status == TERN_OK)
        status = bml_open_processes(bml);
    for (size_t id = 0; status == TERN_OK && id < count; id++)
        status = add_client(bml, clients[id]);
    if (status == TERN_OK && (status = open_transports(bml)) == TERN_OK)
        fallback_check_start(bml);
    pinning_heed_driver(&bml->caches);
    return status;
}

bool bml_has_delivered(struct bml *bml)
{
    if (!list_is_empty(&bml->backlog))
        return false;
    bool have_others = junction_all_have_delivered(bml); /* asking starts what is left to do */
    return mesh_has_delivered(&bml->mesh) && have_others;
}

void bml_close(struct bml *bml)
{
    bml_stop_background(bml);
    for (size_t id = bml->client_count; id-- > 0;)
        if (bml->clients[id]->close)
            bml->clients[id]->close(bml);
    bml->client_count = 0;
    bml_revoke_standing(bml);
    close_transports(bml);
    for (size_t id = 0; id < BML_MAX_CLIENTS; id++)
        free(bml->client_state[id]);
    bml_free_processes(bml);
    bml_waiters_close(bml);
    bml_release_reserve(bml);
    free(bml->liveness.suspects);
}
