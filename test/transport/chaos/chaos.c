/* A transport module that does to the engine all that the interface allows. It wraps `sm`, and at
 * random refuses space, registrations and deliveries, holds back and reorders bulk data, and makes
 * gets and puts wait, finish late and out of order, or fail. It checks the engine's side of the
 * contract as strictly as real hardware would, and aborts on a breach. */
#include "btl/components.h"
#include "opal/util/list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_HELD = 6, MAX_SEGMENTS = 5, MAX_ACCESS = 200000 };

struct settings {
    size_t seed, percent, failures;
    bool shares_words, reports;
};

struct chaos {
    struct btl btl;
    struct btl_host host; /* what `inner` sees */
    struct btl *inner;
    btl_address_of *address_of;
    struct settings settings;
    struct link held; /* packets and accesses */
    size_t held_count, regions, timed;
    size_t got, put, copied;
    struct endpoint *endpoints;
};

struct endpoint {
    struct btl_endpoint endpoint;
    struct btl_endpoint *inner;
    struct held *reserved;
    size_t reserved_bytes;
    struct endpoint *next;
};

struct held {
    struct link link;
    struct endpoint *to;
    bool is_get;
    struct btl_access access; /* with no completion for a packet */
    struct iovec local[MAX_SEGMENTS];
    struct btl_segment remote[MAX_SEGMENTS];
    size_t bytes;
    uint64_t packet[];
};

#define AT(member) offsetof(struct settings, member)
static const struct param params[] = {
    {"btl_chaos_seed", PARAM_SIZE, AT(seed), "1", .max = SIZE_MAX, .help = "Seeds the dice."},
    {"btl_chaos_percent", PARAM_SIZE, AT(percent), "25", .max = 90,
     .help = "How often something is refused or delayed."},
    {"btl_chaos_failures", PARAM_SIZE, AT(failures), "5", .max = 100,
     .help = "The percentage of registrations, gets and puts that fail."},
    {"btl_chaos_shares_words", PARAM_BOOL, AT(shares_words), "true",
     .help = "False makes it like a network, with no shared memory."},
    {"btl_chaos_reports", PARAM_BOOL, AT(reports), "false",
     .help = "Prints how many bytes went each way, at the end."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "chaos: the engine broke a rule: %s\n", rule);
    abort();
}

static size_t roll(struct chaos *chaos, size_t sides)
{
    chaos->settings.seed = chaos->settings.seed * 6364136223846793005U + 1442695040888963407U;
    return (chaos->settings.seed >> 33) % sides;
}

static bool hinders(struct chaos *chaos)
{
    return roll(chaos, 100) < chaos->settings.percent;
}

static bool fails(struct chaos *chaos)
{
    return roll(chaos, 100) < chaos->settings.failures;
}

static void hold(struct chaos *chaos, struct held *held)
{
    list_append(&chaos->held, &held->link);
    chaos->held_count++;
}

/* ---- Packets ---- */

static void *reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    struct endpoint *to = (struct endpoint *)endpoint;
    struct chaos *chaos = (struct chaos *)endpoint->btl;
    require(bytes <= chaos->btl.max_packet, "a packet is at most max_packet long");
    free(to->reserved);
    to->reserved = NULL;
    to->reserved_bytes = bytes;
    if (hinders(chaos))
        return NULL;
    if (order == BTL_ORDERED)
        return to->inner->reserve(to->inner, bytes, order);
    if (chaos->held_count < MOST_HELD)
        to->reserved = calloc(1, sizeof *to->reserved + bytes);
    return to->reserved ? to->reserved->packet : NULL;
}

static void commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct endpoint *to = (struct endpoint *)endpoint;
    struct chaos *chaos = (struct chaos *)endpoint->btl;
    require(bytes <= to->reserved_bytes, "a commit is no longer than its reservation");
    to->reserved_bytes = 0;
    chaos->copied += bytes;
    if (!to->reserved) {
        to->inner->commit(to->inner, bytes);
        return;
    }
    to->reserved->to = to;
    to->reserved->bytes = bytes;
    hold(chaos, to->reserved);
    to->reserved = NULL;
}

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    struct chaos *chaos = CONTAINER_OF(host, struct chaos, host);
    return hinders(chaos) ? BTL_REFUSED
                          : chaos->btl.host->deliver(chaos->btl.host, process, packet, bytes);
}

static void lost(struct btl_host *host, uint32_t process, const char *reason)
{
    struct btl_host *engine = CONTAINER_OF(host, struct chaos, host)->btl.host;
    engine->lost(engine, process, reason);
}

static void watch(struct btl_endpoint *endpoint)
{
    struct btl_endpoint *inner = ((struct endpoint *)endpoint)->inner;
    inner->btl->ops->watch(inner);
}

/* ---- Remote memory. A key is the registered range, its use, and 2 bytes of padding ---- */

static struct btl_region *register_memory(struct btl *btl, void *address, size_t bytes,
                                          enum btl_use use)
{
    struct chaos *chaos = (struct chaos *)btl;
    struct btl_segment range = {(uintptr_t)address, bytes};
    struct btl_region *region = fails(chaos) ? NULL : calloc(1, sizeof *region);
    if (region) {
        region->key_bytes = sizeof range + 3;
        memcpy(region->key, &range, sizeof range);
        region->key[sizeof range] = (unsigned char)use;
        chaos->regions++;
    }
    return region;
}

static void deregister_memory(struct btl *btl, struct btl_region *region)
{
    ((struct chaos *)btl)->regions--;
    free(region);
}

static void require_inside(const void *key, uint64_t address, uint64_t bytes)
{
    struct btl_segment range;
    memcpy(&range, key, sizeof range);
    require(address >= range.address && address + bytes <= range.address + range.bytes,
            "an access stays inside its registration");
}

static enum tern_status start_access(struct btl_endpoint *endpoint, const struct btl_access *access,
                                     bool is_get)
{
    struct chaos *chaos = (struct chaos *)endpoint->btl;
    require(access->local_count <= MAX_SEGMENTS && access->remote_count <= MAX_SEGMENTS,
            "a list has at most max_segments");
    require(access->key_bytes == sizeof(struct btl_segment) + 3, "a key comes back whole");
    const unsigned char *keys[] = {access->key, access->local_region->key};
    require(keys[is_get][sizeof(struct btl_segment)] == BTL_TARGET &&
                keys[!is_get][sizeof(struct btl_segment)] == BTL_SOURCE,
            "memory is used as it was registered");
    size_t local = 0, remote = 0;
    for (size_t i = 0; i < access->local_count; local += access->local[i++].iov_len)
        require_inside(access->local_region->key, (uintptr_t)access->local[i].iov_base,
                       access->local[i].iov_len);
    for (size_t i = 0; i < access->remote_count; remote += access->remote[i++].bytes)
        require_inside(access->key, access->remote[i].address, access->remote[i].bytes);
    require(local == remote && local > 0 && local <= MAX_ACCESS, "both lists cover the same bytes");

    if (fails(chaos))
        return TERN_UNAVAILABLE;
    struct held *held =
        hinders(chaos) || chaos->held_count >= MOST_HELD ? NULL : calloc(1, sizeof *held);
    if (!held)
        return TERN_RETRY;
    *held = (struct held){
        .to = (struct endpoint *)endpoint, .is_get = is_get, .access = *access, .bytes = local};
    held->access.local =
        memcpy(held->local, access->local, access->local_count * sizeof *held->local);
    held->access.remote =
        memcpy(held->remote, access->remote, access->remote_count * sizeof *held->remote);
    hold(chaos, held);
    return TERN_PENDING;
}

static enum tern_status get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_access(endpoint, access, true);
}

static enum tern_status put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start_access(endpoint, access, false);
}

static enum btl_method choose_method(struct btl_endpoint *endpoint, size_t bytes)
{
    (void)bytes;
    struct chaos *chaos = (struct chaos *)endpoint->btl;
    chaos->timed++;
    return chaos->settings.shares_words && roll(chaos, 2) ? BTL_BY_COPY : BTL_BY_RDMA;
}

static void record_method(struct btl_endpoint *endpoint, enum btl_method method, size_t bytes,
                          uint64_t began)
{
    (void)method, (void)bytes, (void)began;
    require(((struct chaos *)endpoint->btl)->timed-- > 0, "only a chosen method is recorded");
}

static enum btl_method advise_method(struct btl_endpoint *endpoint, size_t bytes)
{
    (void)bytes;
    struct chaos *chaos = (struct chaos *)endpoint->btl;
    return chaos->settings.shares_words && hinders(chaos) ? roll(chaos, 2) : BTL_ANY_METHOD;
}

/* ---- Progress ---- */

static void finish_access(struct chaos *chaos, const struct held *held)
{
    const struct btl_ops *ops = chaos->inner->ops;
    struct btl_endpoint *inner = held->to->inner;
    enum tern_status status =
        fails(chaos) ? TERN_FAILED : (held->is_get ? ops->get : ops->put)(inner, &held->access);
    if (status == TERN_OK)
        *(held->is_get ? &chaos->got : &chaos->put) += held->bytes;
    held->to->endpoint.can_get = inner->can_get;
    held->to->endpoint.can_put = inner->can_put;
    held->access.completion->done(held->access.completion, status);
}

static bool release_one(struct chaos *chaos)
{
    struct link *link = chaos->held.next;
    for (size_t skipped = roll(chaos, chaos->held_count); skipped > 0; skipped--)
        link = link->next;
    struct held *held = CONTAINER_OF(link, struct held, link);
    struct btl_endpoint *inner = held->to->inner;
    if (!held->access.completion) {
        void *space = inner->reserve(inner, held->bytes, BTL_UNORDERED);
        if (!space)
            return false;
        memcpy(space, held->packet, held->bytes);
        inner->commit(inner, held->bytes);
    }
    list_remove(link);
    chaos->held_count--;
    if (held->access.completion)
        finish_access(chaos, held);
    free(held);
    return true;
}

static bool poll_all(struct btl *btl)
{
    struct chaos *chaos = (struct chaos *)btl;
    bool moved = chaos->inner->ops->poll(chaos->inner);
    return (chaos->held_count && !hinders(chaos) && release_one(chaos)) || moved;
}

static void summon(struct btl_endpoint *endpoint)
{
    struct btl_endpoint *inner = ((struct endpoint *)endpoint)->inner;
    inner->btl->ops->summon(inner);
}

static void end_summons(struct btl_endpoint *endpoint)
{
    struct btl_endpoint *inner = ((struct endpoint *)endpoint)->inner;
    inner->btl->ops->end_summons(inner);
}

/* ---- Life ---- */

static enum tern_status connect_to(struct btl *btl, uint32_t process, const void *address,
                                   size_t bytes, struct btl_endpoint **endpoint)
{
    struct chaos *chaos = (struct chaos *)btl;
    struct btl_endpoint *inner;
    enum tern_status status =
        chaos->inner->ops->connect(chaos->inner, process, address, bytes, &inner);
    struct endpoint *made = status == TERN_OK ? malloc(sizeof *made) : NULL;
    if (!made)
        return status == TERN_OK ? TERN_NO_MEMORY : status;
    *made = (struct endpoint){.endpoint = *inner, .inner = inner, .next = chaos->endpoints};
    made->endpoint.reserve = reserve;
    made->endpoint.commit = commit;
    made->endpoint.btl = btl;
    if (!chaos->settings.shares_words)
        made->endpoint.incoming = made->endpoint.outgoing = (struct btl_words){0};
    chaos->endpoints = made;
    *endpoint = &made->endpoint;
    return TERN_OK;
}

static size_t inner_address_of(struct btl *inner, uint32_t process, void *address)
{
    struct chaos *chaos = CONTAINER_OF(inner->host, struct chaos, host);
    return chaos->address_of(&chaos->btl, process, address);
}

static enum tern_status start(struct btl *btl, btl_address_of *address_of)
{
    struct chaos *chaos = (struct chaos *)btl;
    chaos->address_of = address_of;
    enum tern_status status = chaos->inner->ops->start(chaos->inner, inner_address_of);
    btl->max_packet = chaos->inner->max_packet;
    btl->summonses = chaos->inner->summonses;
    return status;
}

static void close_all(struct btl *btl)
{
    struct chaos *chaos = (struct chaos *)btl;
    require(chaos->regions == 0, "all memory is deregistered by the end");
    if (chaos->settings.reports)
        printf("got %zu put %zu copied %zu\n", chaos->got, chaos->put, chaos->copied);
    for (struct endpoint *endpoint = chaos->endpoints, *next; endpoint; endpoint = next) {
        next = endpoint->next;
        free(endpoint->reserved);
        free(endpoint);
    }
    chaos->inner->ops->close(chaos->inner);
    free(chaos);
}

static const struct btl_ops ops = {.start = start,
                                   .connect = connect_to,
                                   .poll = poll_all,
                                   .close = close_all,
                                   .watch = watch,
                                   .register_memory = register_memory,
                                   .deregister_memory = deregister_memory,
                                   .get = get,
                                   .put = put,
                                   .choose_method = choose_method,
                                   .record_method = record_method,
                                   .advise_method = advise_method,
                                   .summon = summon,
                                   .end_summons = end_summons};

static enum tern_status open_chaos(struct btl_host *host, struct btl **btl)
{
    struct chaos *chaos = calloc(1, sizeof *chaos);
    if (!chaos)
        return TERN_NO_MEMORY;
    chaos->host = *host;
    chaos->host.deliver = deliver;
    chaos->host.lost = lost;
    enum tern_status status = param_read(&param_table, &chaos->settings);
    if (status == TERN_OK)
        status = btl_sm_component.open(&chaos->host, &chaos->inner);
    if (status != TERN_OK) {
        free(chaos);
        return status;
    }
    chaos->settings.seed += host->exchange->rank;
    chaos->btl = *chaos->inner;
    chaos->btl.ops = &ops;
    chaos->btl.host = host;
    chaos->btl.capabilities = 0;
    chaos->btl.max_segments = MAX_SEGMENTS;
    chaos->btl.max_access = MAX_ACCESS;
    list_init(&chaos->held);
    *btl = &chaos->btl;
    return TERN_OK;
}

EXPORTED const struct btl_component tern_btl_component = {BTL_INTERFACE_VERSION, BTL_HOST, "chaos",
                                                          &param_table, open_chaos};
