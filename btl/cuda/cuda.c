/* Gets and puts between the GPU memory of processes on one host, by CUDA IPC. It carries no
 * packets. Any device memory can be the local end, but the remote end must be a plain allocation
 * or this process's own; the others have an empty key. */
#include "btl/base/segment.h"
#include "btl/components.h"
#include "btl/cuda/imports.h"
#include "opal/sys/clock.h"

#include <stdlib.h>
#include <string.h>

enum { POLL_INTERVAL = 20 * MICROSECOND };

struct cuda {
    struct btl btl;
    struct imports imports;
    struct link peers, copies;
    uint64_t withdrawn; /* how many of our keys have been deregistered */
};

struct cuda_peer {
    struct btl_endpoint endpoint;
    struct link link;
    uint32_t process;
    uint64_t withdrawn; /* the highest count in any of its keys */
};

struct copy {
    struct link link;
    struct import *import;
    struct accelerator_event *event;
    struct btl_completion *completion;
};

_Static_assert(sizeof(struct cuda_key) <= BTL_KEY_MAX, "a key holds a handle");

static const struct param params[] = {
    {"btl_cuda_ipc_cache_size", PARAM_SIZE, offsetof(struct cuda, imports.most), "64",
     .max = 1 << 16, .help = "How many of other ranks' GPU allocations stay mapped for reuse."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static enum tern_status cuda_connect(struct btl *btl, uint32_t process, const void *address,
                                     size_t bytes, struct btl_endpoint **endpoint)
{
    (void)address, (void)bytes;
    if (!exchange_find_local(btl->host->exchange, process, &(uint32_t){0}))
        return TERN_UNREACHABLE;
    struct cuda_peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return TERN_NO_MEMORY;
    peer->endpoint = (struct btl_endpoint){.btl = btl, .can_get = true, .can_put = true};
    peer->process = process;
    list_append(&((struct cuda *)btl)->peers, &peer->link);
    *endpoint = &peer->endpoint;
    return TERN_OK;
}

/* ---- Registration ---- */

static enum tern_status enter_context_of(const void *address, struct accelerator_context **context)
{
    struct accelerator_memory memory;
    enum tern_status status = accelerator_inspect(address, &memory);
    if (status == TERN_OK && !memory.on_device)
        return status_fail(TERN_DEVICE, "the buffer at %p is no longer on a GPU", address);
    if (status == TERN_OK)
        status = accelerator_context_of(&memory, context);
    return status == TERN_OK ? accelerator_enter(*context) : status;
}

static struct btl_region *cuda_register(struct btl *btl, const struct btl_device_memory *memory)
{
    struct btl_region *region = calloc(1, sizeof *region);
    struct accelerator_context *context;
    if (!region || !memory->plain || enter_context_of(memory->address, &context) != TERN_OK)
        return region;
    struct cuda_key key = {.id = memory->id,
                           .range = {(uintptr_t)memory->address, memory->bytes},
                           .withdrawn = ((struct cuda *)btl)->withdrawn};
    if (accelerator_export(memory->address, &key.handle) == TERN_OK)
        memcpy(region->key, &key, region->key_bytes = sizeof key);
    else
        btl->host->note(btl->host, "cuda cannot share an allocation: %s", status_text());
    accelerator_leave();
    return region;
}

static void cuda_deregister(struct btl *btl, struct btl_region *region)
{
    ((struct cuda *)btl)->withdrawn += region->key_bytes != 0;
    free(region);
}

/* ---- Gets and puts ---- */

/* Maps the peer's segment, and returns its address in this process; or null. */
static char *map_segment(struct cuda_peer *peer, struct accelerator_context *context,
                         const struct btl_access *access, struct import **import)
{
    struct cuda *cuda = (struct cuda *)peer->endpoint.btl;
    const struct btl_host *host = cuda->btl.host;
    struct cuda_key key;
    if (access->key_bytes != sizeof key)
        return NULL;
    memcpy(&key, access->key, sizeof key);
    if (!segment_covers(key.range, *access->remote))
        return NULL;
    if (peer->process == host->exchange->rank)
        return (char *)(uintptr_t)access->remote->address;

    if (key.withdrawn > peer->withdrawn) {
        peer->withdrawn = key.withdrawn;
        imports_drop(&cuda->imports, peer->process, context);
    }
    if ((*import = imports_acquire(&cuda->imports, context, peer->process, &key)))
        return (*import)->base + (access->remote->address - key.range.address);
    host->note(host, "cuda no longer reaches rank %u: %s", (unsigned)peer->process, status_text());
    peer->endpoint.can_get = peer->endpoint.can_put = false;
    return NULL;
}

static void end_copy(struct cuda *cuda, struct copy *copy)
{
    if (copy->import)
        imports_release(&cuda->imports, copy->import);
    free(copy);
}

static enum tern_status start_copy(struct btl_endpoint *endpoint, const struct btl_access *access,
                                   enum accelerator_stream stream)
{
    struct cuda *cuda = (struct cuda *)endpoint->btl;
    char *local = access->local->iov_base;
    struct accelerator_context *context;
    if (enter_context_of(local, &context) != TERN_OK)
        return TERN_DEVICE;
    accelerator_leave();
    struct copy *copy = calloc(1, sizeof *copy);
    char *remote =
        copy ? map_segment((struct cuda_peer *)endpoint, context, access, &copy->import) : NULL;
    enum tern_status status = remote ? accelerator_enter(context) : TERN_UNAVAILABLE;
    if (status == TERN_OK) {
        bool gets = stream == STREAM_IN;
        status = accelerator_copy(context, stream, gets ? local : remote, gets ? remote : local,
                                  access->local->iov_len);
        status = accelerator_end_work(context, stream, status, &copy->event);
        accelerator_leave();
    }
    if (status == TERN_OK) {
        copy->completion = access->completion;
        list_append(&cuda->copies, &copy->link);
        return TERN_PENDING;
    }
    if (copy)
        end_copy(cuda, copy);
    return status;
}

static enum tern_status cuda_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_copy(endpoint, access, STREAM_IN);
}

static enum tern_status cuda_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_copy(endpoint, access, STREAM_OUT);
}

/* An allocation is unmapped before its owner hears that it may free it. */
static bool cuda_poll(struct btl *btl)
{
    struct cuda *cuda = (struct cuda *)btl;
    bool moved = false;
    size_t pending = 0;
    LIST_EACH (struct copy, copy, &cuda->copies, link) {
        struct btl_completion *completion = copy->completion;
        enum tern_status status = accelerator_test(&copy->event);
        if (status == TERN_PENDING && ++pending == STREAM_COUNT)
            break;
        if (status == TERN_PENDING)
            continue;
        list_remove(&copy->link);
        end_copy(cuda, copy);
        completion->done(completion, status);
        moved = true;
    }
    return moved;
}

static struct btl_sleep cuda_arm(struct btl *btl)
{
    return (struct btl_sleep){-1, list_is_empty(&((struct cuda *)btl)->copies) ? UINT64_MAX
                                                                               : POLL_INTERVAL};
}

static void cuda_unmap_peers(struct btl *btl)
{
    struct imports *imports = &((struct cuda *)btl)->imports;
    imports->most = 0;
    imports_drop(imports, IMPORTS_OF_ALL, NULL);
}

static void cuda_close(struct btl *btl)
{
    struct cuda *cuda = (struct cuda *)btl;
    LIST_EACH (struct copy, copy, &cuda->copies, link) {
        accelerator_await(copy->event);
        end_copy(cuda, copy);
    }
    imports_drop(&cuda->imports, IMPORTS_OF_ALL, NULL);
    LIST_EACH (struct cuda_peer, peer, &cuda->peers, link)
        free(peer);
    free(cuda);
}

static const struct btl_ops ops = {.connect = cuda_connect,
                                   .poll = cuda_poll,
                                   .arm = cuda_arm,
                                   .close = cuda_close,
                                   .get = cuda_get,
                                   .put = cuda_put,
                                   .register_device_memory = cuda_register,
                                   .deregister_device_memory = cuda_deregister,
                                   .unmap_peers = cuda_unmap_peers};

static enum tern_status cuda_open(struct btl_host *host, struct btl **btl)
{
    struct cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    cuda->btl = (struct btl){.ops = &ops,
                             .host = host,
                             .cost = {.latency = 8, .overhead = 3, .bandwidth = 200000},
                             .max_segments = 1,
                             .max_access = SIZE_MAX};
    list_init(&cuda->imports.list);
    list_init(&cuda->peers);
    list_init(&cuda->copies);
    enum tern_status status = param_read(&param_table, cuda);
    if (status == TERN_OK)
        *btl = &cuda->btl;
    else
        free(cuda);
    return status;
}

const struct btl_component btl_cuda_component = {BTL_INTERFACE_VERSION, BTL_DEVICE, "cuda",
                                                 &param_table, cuda_open};
