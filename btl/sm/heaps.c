#include "btl/sm/sm.h"
#include "opal/heap/heap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_WINDOWS = 2048,
    WINDOW_UNIT = 4 << 20, /* a window has whole ones, so that it serves neighbouring buffers too */
    LEAST_BOUND = 1 << 20, /* a short range that could not be mapped would have no other way */
    SHARE_OF_ADDRESS_SPACE = 8, /* under `ulimit -v`, windows take at most one part in this many */
};

struct window {
    struct link in_heap, in_all;
    uint64_t offset;
    size_t bytes;
    char *base;
};

static size_t limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

void sm_heaps_open(struct sm_heaps *heaps, size_t most_bytes)
{
    *heaps = (struct sm_heaps){
        .socket = -1,
        .most_bytes = size_max(size_min(most_bytes, limit_of(RLIMIT_AS) / SHARE_OF_ADDRESS_SPACE),
                               LEAST_BOUND)};
    list_init(&heaps->windows);
}

/* ---- Passing the file ---- */

enum btl_sharing sm_share_heap(struct btl_endpoint *endpoint)
{
    struct sm_endpoint *peer = sm_endpoint_of(endpoint);
    struct sm *sm = sm_of(endpoint->btl);
    if (LIKELY(peer->was_offered_heap))
        return atomic_load(&peer->channel->has_heap)       ? BTL_SHARED
               : atomic_load(&peer->channel->refuses_heap) ? BTL_UNSHARED
                                                           : BTL_OFFERED;

    /* If the peer's socket is full, a later message tries again. */
    const struct sm_address *to = &peer->mailbox->address;
    int descriptor = sm->heaps.socket >= 0 && to->heap_socket.length ? heap_descriptor() : -1;
    struct sm_grant grant = {.secret = to->secret, .sender = sm->local_rank};
    if (descriptor < 0 || !sm_reserve_channel(sm, peer, SM_FIRST_PAGE) ||
        !sm_socket_grant(sm->heaps.socket, to->heap_socket, grant, descriptor, false))
        return BTL_UNSHARED;
    peer->was_offered_heap = true;
    atomic_store(&peer->mailbox->has_grants, true);
    sm_ring_doorbell(&peer->ring);
    return BTL_OFFERED;
}

/* The program keeps at least half of its descriptors. */
static bool keep(struct sm *sm, uint32_t owner, int descriptor)
{
    struct sm_heaps *heaps = &sm->heaps;
    struct stat file;
    if (descriptor < 0 || (size_t)descriptor >= limit_of(RLIMIT_NOFILE) / 2 ||
        fstat(descriptor, &file) != 0 ||
        (!heaps->heaps &&
         !(heaps->heaps = calloc(sm->segment.geometry.processes, sizeof *heaps->heaps))))
        return false;
    struct sm_heap *heap = &heaps->heaps[owner];
    sm_heaps_forget(sm, owner);
    *heap = (struct sm_heap){.descriptor = descriptor, .file_bytes = (uint64_t)file.st_size};
    list_init(&heap->windows);
    return true;
}

void sm_heaps_accept(struct sm *sm)
{
    struct sm_grant grant;
    int descriptor;
    while (sm_socket_receive(sm->heaps.socket, sm->mailbox->address.secret, &grant, &descriptor)) {
        uint32_t owner = grant.sender % sm->segment.geometry.processes;
        struct sm_channel *channel = sm_channel_from(&sm->segment, owner);
        bool is_kept = keep(sm, owner, descriptor);
        if (!is_kept && descriptor >= 0)
            close(descriptor);
        atomic_store(is_kept ? &channel->has_heap : &channel->refuses_heap, true);
    }
}

/* ---- Windows ---- */

static void unmap(struct sm_heaps *heaps, struct window *window)
{
    munmap(window->base, window->bytes);
    heaps->window_count--;
    heaps->mapped_bytes -= window->bytes;
    list_remove(&window->in_heap);
    list_remove(&window->in_all);
    free(window);
}

bool sm_heaps_unmap(struct sm_heaps *heaps)
{
    bool had_any = heaps->window_count > 0;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is unmapped has left the list
    LIST_EACH (struct window, window, &heaps->windows, in_all)
        unmap(heaps, window);
    return had_any;
}

void sm_heaps_forget(struct sm *sm, uint32_t local_rank)
{
    struct sm_heap *heap = sm->heaps.heaps ? &sm->heaps.heaps[local_rank] : NULL;
    if (!heap || !heap->file_bytes)
        return;
    LIST_EACH (struct window, window, &heap->windows, in_heap)
        unmap(&sm->heaps, window);
    close(heap->descriptor);
    heap->file_bytes = 0;
}

void sm_heaps_close(struct sm *sm)
{
    for (uint32_t local_rank = 0; local_rank < sm->segment.geometry.processes; local_rank++)
        sm_heaps_forget(sm, local_rank);
    free(sm->heaps.heaps);
    if (sm->heaps.socket >= 0)
        close(sm->heaps.socket);
}

static bool covers(uint64_t begin, size_t length, uint64_t offset, size_t bytes)
{
    return offset >= begin && offset - begin <= length && bytes <= length - (offset - begin);
}

/* With `unit` 1, it maps as little as it can. */
static struct window *add_window(struct sm *sm, struct sm_heap *heap, uint64_t offset, size_t bytes,
                                 size_t unit)
{
    struct sm_heaps *heaps = &sm->heaps;
    unit = size_round_up(unit, sm->segment.page);
    uint64_t begin = offset / unit * unit;
    size_t length = size_min(size_round_up(offset + bytes, unit), heap->file_bytes) - begin;
    LIST_EACH (struct window, old, &heap->windows, in_heap)
        if (covers(begin, length, old->offset, old->bytes))
            unmap(heaps, old);
    LIST_EACH (struct window, old, &heaps->windows, in_all) {
        if (heaps->window_count < MOST_WINDOWS && heaps->mapped_bytes + length <= heaps->most_bytes)
            break;
        unmap(heaps, old);
    }

    struct window *window = malloc(sizeof *window);
    void *base = window ? mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, heap->descriptor,
                               (off_t)begin)
                        : MAP_FAILED;
    if (base == MAP_FAILED) {
        free(window);
        return NULL;
    }
    /* Neither a child nor a core dump has any business with another process's memory. */
    madvise(base, length, MADV_DONTFORK);
    madvise(base, length, MADV_DONTDUMP);
    *window = (struct window){.offset = begin, .bytes = length, .base = base};
    list_append(&heap->windows, &window->in_heap);
    list_append(&heaps->windows, &window->in_all);
    heaps->window_count++;
    heaps->mapped_bytes += length;
    return window;
}

static NOINLINE void *map_anew(struct sm *sm, uint32_t owner, uint64_t offset, size_t bytes)
{
    if (!sm->heaps.heaps || !sm->heaps.heaps[owner].file_bytes)
        sm_heaps_accept(sm);
    struct sm_heap *heap = sm->heaps.heaps ? &sm->heaps.heaps[owner] : NULL;
    if (!heap || !bytes || bytes > sm->heaps.most_bytes ||
        !covers(0, heap->file_bytes, offset, bytes))
        return NULL;
    struct window *window =
        add_window(sm, heap, offset, bytes, size_min(WINDOW_UNIT, sm->heaps.most_bytes / 16));
    if (!window) {
        sm_heaps_unmap(&sm->heaps);
        window = add_window(sm, heap, offset, bytes, 1);
    }
    return window ? window->base + (offset - window->offset) : NULL;
}

void *sm_map(struct btl_endpoint *endpoint, uint64_t offset, size_t bytes)
{
    struct sm *sm = sm_of(endpoint->btl);
    uint32_t owner = sm_endpoint_of(endpoint)->local_rank;
    struct sm_heap *heap = sm->heaps.heaps ? &sm->heaps.heaps[owner] : NULL;
    if (UNLIKELY(!heap || !heap->file_bytes))
        return map_anew(sm, owner, offset, bytes);
    for (struct link *link = heap->windows.previous; link != &heap->windows;
         link = link->previous) {
        struct window *window = CONTAINER_OF(link, struct window, in_heap);
        if (!covers(window->offset, window->bytes, offset, bytes))
            continue;
        list_remove(&window->in_heap);
        list_remove(&window->in_all);
        list_append(&heap->windows, &window->in_heap);
        list_append(&sm->heaps.windows, &window->in_all);
        return window->base + (offset - window->offset);
    }
    return map_anew(sm, owner, offset, bytes);
}
