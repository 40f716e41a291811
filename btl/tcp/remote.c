/* Gets and puts, as requests that the peer's poll serves. They spare large messages the copies into
 * and out of packets. */
#include "btl/tcp/tcp.h"

#include "btl/base/segment.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ACCESSES = 256 }; /* on a rail: bounds the answers that the peer has to queue */

/* SplitMix64 from a random start. Only a rank of the job can try a key, and only once. */
static uint64_t next_secret(struct tcp *tcp)
{
    uint64_t bits = tcp->next_secret += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

struct btl_region *tcp_register(struct btl *btl, void *address, size_t bytes, enum btl_use use)
{
    struct tcp *tcp = tcp_of(btl);
    struct tcp_region *region = malloc(sizeof *region);
    uint64_t id = region ? ids_add(&tcp->regions, region) : 0;
    if (!id) {
        free(region);
        return NULL;
    }
    *region = (struct tcp_region){.region.key_bytes = sizeof region->key,
                                  .key = {id, next_secret(tcp)},
                                  .range = {(uintptr_t)address, bytes},
                                  .use = use};
    memcpy(region->region.key, &region->key, sizeof region->key);
    tcp->region_count++;
    return &region->region;
}

static bool uses(const struct tcp_rail *rail, const struct tcp_region *region)
{
    bool found = rail->target == region;
    LIST_EACH (const struct tcp_chunk, chunk, &rail->chunks, link)
        found |= chunk->lender == region;
    return found;
}

/* The memory is about to be the program's again, and a frame cannot be cut short. */
static COLD void fail_users(struct tcp *tcp, const struct tcp_region *region)
{
    LIST_EACH (struct tcp_peer, peer, &tcp->peers.all, base.in_all)
        for (const struct tcp_rail *rail = &peer->first; rail; rail = tcp_next_rail(rail))
            if (uses(rail, region))
                btl_peer_fail(&peer->base, "it ended a transfer that was still under way");
}

void tcp_deregister(struct btl *btl, struct btl_region *registered)
{
    struct tcp *tcp = tcp_of(btl);
    struct tcp_region *region = (struct tcp_region *)registered;
    if (region->readers || region->writers)
        fail_users(tcp, region);
    ids_release(&tcp->regions, region->key.id);
    tcp->region_count--;
    explicit_bzero(&region->key.secret, sizeof region->key.secret);
    free(region);
}

struct tcp_region *tcp_find_region(const struct tcp *tcp, const struct tcp_request *request)
{
    struct tcp_region *region = ids_find(&tcp->regions, request->key.id);
    if (!region || region->key.secret != request->key.secret ||
        region->use != (request->frame.kind == TCP_GET ? BTL_SOURCE : BTL_TARGET))
        return NULL;
    struct btl_segment wanted = {request->address, request->frame.bytes};
    return wanted.bytes > 0 && segment_covers(region->range, wanted) ? region : NULL;
}

/* Both lists have one segment, as max_segments says. */
static enum tern_status begin(struct tcp_rail *rail, const struct btl_access *wanted,
                              enum tcp_kind kind)
{
    struct tcp_request request = {
        .frame = {.bytes = (uint32_t)wanted->local->iov_len, .kind = kind},
        .address = wanted->remote->address};
    if (rail->state != TCP_OPEN || wanted->key_bytes != sizeof request.key)
        return TERN_UNAVAILABLE;
    struct tcp_access *access = rail->access_count < MOST_ACCESSES ? malloc(sizeof *access) : NULL;
    memcpy(&request.key, wanted->key, sizeof request.key);
    struct tcp_region *lender = kind == TCP_PUT ? (struct tcp_region *)wanted->local_region : NULL;
    if (!access || !tcp_send(rail, &request.frame, sizeof request, lender, *wanted->local)) {
        free(access);
        return TERN_RETRY;
    }
    *access = (struct tcp_access){.answer = kind == TCP_GET ? TCP_GOT : TCP_PUT_ACK,
                                  .local = *wanted->local,
                                  .seal = request.key.secret,
                                  .completion = wanted->completion};
    list_append(&rail->accesses, &access->link);
    rail->access_count++;
    return TERN_PENDING;
}

enum tern_status tcp_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return begin(tcp_rail_of(endpoint), access, TCP_GET);
}

enum tern_status tcp_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return begin(tcp_rail_of(endpoint), access, TCP_PUT);
}

void tcp_complete_access(struct tcp_rail *rail, enum tern_status status)
{
    struct tcp_access *access = CONTAINER_OF(rail->accesses.next, struct tcp_access, link);
    struct btl_completion *completion = access->completion;
    list_remove(&access->link);
    rail->access_count--;
    free(access);
    completion->done(completion, status);
}
