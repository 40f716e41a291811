/* A transport from a process to itself that acts as a network adapter which takes device memory.
 * Its gets and puts are short, late and sometimes refused, and it aborts unless both ends lie in
 * live registered allocations. While ADAPTER_TAKES_NO_DEVICES is set, its endpoint has a transport
 * that takes none, as after a rail has failed. With ADAPTER_TAKES_HOST, it takes only host memory,
 * and keeps no registration. */
#include "test/transport/cuda/adapter.h"

#include "btl/btl.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PACKET_BYTES = 4096, QUEUE_LENGTH = 32, ACCESS_BYTES = 10000, RETRY_EVERY = 7 };

struct key {
    struct btl_device_memory memory;
    unsigned long long ids[2]; /* the buffer ids of its first and last bytes */
};

struct region {
    struct btl_region region;
    struct key key;
};

struct entry {
    size_t bytes;
    struct btl_completion *completion; /* null for a packet */
    CUdeviceptr to, from;
    _Alignas(8) char packet[PACKET_BYTES];
};

static struct {
    struct btl btl, lesser;
    struct btl_endpoint endpoint;
    struct entry queue[QUEUE_LENGTH];
    size_t head, tail, accesses;
    bool takes_host, is_losing;
} adapter;

__attribute__((visibility("default"))) struct adapter_probe adapter_probe;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "adapter: %s\n", what);
        abort();
    }
}

static struct entry *next_entry(void)
{
    return adapter.tail - adapter.head < QUEUE_LENGTH ? &adapter.queue[adapter.tail % QUEUE_LENGTH]
                                                      : NULL;
}

static void *reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)endpoint, (void)bytes, (void)order;
    return next_entry() ? next_entry()->packet : NULL;
}

static void commit(struct btl_endpoint *endpoint, size_t bytes)
{
    (void)endpoint;
    next_entry()->bytes = bytes;
    next_entry()->completion = NULL;
    adapter.tail++;
}

static enum tern_status connect_to(struct btl *btl, uint32_t process, const void *address,
                                   size_t bytes, struct btl_endpoint **endpoint)
{
    (void)address, (void)bytes;
    *endpoint = &adapter.endpoint;
    return process == btl->host->exchange->rank ? TERN_OK : TERN_UNREACHABLE;
}

static struct key key_of(const struct btl_device_memory *memory)
{
    struct key key = {.memory = *memory};
    for (size_t i = 0; i < 2; i++)
        cuPointerGetAttribute(&key.ids[i], CU_POINTER_ATTRIBUTE_BUFFER_ID,
                              (CUdeviceptr)memory->address + i * (memory->bytes - 1));
    return key;
}

/* It asks for a dma-buf of any memory, but can do without one of plain memory. */
static struct btl_region *register_device(struct btl *btl, const struct btl_device_memory *memory)
{
    uint64_t offset = UINT64_MAX;
    const int dmabuf = btl->host->export_dmabuf(memory, &offset);
    require(dmabuf < 0 || offset == (uintptr_t)memory->address % (size_t)getpagesize(),
            "a dma-buf does not start at its allocation's first page");
    require(dmabuf < 0 || close(dmabuf) == 0, "a dma-buf is not an open descriptor");
    struct region *region = memory->plain || dmabuf >= 0 ? calloc(1, sizeof *region) : NULL;
    if (!region)
        return NULL;
    region->key = key_of(memory);
    require(!memory->plain || memory->id == region->key.ids[0], "an id is not the buffer's");
    memcpy(region->region.key, &region->key, region->region.key_bytes = sizeof region->key);
    adapter_probe.regions++;
    return &region->region;
}

/* Host memory has no buffer id, so the key's says whether it may be written. */
static struct btl_region *register_host(struct btl *btl, void *address, size_t bytes,
                                        enum btl_use use)
{
    (void)btl;
    struct region *region = calloc(1, sizeof *region);
    require(region, "no memory");
    region->key.memory = (struct btl_device_memory){address, bytes, .id = use};
    memcpy(region->region.key, &region->key, region->region.key_bytes = sizeof region->key);
    adapter_probe.regions++;
    adapter_probe.registrations++;
    return &region->region;
}

static void deregister(struct btl *btl, struct btl_region *region)
{
    (void)btl;
    adapter_probe.regions--;
    free(region);
}

static void check_inside(const struct key *key, CUdeviceptr address, size_t bytes)
{
    const struct btl_device_memory *memory = &key->memory;
    const size_t offset = address - (CUdeviceptr)memory->address;
    require(offset < memory->bytes && bytes <= memory->bytes - offset, "a range leaves its region");
    if (adapter.takes_host)
        return;
    const struct key now = key_of(memory);
    require(memcmp(now.ids, key->ids, sizeof now.ids) == 0, "a region is stale");
}

static enum tern_status start(const struct btl_access *access, bool gets)
{
    const CUdeviceptr local = (CUdeviceptr)access->local->iov_base;
    const CUdeviceptr remote = access->remote->address;
    const size_t bytes = access->local->iov_len;
    struct key theirs;
    require(access->local_count == 1 && access->remote_count == 1 && bytes <= ACCESS_BYTES &&
                access->key_bytes == sizeof theirs && access->local_region,
            "an access passes the limits, or lacks a region");
    memcpy(&theirs, access->key, sizeof theirs);
    check_inside(&((const struct region *)access->local_region)->key, local, bytes);
    check_inside(&theirs, remote, bytes);
    require(!adapter.takes_host ||
                (gets ? ((const struct region *)access->local_region)->key : theirs).memory.id ==
                    BTL_TARGET,
            "a region that is only a source is written");
    struct entry *entry = next_entry();
    if (!entry || ++adapter.accesses % RETRY_EVERY == 0)
        return TERN_RETRY;
    entry->bytes = bytes;
    entry->completion = access->completion;
    entry->to = gets ? local : remote;
    entry->from = gets ? remote : local;
    adapter.tail++;
    adapter_probe.bytes_moved += bytes;
    adapter.is_losing |= adapter_probe.accesses_until_loss && !--adapter_probe.accesses_until_loss;
    return TERN_PENDING;
}

static enum tern_status get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    (void)endpoint;
    return start(access, true);
}

static enum tern_status put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    (void)endpoint;
    return start(access, false);
}

static void copy(const struct entry *entry)
{
    CUcontext context = NULL;
    CUstream stream = NULL;
    require(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxPushCurrent(context) &&
                !cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) &&
                !cuMemcpyAsync(entry->to, entry->from, entry->bytes, stream) &&
                !cuStreamSynchronize(stream) && !cuStreamDestroy(stream) &&
                !cuCtxPopCurrent(&context) && !cuDevicePrimaryCtxRelease(0),
            "a copy failed");
}

static void lose_peer(struct btl_host *host)
{
    adapter.is_losing = false;
    for (; adapter.head != adapter.tail; adapter.head++) {
        struct btl_completion *completion = adapter.queue[adapter.head % QUEUE_LENGTH].completion;
        if (completion)
            completion->done(completion, TERN_UNREACHABLE);
    }
    host->lost(host, host->exchange->rank, "the test has cut the link");
}

static bool poll_one(struct btl *btl)
{
    if (adapter.is_losing) {
        lose_peer(btl->host);
        return true;
    }
    adapter.lesser.component = btl->component;
    adapter.endpoint.btl = getenv("ADAPTER_TAKES_NO_DEVICES") ? &adapter.lesser : btl;
    if (adapter.head == adapter.tail)
        return false;
    const struct entry *entry = &adapter.queue[adapter.head % QUEUE_LENGTH];
    struct btl_host *host = btl->host;
    if (entry->completion) {
        if (adapter.takes_host)
            memcpy((void *)entry->to, (const void *)entry->from, entry->bytes);
        else
            copy(entry);
        entry->completion->done(entry->completion, TERN_OK);
    } else if (host->deliver(host, host->exchange->rank, entry->packet, entry->bytes) ==
               BTL_REFUSED) {
        return false;
    }
    adapter.head++;
    return true;
}

static void close_adapter(struct btl *btl)
{
    (void)btl;
    require(adapter_probe.regions == 0, "regions outlive the transport");
}

static enum tern_status open_adapter(struct btl_host *host, struct btl **btl)
{
    static const struct btl_ops ops = {.connect = connect_to,
                                       .poll = poll_one,
                                       .close = close_adapter,
                                       .get = get,
                                       .put = put,
                                       .register_device_memory = register_device,
                                       .deregister_device_memory = deregister};
    static struct btl_ops host_ops;
    host_ops = ops;
    host_ops.register_memory = register_host;
    host_ops.deregister_memory = deregister;
    host_ops.register_device_memory = NULL;
    host_ops.deregister_device_memory = NULL;
    adapter.takes_host = getenv("ADAPTER_TAKES_HOST");
    adapter.btl =
        (struct btl){.ops = adapter.takes_host ? &host_ops : &ops,
                     .pinning = adapter.takes_host ? BTL_PINS_EACH_TIME : BTL_PINS_NOTHING,
                     .host = host,
                     .cost = {.latency = 2, .overhead = 0.2, .bandwidth = 25000},
                     .eager_limit = PACKET_BYTES,
                     .max_packet = PACKET_BYTES,
                     .min_fragment = PACKET_BYTES / 2,
                     .max_segments = 1,
                     .max_access = ACCESS_BYTES};
    static const struct btl_ops lesser_ops = {.connect = connect_to, .poll = poll_one};
    adapter.lesser = adapter.btl;
    adapter.lesser.ops = &lesser_ops;
    adapter.endpoint = (struct btl_endpoint){.reserve = reserve,
                                             .commit = commit,
                                             .btl = &adapter.btl,
                                             .can_get = true,
                                             .can_put = true};
    *btl = &adapter.btl;
    return TERN_OK;
}

__attribute__((visibility("default"))) const struct btl_component tern_btl_component = {
    BTL_INTERFACE_VERSION, BTL_PROCESS, "adapter", NULL, open_adapter};
