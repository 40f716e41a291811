#include "test/stress/fuzz/cable.h"

#include "bml/components.h"
#include "test/stress/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { SEGMENTS = 3, ACCESS_BYTES = 20000, MOST_MAPPED = 1 << 20, STALE = 0xee };

struct region {
    struct btl_region region;
    struct link link;
    struct iovec range;
    enum btl_use use;
};

struct access {
    struct link link;
    enum btl_use local_use;
    uint64_t local_key, remote_key;
    size_t local_count, remote_count;
    struct iovec local[SEGMENTS], remote[SEGMENTS];
    struct btl_completion *completion;
};

struct cable_end cable_ends[2];
bool cable_meddled;
static unsigned traits;

static uint32_t rank_of(const struct cable_end *end)
{
    return (uint32_t)(end - cable_ends);
}

static struct cable_end *other(const struct cable_end *end)
{
    return &cable_ends[!rank_of(end)];
}

static struct link *take_first(struct link *list)
{
    struct link *first = list->next;
    list->next = first->next;
    first->next->previous = list;
    return first;
}

/* ---- Packets. The engine gets memory of the exact size, so that the sanitizer guards it ---- */

struct packet *cable_insert(struct link *place, const void *data, size_t bytes)
{
    struct packet *packet = calloc(1, sizeof *packet);
    packet->bytes = bytes;
    memcpy(packet->data, data, bytes);
    list_append(place, &packet->link);
    return packet;
}

static void *reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    struct cable_end *end = (struct cable_end *)endpoint->btl;
    REQUIRE(bytes <= end->btl.max_packet);
    free(end->reserved);
    end->reserved_bytes = bytes;
    return end->reserved = end->trouble & CABLE_FULL ? NULL : calloc(1, bytes);
}

static void commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct cable_end *end = (struct cable_end *)endpoint->btl;
    REQUIRE(end->reserved && bytes <= end->reserved_bytes);
    cable_insert(&other(end)->arriving, end->reserved, bytes);
    free(end->reserved);
    end->reserved = NULL;
}

static bool deliver_one(struct cable_end *end)
{
    if (!end->deliveries || list_is_empty(&end->arriving))
        return false;
    end->deliveries--;
    const struct packet *packet = (struct packet *)end->arriving.next;
    void *copy = memcpy(malloc(packet->bytes), packet->data, packet->bytes);
    bool taken =
        end->btl.host->deliver(end->btl.host, !rank_of(end), copy, packet->bytes) != BTL_REFUSED;
    free(copy);
    if (taken)
        free(take_first(&end->arriving));
    return taken;
}

/* ---- Remote memory ---- */

static uint64_t key_of(const struct btl_region *region)
{
    uint64_t key;
    memcpy(&key, region->key, sizeof key);
    return key;
}

static struct btl_region *register_memory(struct btl *btl, void *address, size_t bytes,
                                          enum btl_use use)
{
    struct cable_end *end = (struct cable_end *)btl;
    REQUIRE(is_lent(rank_of(end), (struct iovec){address, bytes}, use));
    if (end->trouble & CABLE_CANNOT_REGISTER)
        return NULL;
    struct region *region = malloc(sizeof *region);
    uint64_t key = ++end->last_key;
    *region = (struct region){{.key_bytes = sizeof key}, .range = {address, bytes}, .use = use};
    memcpy(region->region.key, &key, sizeof key);
    list_append(&end->regions, &region->link);
    return &region->region;
}

static void deregister_memory(struct btl *btl, struct btl_region *region)
{
    (void)btl;
    list_remove(&((struct region *)region)->link);
    free(region);
}

static bool allows(struct cable_end *end, uint64_t key, enum btl_use use, const struct iovec *list,
                   size_t count)
{
    for (struct link *link = end->regions.next; link != &end->regions; link = link->next) {
        const struct region *region = CONTAINER_OF(link, struct region, link);
        if (key_of(&region->region) != key || region->use != use)
            continue;
        size_t inside = 0;
        while (inside < count && lies_within(list[inside], region->range))
            inside++;
        return inside == count;
    }
    return false;
}

static void stream(const struct iovec *list, size_t count, char *staging, bool gather)
{
    for (size_t i = 0; i < count; staging += list[i++].iov_len)
        memcpy(gather ? staging : list[i].iov_base, gather ? list[i].iov_base : staging,
               list[i].iov_len);
}

static enum tern_status perform(struct cable_end *end, const struct access *access)
{
    static char staging[ACCESS_BYTES];
    bool puts = access->local_use == BTL_SOURCE;
    if (end->abandoned)
        return TERN_UNREACHABLE;
    REQUIRE(allows(end, access->local_key, access->local_use, access->local, access->local_count));
    if (end->trouble & CABLE_ACCESS_FAILS || other(end)->abandoned ||
        !allows(other(end), access->remote_key, puts ? BTL_TARGET : BTL_SOURCE, access->remote,
                access->remote_count))
        return TERN_FAILED;
    stream(puts ? access->local : access->remote, puts ? access->local_count : access->remote_count,
           staging, true);
    stream(puts ? access->remote : access->local, puts ? access->remote_count : access->local_count,
           staging, false);
    return TERN_OK;
}

static enum tern_status begin(struct cable_end *end, const struct btl_access *asked,
                              enum btl_use local_use)
{
    struct access access = {.local_use = local_use,
                            .local_key = key_of(asked->local_region),
                            .local_count = asked->local_count,
                            .remote_count = asked->remote_count,
                            .completion = asked->completion};
    REQUIRE(asked->local_count <= SEGMENTS && asked->remote_count <= SEGMENTS);
    REQUIRE(asked->key_bytes <= BTL_KEY_MAX);
    size_t local_bytes = 0, remote_bytes = 0;
    for (size_t i = 0; i < asked->local_count; i++) {
        access.local[i] = asked->local[i];
        local_bytes += asked->local[i].iov_len;
    }
    for (size_t i = 0; i < asked->remote_count; i++) {
        access.remote[i] =
            (struct iovec){(void *)(uintptr_t)asked->remote[i].address, asked->remote[i].bytes};
        remote_bytes += asked->remote[i].bytes;
    }
    REQUIRE(local_bytes == remote_bytes && local_bytes > 0 && local_bytes <= ACCESS_BYTES);
    if (asked->key_bytes == sizeof access.remote_key)
        memcpy(&access.remote_key, asked->key, asked->key_bytes);

    if (end->trouble & CABLE_ACCESS_BUSY)
        return TERN_RETRY;
    if (!(traits & CABLE_DEFERS))
        return perform(end, &access);
    list_append(&end->accesses, memcpy(malloc(sizeof access), &access, sizeof access));
    return TERN_PENDING;
}

static enum tern_status get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return begin((struct cable_end *)endpoint->btl, access, BTL_TARGET);
}

static enum tern_status put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return begin((struct cable_end *)endpoint->btl, access, BTL_SOURCE);
}

static bool complete_one(struct cable_end *end)
{
    if (list_is_empty(&end->accesses))
        return false;
    struct access *access = (struct access *)take_first(&end->accesses);
    access->completion->done(access->completion, perform(end, access));
    free(access);
    return true;
}

/* ---- Mapped memory ---- */

static enum btl_sharing share_heap(struct btl_endpoint *endpoint)
{
    (void)endpoint;
    return BTL_SHARED;
}

static void drop_stale(struct cable_end *end)
{
    const uint8_t *bytes = end->stale.iov_base;
    REQUIRE(!bytes || cable_meddled ||
            (*bytes == STALE && memcmp(bytes, bytes + 1, end->stale.iov_len - 1) == 0));
    free(end->stale.iov_base);
    end->stale = (struct iovec){0};
}

/* Any range of a real heap can be mapped. Here one that is not on offer holds wrong bytes, and must
 * not be written. */
static void *map(struct btl_endpoint *endpoint, uint64_t offset, size_t bytes)
{
    struct cable_end *end = (struct cable_end *)endpoint->btl;
    struct iovec range = {(void *)(uintptr_t)offset, bytes};
    drop_stale(end);
    if (end->trouble & CABLE_CANNOT_REGISTER || !bytes || bytes > MOST_MAPPED)
        return NULL;
    if (is_offered(!rank_of(end), range))
        return range.iov_base;
    end->stale = (struct iovec){memset(malloc(bytes), STALE, bytes), bytes};
    return end->stale.iov_base;
}

/* ---- The transport ---- */

static void abandon(struct btl_endpoint *endpoint)
{
    ((struct cable_end *)endpoint->btl)->abandoned = true;
}

/* Each method in turn, so that the engine meets both. A prefix needs two copies in a row. */
static enum btl_method next_method(struct btl_endpoint *endpoint, size_t bytes)
{
    (void)bytes;
    struct cable_end *end = (struct cable_end *)endpoint->btl;
    unsigned turn = end->methods_given++ / (traits & CABLE_LIKE_A_RING ? 2 : 1);
    return endpoint->incoming.count && turn % 2 == 0 ? BTL_BY_COPY : BTL_BY_RDMA;
}

static void record_method(struct btl_endpoint *endpoint, enum btl_method method, size_t bytes,
                          uint64_t began)
{
    (void)endpoint;
    REQUIRE(method != BTL_ANY_METHOD && bytes > 0 && began > 0);
}

/* Packets first, so that one can arrive while a get or put is pending. */
static bool poll_end(struct btl *btl)
{
    struct cable_end *end = (struct cable_end *)btl;
    if (!end->abandoned && end->trouble & CABLE_LOSES_PEER) {
        end->abandoned = true;
        while (complete_one(end))
            continue;
        btl->host->lost(btl->host, !rank_of(end), "the input says so");
        return true;
    }
    return (!end->abandoned && deliver_one(end)) || complete_one(end);
}

static enum tern_status connect_end(struct btl *btl, uint32_t process, const void *address,
                                    size_t bytes, struct btl_endpoint **endpoint)
{
    (void)process, (void)address, (void)bytes;
    *endpoint = &((struct cable_end *)btl)->ring.endpoint;
    return TERN_OK;
}

static void close_end(struct btl *btl)
{
    struct cable_end *end = (struct cable_end *)btl;
    REQUIRE(list_is_empty(&end->regions) && list_is_empty(&end->accesses));
    while (!list_is_empty(&end->arriving))
        free(take_first(&end->arriving));
    free(end->reserved);
    drop_stale(end);
}

static enum tern_status open_end(struct btl_host *host, struct btl **btl)
{
    *btl = &cable_ends[host->exchange->rank].btl;
    (*btl)->host = host;
    return TERN_OK;
}

static struct btl_component cable = {BTL_INTERFACE_VERSION, BTL_HOST, "cable", NULL, open_end};

void cable_reset(unsigned new_traits)
{
    static struct btl_ops ops = {.connect = connect_end,
                                 .poll = poll_end,
                                 .close = close_end,
                                 .abandon = abandon,
                                 .register_memory = register_memory,
                                 .deregister_memory = deregister_memory,
                                 .get = get,
                                 .put = put,
                                 .choose_method = next_method,
                                 .record_method = record_method};
    traits = new_traits;
    cable_meddled = false;
    size_t words = traits & CABLE_SHARES_WORDS ? CABLE_WORDS : 0;
    cable.scope = words ? BTL_HOST : BTL_NETWORK;
    bool maps = words && traits & CABLE_MAPS, is_ring = traits & CABLE_LIKE_A_RING;
    ops.share_heap = maps ? share_heap : NULL;
    ops.map = maps ? map : NULL;
    for (struct cable_end *end = cable_ends; end < cable_ends + 2; end++) {
        *end = (struct cable_end){.btl = {.ops = &ops,
                                          .capabilities = is_ring ? BTL_RING | BTL_IMMEDIATE : 0,
                                          .cost = {1, 1, 1000},
                                          .eager_limit = maps ? 60000 : 3000,
                                          .max_packet = CABLE_PACKET,
                                          .min_fragment = is_ring ? 1024 : 256,
                                          .max_segments = SEGMENTS,
                                          .max_access = ACCESS_BYTES},
                                  .ring.endpoint = {.reserve = reserve,
                                                    .commit = commit,
                                                    .btl = &end->btl,
                                                    .can_get = traits & CABLE_GETS,
                                                    .can_put = traits & CABLE_PUTS,
                                                    .outgoing = {other(end)->words, words},
                                                    .incoming = {end->words, words}}};
        end->second_rail = end->ring.endpoint;
        if (traits & CABLE_TWO_RAILS && !words)
            end->ring.endpoint.next_rail = &end->second_rail;
        list_init(&end->arriving);
        list_init(&end->regions);
        list_init(&end->accesses);
    }
}

/* ---- In place of bml/components.c ---- */

const struct btl_component *bml_built_in(size_t index)
{
    return index == 0 ? &cable : NULL;
}

enum tern_status bml_find_component(const char *name, const char *path,
                                    const struct btl_component **component)
{
    (void)name, (void)path;
    *component = &cable;
    return TERN_OK;
}

const struct btl_component *bml_module(size_t index, const char *path)
{
    (void)index, (void)path;
    return NULL;
}
