/* A transport from a process to itself that registers memory through the cache, and says at the end
 * how often. It refuses most gets at first, and aborts unless both ends lie in live regions. */
#include "btl/base/rcache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PACKET_BYTES = 16 << 10, QUEUE_LENGTH = 16, TRIES_PER_GET = 3, MOST_PINS = 4096 };

struct settings {
    struct rcache_limits cache;
    size_t longest, pin_microseconds, packet_microseconds;
    bool gets;
};

#define AT(member) offsetof(struct settings, member)
static const struct param params[] = {
    {"btl_pinning_regions", PARAM_SIZE, AT(cache.regions), "4", .max = 1 << 20, .help = "Kept."},
    {"btl_pinning_bytes", PARAM_SIZE, AT(cache.bytes), "1g", .max = 1 << 30, .help = "Kept."},
    {"btl_pinning_longest", PARAM_SIZE, AT(longest), "1g", .max = 1 << 30,
     .help = "The longest target that can be registered."},
    {"btl_pinning_pin_delay", PARAM_SIZE, AT(pin_microseconds), "0", .max = 1 << 20,
     .help = "Microseconds."},
    {"btl_pinning_packet_delay", PARAM_SIZE, AT(packet_microseconds), "0", .max = 1 << 20,
     .help = "Microseconds, for a packet of data."},
    {"btl_pinning_gets", PARAM_BOOL, AT(gets), "true", .help = "Without, it only puts."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

struct region {
    struct btl_region region; /* its key is its index */
    struct btl_segment range; /* empty once it is unpinned */
};

static struct {
    struct btl btl;
    struct btl_endpoint endpoint;
    struct settings settings;
    struct rcache *cache;
    struct region regions[MOST_PINS];
    struct {
        size_t bytes;
        _Alignas(8) char packet[PACKET_BYTES];
    } queue[QUEUE_LENGTH];
    size_t head, tail, pins, unpins, tries, accessed_bytes;
} adapter;

static void *reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)endpoint, (void)bytes, (void)order;
    return adapter.tail - adapter.head < QUEUE_LENGTH
               ? adapter.queue[adapter.tail % QUEUE_LENGTH].packet
               : NULL;
}

static void commit(struct btl_endpoint *endpoint, size_t bytes)
{
    (void)endpoint;
    if (bytes > PACKET_BYTES / 4 && adapter.settings.packet_microseconds)
        usleep((useconds_t)adapter.settings.packet_microseconds);
    adapter.queue[adapter.tail++ % QUEUE_LENGTH].bytes = bytes;
}

static bool deliver_one(struct btl *btl)
{
    size_t at = adapter.head % QUEUE_LENGTH;
    bool has_packet = adapter.head < adapter.tail;
    if (has_packet && btl->host->deliver(btl->host, 0, adapter.queue[at].packet,
                                         adapter.queue[at].bytes) != BTL_REFUSED)
        adapter.head++;
    return has_packet;
}

static enum tern_status connect_to(struct btl *btl, uint32_t process, const void *address,
                                   size_t bytes, struct btl_endpoint **endpoint)
{
    (void)btl, (void)process, (void)address, (void)bytes;
    *endpoint = &adapter.endpoint;
    return TERN_OK;
}

static struct btl_region *pin(void *unused, void *address, size_t bytes, enum btl_use use)
{
    (void)unused;
    if (adapter.pins == MOST_PINS || (use == BTL_TARGET && bytes > adapter.settings.longest))
        return NULL;
    if (adapter.settings.pin_microseconds)
        usleep((useconds_t)adapter.settings.pin_microseconds);
    struct region *region = &adapter.regions[adapter.pins];
    *region = (struct region){{.key_bytes = sizeof adapter.pins}, {(uintptr_t)address, bytes}};
    memcpy(region->region.key, &adapter.pins, sizeof adapter.pins);
    adapter.pins++;
    return &region->region;
}

static void unpin(void *unused, struct btl_region *region)
{
    (void)unused;
    ((struct region *)region)->range.bytes = 0;
    adapter.unpins++;
}

static struct btl_region *acquire(struct btl *btl, void *address, size_t bytes, enum btl_use use)
{
    (void)btl;
    return rcache_acquire(adapter.cache, address, bytes, use);
}

static void release(struct btl *btl, struct btl_region *region)
{
    (void)btl;
    if (!rcache_release(adapter.cache, region))
        abort();
}

static void *checked(const void *key, uint64_t address, size_t bytes)
{
    size_t index;
    memcpy(&index, key, sizeof index);
    struct btl_segment range = adapter.regions[index].range;
    if (address < range.address || address + bytes > range.address + range.bytes)
        abort();
    return (void *)address;
}

static enum tern_status move(const struct btl_access *access, bool is_get)
{
    if (++adapter.tries % TRIES_PER_GET)
        return TERN_RETRY;
    size_t bytes = access->local->iov_len;
    void *local = checked(access->local_region->key, (uintptr_t)access->local->iov_base, bytes);
    void *remote = checked(access->key, access->remote->address, bytes);
    memcpy(is_get ? local : remote, is_get ? remote : local, bytes);
    adapter.accessed_bytes += bytes;
    return TERN_OK;
}

static enum tern_status get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    (void)endpoint;
    return move(access, true);
}

static enum tern_status put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    (void)endpoint;
    return move(access, false);
}

static void abandon(struct btl_endpoint *endpoint)
{
    (void)endpoint;
    abort();
}

static void close_adapter(struct btl *btl)
{
    (void)btl;
    if (adapter.tail)
        printf("pins %zu kept %zu accessed %zu\n", adapter.pins, adapter.pins - adapter.unpins,
               adapter.accessed_bytes);
    rcache_close(adapter.cache);
}

static const struct btl_ops ops = {.connect = connect_to,
                                   .poll = deliver_one,
                                   .close = close_adapter,
                                   .abandon = abandon,
                                   .register_memory = acquire,
                                   .deregister_memory = release,
                                   .get = get,
                                   .put = put};

static enum tern_status open_adapter(struct btl_host *host, struct btl **btl)
{
    enum tern_status status = host->read_params(&param_table, &adapter.settings);
    if (status != TERN_OK)
        return status;
    adapter.btl = (struct btl){.ops = &ops,
                               .host = host,
                               .capabilities = BTL_NO_ADDRESS,
                               .cost = {.latency = 1, .bandwidth = 10000},
                               .eager_limit = PACKET_BYTES / 2,
                               .max_packet = PACKET_BYTES,
                               .min_fragment = PACKET_BYTES,
                               .max_segments = 1,
                               .max_access = SIZE_MAX};
    adapter.endpoint = (struct btl_endpoint){reserve, commit, &adapter.btl,
                                             .can_get = adapter.settings.gets, .can_put = true};
    adapter.cache = rcache_open((struct rcache_driver){NULL, pin, unpin}, adapter.settings.cache);
    rcache_keep_apart(adapter.cache);
    rcache_serve(adapter.cache, *btl = &adapter.btl);
    return TERN_OK;
}

__attribute__((visibility("default"))) const struct btl_component tern_btl_component = {
    BTL_INTERFACE_VERSION, BTL_PROCESS, "pinning", &param_table, open_adapter};
