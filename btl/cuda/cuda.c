/* The cuda transport's endpoints, and its gets and puts. Each is one copy between a local buffer
 * and a mapping of the peer's. */
#include "btl/base/segment.h"
#include "btl/components.h"
#include "btl/cuda/state.h"
#include "opal/sys/clock.h"
#include "opal/util/output.h"

#include <stdlib.h>
#include <string.h>

enum { POLL_INTERVAL = 20 * MICROSECOND, PAUSE = 100 * MILLISECOND, MOST_FAILURES = 4 };

enum direction { GET, PUT };

struct copy {
    struct link link;
    struct import *import;
    struct accelerator_event *event;
    struct btl_completion *completion;
};

static const struct param params[] = {
    {"btl_cuda_ipc_cache_size", PARAM_SIZE, offsetof(struct cuda, most_imports), "4096",
     .max = 1 << 16, .help = "How many of other ranks' GPU allocations stay mapped for reuse."},
    {"btl_cuda_streams", PARAM_SIZE, offsetof(struct cuda, stream_count), "16", .min = 1,
     .max = ACCELERATOR_PEER_STREAMS,
     .help = "How many streams copy to and from other ranks' GPUs. Each peer has its own for each "
             "direction, until all are taken."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

/* ---- Endpoints ---- */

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

static bool cuda_on_notice(struct btl_endpoint *endpoint, const struct btl_device_notice *opaque)
{
    struct cuda_peer *peer = (struct cuda_peer *)endpoint;
    struct cuda_notice notice;
    memcpy(&notice, opaque, sizeof notice);
    switch (notice.kind) {
    case NOTICE_KEEPS:
        exports_on_keeps(peer, notice.id);
        return true;
    case NOTICE_WITHDRAWS:
        imports_on_withdrawal(peer, notice.id);
        return true;
    case NOTICE_ASKS:
        exports_on_question(peer, &notice);
        return true;
    case NOTICE_ANSWERS:
        imports_on_answer(peer, &notice);
        return true;
    case NOTICE_DECLINES:
        peer->declines_shares = true;
        return true;
    default:
        return false;
    }
}

/* ---- Failed imports ---- */

static void warn_once(const struct cuda_peer *peer, const char *memory, const char *path)
{
    struct cuda *cuda = cuda_of(peer);
    if (!cuda->has_warned)
        output_warning(cuda->device.btl.host->exchange->rank,
                       "cannot map %s of rank %u, so it is copied through %s, which is slower: %s",
                       memory, (unsigned)peer->process, path, status_text());
    cuda->has_warned = true;
}

/* The driver's errors do not all say whether they will last, so a few in a row count as lasting.
 * Memory may be short for any time. */
static void on_failure(struct cuda_peer *peer, bool of_share, enum tern_status status)
{
    const struct btl_host *host = peer->endpoint.btl->host;
    host->note(host, "cuda cannot map memory of rank %u: %s", (unsigned)peer->process,
               status_text());
    bool lasts = status == TERN_UNAVAILABLE ||
                 (status != TERN_NO_MEMORY && ++peer->failures[of_share] >= MOST_FAILURES);
    if (lasts && of_share) {
        warn_once(peer, "pool or cuMemMap memory", "buffers on the GPU");
        cuda_tell(peer, (struct cuda_notice){.kind = NOTICE_DECLINES});
        return;
    }
    if (lasts)
        warn_once(peer, "the GPU memory", "the host");
    peer->endpoint.can_get = peer->endpoint.can_put = false;
    peer->paused_until = lasts ? UINT64_MAX : clock_coarse_nanoseconds() + PAUSE;
}

static void cuda_end_pause(struct btl_endpoint *endpoint)
{
    if (!endpoint->can_get &&
        clock_coarse_nanoseconds() >= ((struct cuda_peer *)endpoint)->paused_until)
        endpoint->can_get = endpoint->can_put = true;
}

/* ---- Gets and puts ---- */

/* Maps the peer's segment, and gives its address in this process. */
static enum tern_status map_segment(struct cuda_peer *peer, struct accelerator_context *context,
                                    const struct btl_access *access, struct import **import,
                                    char **address)
{
    struct cuda_key key;
    if (access->key_bytes != sizeof key)
        return TERN_UNAVAILABLE;
    memcpy(&key, access->key, sizeof key);
    if (key.origin >= ORIGIN_OTHER || !segment_covers(key.range, *access->remote))
        return TERN_UNAVAILABLE;
    char *base = (char *)(uintptr_t)key.range.address;
    enum tern_status status = peer->process == peer->endpoint.btl->host->exchange->rank
                                  ? TERN_OK
                                  : imports_acquire(peer, context, &key, import, &base);
    if (status == TERN_OK) {
        peer->failures[key.origin != ORIGIN_PLAIN] = 0;
        *address = base + (access->remote->address - key.range.address);
    } else if (status != TERN_RETRY) {
        on_failure(peer, key.origin != ORIGIN_PLAIN, status);
        return TERN_UNAVAILABLE;
    }
    return status;
}

static void end_copy(struct cuda *cuda, struct copy *copy)
{
    if (copy->import)
        imports_release(cuda, copy->import);
    free(copy);
}

static size_t stream_for(struct cuda_peer *peer, enum direction direction)
{
    struct cuda *cuda = cuda_of(peer);
    if (!peer->streams[direction])
        peer->streams[direction] = cuda->streams_dealt++ % cuda->stream_count + 1;
    return peer->streams[direction] - 1;
}

static enum tern_status start_copy(struct btl_endpoint *endpoint, const struct btl_access *access,
                                   enum direction direction)
{
    struct cuda_peer *peer = (struct cuda_peer *)endpoint;
    struct cuda *cuda = cuda_of(peer);
    char *local = access->local->iov_base, *remote = NULL;
    struct accelerator_context *context;
    if (accelerator_context_at(local, &context) != TERN_OK)
        return TERN_DEVICE;
    struct copy *copy = calloc(1, sizeof *copy);
    if (!copy)
        return TERN_NO_MEMORY;
    size_t index = stream_for(peer, direction);
    enum tern_status status = map_segment(peer, context, access, &copy->import, &remote);
    if (status == TERN_OK && (status = accelerator_enter(context)) == TERN_OK) {
        enum accelerator_stream stream = accelerator_peer_stream(context, index);
        status = accelerator_copy(context, stream, direction == GET ? local : remote,
                                  direction == GET ? remote : local, access->local->iov_len);
        status = accelerator_end_work(context, stream, status, &copy->event);
        accelerator_leave();
    }
    if (status != TERN_OK) {
        end_copy(cuda, copy);
        return status;
    }
    copy->completion = access->completion;
    list_append(&cuda->copies[index], &copy->link);
    cuda->busy_streams |= UINT32_C(1) << index;
    return TERN_PENDING;
}

static enum tern_status cuda_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_copy(endpoint, access, GET);
}

static enum tern_status cuda_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_copy(endpoint, access, PUT);
}

/* A stream's copies end in order. An import is released before its owner hears that it may free
 * the memory. */
static bool poll_stream(struct cuda *cuda, size_t index)
{
    bool moved = false;
    LIST_EACH (struct copy, copy, &cuda->copies[index], link) {
        struct btl_completion *completion = copy->completion;
        enum tern_status status = accelerator_test(&copy->event);
        if (status == TERN_PENDING)
            break;
        list_remove(&copy->link);
        end_copy(cuda, copy);
        completion->done(completion, status);
        moved = true;
    }
    if (list_is_empty(&cuda->copies[index]))
        cuda->busy_streams &= ~(UINT32_C(1) << index);
    return moved;
}

static bool cuda_poll(struct btl *btl)
{
    struct cuda *cuda = (struct cuda *)btl;
    bool moved = false;
    for (uint32_t busy = cuda->busy_streams; busy; busy &= busy - 1)
        moved |= poll_stream(cuda, (size_t)__builtin_ctz(busy));
    return moved;
}

static struct btl_sleep cuda_arm(struct btl *btl)
{
    return (struct btl_sleep){-1, ((struct cuda *)btl)->busy_streams ? POLL_INTERVAL : UINT64_MAX};
}

/* ---- Letting go ---- */

static void cuda_tend(struct btl *btl)
{
    imports_expire((struct cuda *)btl);
}

static void cuda_unmap_peer(struct btl_endpoint *endpoint)
{
    imports_drop((struct cuda *)endpoint->btl, (struct cuda_peer *)endpoint);
}

static void cuda_unmap_peers(struct btl *btl)
{
    struct cuda *cuda = (struct cuda *)btl;
    cuda->is_leaving = true;
    cuda->most_imports = 0;
    imports_drop(cuda, NULL);
}

static void cuda_close(struct btl *btl)
{
    struct cuda *cuda = (struct cuda *)btl;
    for (size_t i = 0; i < LENGTH_OF(cuda->copies); i++)
        LIST_EACH (struct copy, copy, &cuda->copies[i], link) {
            accelerator_await(copy->event);
            end_copy(cuda, copy);
        }
    imports_drop(cuda, NULL);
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
                                   .register_device_memory = exports_register,
                                   .deregister_device_memory = exports_deregister,
                                   .unmap_peers = cuda_unmap_peers};

static const struct btl_device_ops device_ops = {cuda_on_notice, cuda_end_pause, exports_can_share,
                                                 cuda_unmap_peer, cuda_tend};

static enum tern_status cuda_open(struct btl_host *host, struct btl **btl)
{
    struct cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    cuda->device.btl = (struct btl){.ops = &ops,
                                    .host = host,
                                    .cost = {.latency = 8, .overhead = 3, .bandwidth = 200000},
                                    .max_segments = 1,
                                    .max_access = SIZE_MAX};
    cuda->device.ops = &device_ops;
    list_init(&cuda->peers);
    list_init(&cuda->imports);
    list_init(&cuda->asking);
    for (size_t i = 0; i < LENGTH_OF(cuda->copies); i++)
        list_init(&cuda->copies[i]);
    enum tern_status status = param_read(&param_table, cuda);
    if (status == TERN_OK)
        *btl = &cuda->device.btl;
    else
        free(cuda);
    return status;
}

const struct btl_component btl_cuda_component = {BTL_INTERFACE_VERSION, BTL_DEVICE, "cuda",
                                                 &param_table, cuda_open};
