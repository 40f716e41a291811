/* The transport from a process to itself: a private ring, and get as a plain copy. */
#include "btl/components.h"
#include "btl/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { RING_BYTES = 256 << 10, FRAGMENT_BYTES = 16 << 10, PACKETS_PER_POLL = 256 };

struct self {
    struct btl btl;
    struct ring_endpoint ring; /* with no memory until the first connection */
    struct btl_region everything;
    struct ring reader;
    _Atomic uint64_t consumed;
};

static const struct param params[] = {
    {"btl_self_eager_limit", PARAM_SIZE, offsetof(struct self, btl.eager_limit), "64k",
     .max = 1 << 30,
     .help = "The longest message to the same process that is sent before its receive is posted."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static void *self_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    struct ring *ring = &CONTAINER_OF(endpoint, struct self, ring.endpoint)->ring.writer;
    return ring_has_room(ring, bytes) || ring_find_room(ring, bytes) ? ring_space(ring) : NULL;
}

static void self_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    ring_commit(&CONTAINER_OF(endpoint, struct self, ring.endpoint)->ring.writer, bytes);
}

static enum tern_status self_connect(struct btl *btl, uint32_t process, const void *address,
                                     size_t bytes, struct btl_endpoint **endpoint)
{
    (void)address, (void)bytes;
    struct self *self = (struct self *)btl;
    if (process != btl->host->exchange->rank)
        return TERN_UNREACHABLE;
    void *memory =
        mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return status_fail(TERN_NO_MEMORY, "out of memory for messages to this process");
    self->ring.writer = self->reader = ring_make(memory, RING_BYTES, &self->consumed);
    *endpoint = &self->ring.endpoint;
    return TERN_OK;
}

static NOINLINE bool drain(struct self *self)
{
    struct btl_host *host = self->btl.host;
    for (size_t taken = 0; taken < PACKETS_PER_POLL; taken++) {
        uint32_t bytes;
        const void *packet = ring_peek(&self->reader, &bytes);
        enum btl_verdict verdict =
            packet ? host->deliver(host, host->exchange->rank, packet, bytes) : BTL_REFUSED;
        if (verdict == BTL_REFUSED)
            return taken > 0;
        ring_consume(&self->reader, bytes);
        if (verdict == BTL_TAKEN_LAST)
            break;
    }
    return true;
}

static bool self_poll(struct btl *btl)
{
    struct self *self = (struct self *)btl;
    return ring_position(&self->reader) != ring_position(&self->ring.writer) && drain(self);
}

/* Only a call into the engine can fill the ring, and the engine wakes its own sleepers. */
static struct btl_sleep self_arm(struct btl *btl)
{
    (void)btl;
    return (struct btl_sleep){.descriptor = -1, .nanoseconds = UINT64_MAX};
}

static void self_close(struct btl *btl)
{
    struct self *self = (struct self *)btl;
    if (self->ring.writer.base)
        munmap(self->ring.writer.base, RING_BYTES);
    free(self);
}

static struct btl_region *self_register(struct btl *btl, void *address, size_t bytes,
                                        enum btl_use use)
{
    (void)address, (void)bytes, (void)use;
    return &((struct self *)btl)->everything;
}

static void self_deregister(struct btl *btl, struct btl_region *region)
{
    (void)btl, (void)region;
}

/* Both lists have one segment, as max_segments says. */
static enum tern_status self_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    (void)endpoint;
    memmove(access->local->iov_base, (const void *)(uintptr_t)access->remote->address,
            access->local->iov_len);
    return TERN_OK;
}

static const struct btl_ops ops = {.connect = self_connect,
                                   .poll = self_poll,
                                   .arm = self_arm,
                                   .close = self_close,
                                   .register_memory = self_register,
                                   .deregister_memory = self_deregister,
                                   .get = self_get};

static enum tern_status self_open(struct btl_host *host, struct btl **btl)
{
    struct self *self = calloc(1, sizeof *self);
    if (!self)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    self->btl = (struct btl){.ops = &ops,
                             .host = host,
                             .capabilities = BTL_IMMEDIATE | BTL_NO_ADDRESS | BTL_RING,
                             .cost = {.latency = 0.02, .overhead = 0.01, .bandwidth = 40000},
                             .max_packet = FRAGMENT_BYTES + CACHE_LINE,
                             .min_fragment = FRAGMENT_BYTES,
                             .max_segments = 1,
                             .max_access = SIZE_MAX};
    static const atomic_bool always = true;
    self->ring = (struct ring_endpoint){
        {.reserve = self_reserve, .commit = self_commit, .btl = &self->btl, .can_get = true},
        .is_polled = &always};
    enum tern_status status = param_read(&param_table, self);
    if (status == TERN_OK)
        *btl = &self->btl;
    else
        free(self);
    return status;
}

const struct btl_component btl_self_component = {BTL_INTERFACE_VERSION, BTL_PROCESS, "self",
                                                 &param_table, self_open};
