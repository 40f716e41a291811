/* The shared-memory transport: opening, joining the host's other processes, and closing. */
#include "btl/sm/sm.h"

#include "btl/base/secret.h"
#include "btl/components.h"
#include "opal/sys/domain.h"
#include "opal/sys/launcher.h"
#include "opal/sys/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sm_address address_from(const void *bytes)
{
    struct sm_address address;
    memcpy(&address, bytes, sizeof address);
    return address;
}

static enum tern_status sm_connect(struct btl *btl, uint32_t process, const void *address,
                                   size_t bytes, struct btl_endpoint **endpoint)
{
    (void)address, (void)bytes;
    struct sm *sm = sm_of(btl);
    uint32_t local_rank;
    if (!exchange_find_local(btl->host->exchange, process, &local_rank) ||
        local_rank == sm->local_rank || !sm_mailbox_of(&sm->segment, local_rank)->address.pid)
        return TERN_UNREACHABLE;
    struct sm_endpoint *peer = malloc(sizeof *peer);
    if (!peer)
        return status_fail(TERN_NO_MEMORY, "out of memory");

    struct sm_mailbox *mailbox = sm_mailbox_of(&sm->segment, local_rank);
    struct sm_address theirs = mailbox->address;
    bool shares_pids =
        theirs.pid_namespace && theirs.pid_namespace == sm->mailbox->address.pid_namespace;
    bool single_copy =
        shares_pids && theirs.allows_single_copy && sm->settings.single_copy == SM_CMA;
    struct sm_channel *out = sm_channel_to(&sm->segment, local_rank);
    struct sm_channel *in = sm_channel_from(&sm->segment, local_rank);
    const struct btl_endpoint generic = {.reserve = sm_reserve,
                                         .commit = sm_commit,
                                         .btl = btl,
                                         .can_get = single_copy,
                                         .can_put = single_copy,
                                         .outgoing = {out->words, sm->segment.word_count},
                                         .incoming = {in->words, sm->segment.word_count}};
    *peer = (struct sm_endpoint){
        .ring = {generic, sm_home_ring(sm, out), &out->watched, sm_ring_doorbell},
        .channel = out,
        .mailbox = mailbox,
        .pid = shares_pids ? theirs.pid : 0,
        .local_rank = local_rank,
        .next = sm->endpoints};
    sm_policy_init(peer, sm->settings.uncached);
    sm->endpoints = peer;
    *endpoint = &peer->ring.endpoint;
    return TERN_OK;
}

static enum tern_status share_segment(struct sm *sm, btl_address_of *address_of)
{
    struct sm_segment *segment = &sm->segment;
    enum tern_status status = sm_segment_create(segment);
    if (status != TERN_OK)
        return status;
    sm_mailbox_of(segment, sm->local_rank)->address = address_from(sm->btl.address);
    for (uint32_t i = sm->local_rank + 1; i < segment->geometry.processes; i++) {
        unsigned char bytes[BTL_ADDRESS_MAX];
        if (address_of(&sm->btl, sm->btl.host->exchange->local_ranks[i], bytes) ==
            sizeof(struct sm_address))
            sm_mailbox_of(segment, i)->address = address_from(bytes);
    }
    if ((status = sm_netns_admit_all(sm)) != TERN_OK)
        return status;
    for (uint32_t i = sm->local_rank + 1; i < segment->geometry.processes; i++) {
        const struct sm_address *to = &sm_mailbox_of(segment, i)->address;
        struct sm_grant grant = {to->secret, sm->local_rank, segment->geometry};
        if (to->pid && !sm_socket_grant(sm->socket, to->socket, grant, segment->descriptor, true))
            return status_fail(TERN_FAILED,
                               "cannot pass shared memory to a process of this host: %s; it has "
                               "ended, or is in another network namespace and /proc is not mounted",
                               strerror(errno));
    }
    return TERN_OK;
}

static enum tern_status await_segment(struct sm *sm, struct sm_address first)
{
    struct sm_address own = address_from(sm->btl.address);
    struct sm_grant grant = {.secret = own.secret};
    int descriptor = -1;
    enum tern_status status = sm_netns_join(sm, &own.netns, &first.netns, own.secret);
    if (status == TERN_OK)
        status = sm_socket_accept(sm->socket, sm->probe, first.socket, &grant, &descriptor);
    if (status != TERN_OK)
        return status;
    if (grant.geometry.processes == sm->segment.geometry.processes) {
        sm->segment.geometry = grant.geometry;
        return sm_segment_attach(&sm->segment, descriptor);
    }
    close(descriptor);
    return status_fail(TERN_FAILED, "the launcher told this host's ranks different things about "
                                    "which of them share it");
}

static void set_packet_limits(struct sm *sm)
{
    const struct sm_geometry *geometry = &sm->segment.geometry;
    struct btl *btl = &sm->btl;
    btl->max_long_packet =
        sm_settings_fit(&sm->settings, geometry->ring_bytes, geometry->pool_bytes);
    btl->max_packet = size_min(btl->max_long_packet, ring_max_packet(sm->segment.home_bytes));
}

/* The host's first rank that uses this transport makes the segment, and hands it to the others. */
static enum tern_status sm_start(struct btl *btl, btl_address_of *address_of)
{
    struct sm *sm = sm_of(btl);
    unsigned char bytes[BTL_ADDRESS_MAX];
    uint32_t first = 0;
    while (first < sm->local_rank &&
           address_of(btl, btl->host->exchange->local_ranks[first], bytes) == 0)
        first++;
    enum tern_status status = first == sm->local_rank ? share_segment(sm, address_of)
                                                      : await_segment(sm, address_from(bytes));
    if (status != TERN_OK)
        return status;

    sm->mailbox = sm_mailbox_of(&sm->segment, sm->local_rank);
    btl->summonses = &sm->mailbox->summonses;
    btl->area_bytes = sm->segment.geometry.area_bytes;
    param_adjust("btl_sm_slots_size", btl->area_bytes);
    sm_show_life(sm);
    if (sm->settings.single_copy == SM_CMA)
        launcher_admit();
    set_packet_limits(sm);
    return TERN_OK;
}

static void sm_close(struct btl *btl)
{
    struct sm *sm = sm_of(btl);
    if (sm->mailbox)
        atomic_store(&sm->mailbox->closed, true);
    for (struct sm_endpoint *peer = sm->endpoints, *next; peer; peer = next) {
        next = peer->next;
        free(peer);
    }
    for (uint32_t i = 0; sm->fifos && i < sm->segment.geometry.processes; i++)
        sm_pool_unmap(&sm->fifos[i]);
    sm_pool_close(&sm->pool);
    sm_heaps_close(sm);
    sm_segment_close(&sm->segment);
    if (sm->socket >= 0)
        close(sm->socket);
    if (sm->probe >= 0)
        close(sm->probe);
    local_socket_unshare(sm);
    if (btl->summons_socket >= 0)
        close(btl->summons_socket);
    free(sm->fifos);
    free(sm->polled);
    free(sm);
}

static struct btl_region *sm_register(struct btl *btl, void *address, size_t bytes,
                                      enum btl_use use)
{
    (void)address, (void)bytes, (void)use;
    return &sm_of(btl)->everything;
}

static void sm_deregister(struct btl *btl, struct btl_region *region)
{
    (void)btl, (void)region;
}

static void *sm_board(struct btl *btl)
{
    return sm_segment_board(&sm_of(btl)->segment);
}

static const struct btl_ops ops = {.start = sm_start,
                                   .connect = sm_connect,
                                   .poll = sm_poll,
                                   .arm = sm_arm,
                                   .close = sm_close,
                                   .watch = sm_watch,
                                   .abandon = sm_abandon,
                                   .register_memory = sm_register,
                                   .deregister_memory = sm_deregister,
                                   .get = sm_cma_get,
                                   .put = sm_cma_put,
                                   .fill = sm_fill,
                                   .choose_method = sm_choose_method,
                                   .record_method = sm_record_method,
                                   .advise_method = sm_advise_method,
                                   .board = sm_board,
                                   .is_drained = sm_is_drained,
                                   .is_cramped = sm_is_cramped,
                                   .share_heap = sm_share_heap,
                                   .map = sm_map,
                                   .summon = sm_summon,
                                   .end_summons = sm_end_summons,
                                   .has_areas = sm_has_areas,
                                   .area_head = sm_area_head,
                                   .area = sm_area,
                                   .reserve_area = sm_reserve_area,
                                   .domain_of = sm_domain_of};

static enum tern_status make_address(struct sm *sm)
{
    struct sm_address address = {
        .pid = getpid(),
        .pid_namespace =
            process_namespace(), /* in another, a peer's pid names some other process */
        .allows_single_copy = sm->settings.single_copy == SM_CMA,
        .domain = sm->segment.geometry.processes > 2 ? domain_of_this_process("") : 0};
    struct {
        uint64_t secret, rendezvous, socket, summons_socket, heap_socket;
    } drawn;
    if (!secret_draw(&drawn, sizeof drawn))
        return status_fail(TERN_FAILED, "cannot get random bytes: %s", strerror(errno));
    address.secret = drawn.secret;
    address.netns.rendezvous = drawn.rendezvous;
    sm_netns_describe(&address.netns);
    address.socket = local_socket_name_from(drawn.socket);
    address.summons_socket = local_socket_name_from(drawn.summons_socket);
    enum tern_status status = local_socket_bind(&sm->socket, address.socket);
    if (status == TERN_OK)
        status = local_socket_bind(&sm->btl.summons_socket, address.summons_socket);
    if (status == TERN_OK && sm->settings.mapped_size) {
        address.heap_socket = local_socket_name_from(drawn.heap_socket);
        status = local_socket_bind(&sm->heaps.socket, address.heap_socket);
    }
    memcpy(sm->btl.address, &address, sizeof address);
    sm->btl.address_bytes = sizeof address;
    return status;
}

static enum tern_status sm_open(struct btl_host *host, struct btl **btl)
{
    struct sm_settings settings;
    enum tern_status status = param_read(&sm_params, &settings);
    uint32_t processes = host->exchange->local_count;
    if (status != TERN_OK)
        return status;
    if (processes < 2)
        return status_fail(TERN_UNAVAILABLE, "no other rank is on this host");

    struct sm *sm = malloc(sizeof *sm);
    if (!sm)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *sm = (struct sm){.btl = {.ops = &ops,
                              .host = host,
                              .capabilities = BTL_IMMEDIATE | BTL_NO_ADDRESS | BTL_RING,
                              .cost = {.latency = 0.15, .overhead = 0.02, .bandwidth = 20000},
                              .eager_limit = settings.eager_limit,
                              .min_fragment = 4 << 10,
                              .max_segments = SM_CMA_SEGMENTS,
                              .max_access = SM_CMA_BYTES,
                              .summons_socket = -1},
                      .polled = calloc(processes, sizeof(struct sm_fifo *)),
                      .fifos = calloc(processes, sizeof(struct sm_fifo)),
                      .socket = -1,
                      .probe = -1,
                      .segment = {.descriptor = -1,
                                  .geometry = {processes, (uint32_t)settings.ring_size,
                                               (uint32_t)settings.pool_size,
                                               sm_settings_area_bytes(&settings, processes)}},
                      .settings = settings};
    exchange_find_local(host->exchange, host->exchange->rank, &sm->local_rank);
    sm->segment.local_rank = sm->local_rank;
    sm_policy_open(sm);
    sm_pool_open(&sm->pool);
    sm_heaps_open(&sm->heaps, settings.mapped_size);
    /* For tern_info, which opens transports but starts none. */
    sm_segment_lay_out(&sm->segment);
    set_packet_limits(sm);
    status =
        sm->polled && sm->fifos ? make_address(sm) : status_fail(TERN_NO_MEMORY, "out of memory");
    if (status == TERN_OK)
        *btl = &sm->btl;
    else
        sm_close(&sm->btl);
    return status;
}

const struct btl_component btl_sm_component = {BTL_INTERFACE_VERSION, BTL_HOST, "sm", &sm_params,
                                               sm_open};
