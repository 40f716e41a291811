/* This process's allocations, as other processes may map them. An export holds no handle of the
 * driver's, so it never keeps its memory from being freed. */
#include "btl/cuda/state.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct export
{
    struct btl_region region;
    struct accelerator_allocation allocation;
    bool is_listed;
    size_t lent_bytes;
    size_t keeper_count;
    struct cuda_peer **keepers;
};

_Static_assert(sizeof(struct cuda_key) <= BTL_KEY_MAX, "a key holds a handle");

static int compare_ids(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one, second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

static struct export *find_export(const struct cuda *cuda, uint64_t id)
{
    uint64_t *const *found = (uint64_t *const *)tfind(&id, &cuda->exports, compare_ids);
    return found ? CONTAINER_OF(*found, struct export, allocation.id) : NULL;
}

bool exports_can_share(const struct btl_endpoint *endpoint,
                       const struct accelerator_allocation *allocation)
{
    return allocation->origin == ORIGIN_PLAIN ||
           (allocation->handle_types && !((const struct cuda_peer *)endpoint)->declines_shares);
}

/* ---- Registration ---- */

/* The driver gives a handle for a pool's allocation only once the pool has been shared. */
static enum tern_status share_pool(struct cuda *cuda,
                                   const struct accelerator_allocation *allocation)
{
    if (cuda->shared_pool == allocation->pool_id)
        return TERN_OK;
    struct accelerator_share share;
    enum tern_status status = accelerator_share(allocation, 0, &share);
    if (status == TERN_OK)
        cuda->shared_pool = allocation->pool_id;
    if (share.descriptor >= 0)
        close(share.descriptor);
    return status;
}

static enum tern_status make_key(struct cuda *cuda, struct export *export)
{
    const struct accelerator_allocation *allocation = &export->allocation;
    struct cuda_key key = {.id = allocation->id,
                           .pool_id = allocation->pool_id,
                           .range = {(uintptr_t)allocation->base, allocation->bytes},
                           .origin = allocation->origin};
    enum tern_status status = allocation->pool ? share_pool(cuda, allocation) : TERN_OK;
    if (status == TERN_OK && allocation->origin != ORIGIN_MAPPED)
        status = accelerator_export(allocation, &key.handle);
    if (status != TERN_OK)
        return status;

    /* A mapping outlives its memory for a while. So peers keep at once only as much as the program
     * could free and allocate again meanwhile. */
    if (!allocation->pool) {
        key.is_scarce = cuda->lent_bytes + allocation->bytes > accelerator_free_bytes(allocation);
        export->lent_bytes = key.is_scarce ? 0 : allocation->bytes;
        cuda->lent_bytes += export->lent_bytes;
    }
    memcpy(export->region.key, &key, export->region.key_bytes = sizeof key);
    return TERN_OK;
}

static bool find_allocation(const struct btl_device_memory *memory,
                            struct accelerator_allocation *allocation)
{
    const struct iovec range = {memory->address, memory->bytes};
    return accelerator_find_allocation(range, allocation) &&
           (allocation->origin != ORIGIN_MAPPED || accelerator_join_mappings(allocation, range)) &&
           allocation->id == memory->id &&
           (allocation->origin == ORIGIN_PLAIN || allocation->handle_types);
}

/* What cannot be shared gets an empty key. */
struct btl_region *exports_register(struct btl *btl, const struct btl_device_memory *memory)
{
    struct cuda *cuda = (struct cuda *)btl;
    struct export *export = calloc(1, sizeof *export);
    if (!export)
        return NULL;
    export->is_listed = !find_export(cuda, memory->id) &&
                        find_allocation(memory, &export->allocation) &&
                        tsearch(&export->allocation.id, &cuda->exports, compare_ids);
    if (export->is_listed && make_key(cuda, export) != TERN_OK)
        btl->host->note(btl->host, "cuda cannot share an allocation: %s", status_text());
    return &export->region;
}

static void withdraw(const struct cuda_peer *peer, uint64_t id)
{
    if (!cuda_of(peer)->is_leaving) /* else the peer is leaving too, and drops them all */
        cuda_tell(peer, (struct cuda_notice){.kind = NOTICE_WITHDRAWS, .id = id});
}

void exports_deregister(struct btl *btl, struct btl_region *region)
{
    struct cuda *cuda = (struct cuda *)btl;
    struct export *export = (struct export *)region;
    for (size_t i = 0; i < export->keeper_count; i++)
        withdraw(export->keepers[i], export->allocation.id);
    if (export->is_listed)
        tdelete(&export->allocation.id, &cuda->exports, compare_ids);
    cuda->lent_bytes -= export->lent_bytes;
    free((void *)export->keepers);
    free(export);
}

/* ---- Notices ---- */

static bool add_keeper(struct export *export, struct cuda_peer *peer)
{
    for (size_t i = 0; i < export->keeper_count; i++)
        if (export->keepers[i] == peer)
            return true;
    struct cuda_peer **keepers = (struct cuda_peer **)reallocarray(
        (void *)export->keepers, export->keeper_count + 1, sizeof(struct cuda_peer *));
    if (keepers) {
        keepers[export->keeper_count++] = peer;
        export->keepers = keepers;
    }
    return keepers;
}

void exports_on_keeps(struct cuda_peer *peer, uint64_t id)
{
    struct export *export = find_export(cuda_of(peer), id);
    if (!export || !add_keeper(export, peer))
        withdraw(peer, id);
}

static enum tern_status send_descriptor(const struct cuda_notice *question, int descriptor)
{
    int own = -1;
    enum tern_status status = local_socket_open(&own, &(struct local_socket_name){0});
    if (status == TERN_OK &&
        !sm_socket_grant(own, question->question.socket,
                         (struct sm_grant){.secret = question->secret}, descriptor, false))
        status = status_fail(TERN_FAILED, "a descriptor cannot be sent: %s", strerror(errno));
    if (own >= 0)
        close(own);
    return status;
}

void exports_on_question(const struct cuda_peer *peer, const struct cuda_notice *question)
{
    const struct export *export = find_export(cuda_of(peer), question->id);
    struct accelerator_share share = {.descriptor = -1};
    enum tern_status status =
        export && export->allocation.handle_types &&
                question->question.offset < export->allocation.bytes
            ? accelerator_share(&export->allocation, question->question.offset, &share)
            : status_fail(TERN_FAILED, "it is no longer on offer");
    if (share.descriptor >= 0) {
        status = send_descriptor(question, share.descriptor);
        close(share.descriptor);
    }
    const struct btl_host *host = peer->endpoint.btl->host;
    if (status != TERN_OK)
        host->note(host, "cuda cannot share an allocation with rank %u: %s",
                   (unsigned)peer->process, status_text());
    cuda_tell(peer,
              (struct cuda_notice){NOTICE_ANSWERS, status, question->id, question->secret,
                                   .answer = {share.bytes, share.descriptor >= 0, share.fabric}});
}
