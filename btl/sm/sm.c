/* The shared-memory transport: opening, joining the host's other processes, and closing. */
#include "btl/sm/sm.h"

#include "btl/components.h"
#include "opal/sys/launcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

struct sm_address {
    uint64_t secret, pid_namespace;
    int32_t pid;
    uint32_t allows_single_copy;
    struct sm_socket_name socket;
};

static struct sm_address address_from(const void *bytes)
{
    struct sm_address address;
    memcpy(&address, bytes, sizeof address);
    return address;
}

static int by_rank(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* False for a process of another host. */
static bool find_place(const struct exchange *exchange, uint32_t process, uint32_t *place)
{
    const uint32_t *found =
        bsearch(&process, exchange->local_ranks, exchange->local_count, sizeof process, by_rank);
    if (found)
        *place = (uint32_t)(found - exchange->local_ranks);
    return found != NULL;
}

static enum tern_status sm_connect(struct btl *btl, uint32_t process, const void *address,
                                   size_t bytes, struct btl_endpoint **endpoint)
{
    struct sm *sm = sm_of(btl);
    uint32_t place;
    if (bytes != sizeof(struct sm_address) || !find_place(btl->host->exchange, process, &place) ||
        place == sm->place)
        return TERN_UNREACHABLE;
    struct sm_endpoint *peer = malloc(sizeof *peer);
    if (!peer)
        return status_fail(TERN_NO_MEMORY, "out of memory");

    struct sm_address theirs = address_from(address);
    bool shares_pids =
        theirs.pid_namespace && theirs.pid_namespace == address_from(btl->address).pid_namespace;
    bool single_copy =
        shares_pids && theirs.allows_single_copy && sm->settings.single_copy == SM_CMA;
    struct sm_channel *out = sm_channel_of(&sm->segment, sm->place, place);
    struct sm_channel *in = sm_channel_of(&sm->segment, place, sm->place);
    *peer = (struct sm_endpoint){.endpoint = {.reserve = sm_reserve,
                                              .commit = sm_commit,
                                              .btl = btl,
                                              .can_get = single_copy,
                                              .can_put = single_copy,
                                              .outgoing = {out->words, sm->segment.word_count},
                                              .incoming = {in->words, sm->segment.word_count}},
                                 .ring = sm_ring_of(sm, out),
                                 .channel = out,
                                 .mailbox = sm_mailbox_of(&sm->segment, place),
                                 .pid = shares_pids ? theirs.pid : 0,
                                 .place = place,
                                 .socket = theirs.socket,
                                 .next = sm->endpoints};
    sm->endpoints = peer;
    *endpoint = &peer->endpoint;
    return TERN_OK;
}

static enum tern_status share_segment(struct sm *sm, btl_address_of *address_of)
{
    struct sm_segment *segment = &sm->segment;
    segment->ring_bytes = sm_ring_bytes(segment->processes, sm->settings.ring_size);
    enum tern_status status = sm_segment_create(segment);
    for (uint32_t place = sm->place + 1; status == TERN_OK && place < segment->processes; place++) {
        unsigned char bytes[BTL_ADDRESS_MAX];
        if (address_of(&sm->btl, sm->btl.host->exchange->local_ranks[place], bytes) !=
            sizeof(struct sm_address))
            continue;
        struct sm_address to = address_from(bytes);
        struct sm_grant grant = {to.secret, segment->ring_bytes, segment->processes};
        status = sm_socket_grant(sm->socket, to.socket, grant, segment->descriptor);
    }
    return status;
}

static enum tern_status await_segment(struct sm *sm, struct sm_socket_name from)
{
    struct sm_grant grant = {.secret = address_from(sm->btl.address).secret};
    int descriptor;
    enum tern_status status = sm_socket_accept(sm->socket, from, &grant, &descriptor);
    if (status != TERN_OK)
        return status;
    sm->segment.ring_bytes = grant.ring_bytes;
    if (grant.processes == sm->segment.processes)
        return sm_segment_attach(&sm->segment, descriptor);
    close(descriptor);
    return status_fail(TERN_FAILED, "the launcher told this host's ranks different things about "
                                    "which of them share it");
}

/* The host's first rank that uses this transport makes the segment, and hands it to the others. */
static enum tern_status sm_start(struct btl *btl, btl_address_of *address_of)
{
    struct sm *sm = sm_of(btl);
    unsigned char bytes[BTL_ADDRESS_MAX];
    uint32_t first = 0;
    while (first < sm->place &&
           address_of(btl, btl->host->exchange->local_ranks[first], bytes) == 0)
        first++;
    enum tern_status status = first == sm->place ? share_segment(sm, address_of)
                                                 : await_segment(sm, address_from(bytes).socket);
    if (status != TERN_OK)
        return status;

    sm->mailbox = sm_mailbox_of(&sm->segment, sm->place);
    sm->mailbox->socket = address_from(btl->address).socket;
    sm_show_life(sm);
    if (sm->settings.single_copy == SM_CMA)
        launcher_admit();
    btl->max_packet = sm_settings_fit(&sm->settings, sm->segment.ring_bytes);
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
    sm_segment_close(&sm->segment);
    if (sm->socket >= 0)
        close(sm->socket);
    free(sm->inlets);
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
                                   .put = sm_cma_put};

static enum tern_status make_address(struct sm *sm)
{
    struct sm_address address = {.pid = getpid(),
                                 .pid_namespace = sm_cma_open(),
                                 .allows_single_copy = sm->settings.single_copy == SM_CMA};
    if (getrandom(&address.secret, sizeof address.secret, 0) != sizeof address.secret)
        return status_fail(TERN_FAILED, "cannot get random bytes: %s", strerror(errno));
    enum tern_status status = sm_socket_open(&sm->socket, &address.socket);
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
    /* For tern_info, which opens transports but starts none. */
    sm_settings_fit(&settings, sm_ring_bytes(processes, settings.ring_size));

    struct sm *sm = malloc(sizeof *sm);
    if (!sm)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *sm = (struct sm){.btl = {.ops = &ops,
                              .host = host,
                              .cost = {.latency = 0.15, .overhead = 0.02, .bandwidth = 20000},
                              .eager_limit = settings.eager_limit,
                              .min_fragment = 4 << 10,
                              .max_segments = SM_CMA_SEGMENTS,
                              .max_access = SM_CMA_BYTES},
                      .longest_warmed = sm_longest_warmed(),
                      .polled = calloc(processes, sizeof(struct sm_inlet *)),
                      .inlets = calloc(processes, sizeof(struct sm_inlet)),
                      .socket = -1,
                      .segment = {.descriptor = -1, .processes = processes},
                      .settings = settings};
    find_place(host->exchange, host->exchange->rank, &sm->place);
    status =
        sm->polled && sm->inlets ? make_address(sm) : status_fail(TERN_NO_MEMORY, "out of memory");
    if (status == TERN_OK)
        *btl = &sm->btl;
    else
        sm_close(&sm->btl);
    return status;
}

const struct btl_component btl_sm_component = {BTL_INTERFACE_VERSION, BTL_HOST, "sm", &sm_params,
                                               sm_open};
