/* Publishing the open transports' addresses, and finding the one that reaches a peer best. */
#include "bml/devices.h"
#include "bml/selection.h"
#include "bml/witness.h"
#include "opal/sys/clock.h"
#include "opal/sys/launcher.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TYPICAL_MESSAGE = 1024, UNARMED_SLEEP = MILLISECOND, KEY_BYTES = 33, LOOK_UP_TRIES = 3 };
static const char host_key[] = "tern.host";

/* What a process publishes for a transport. Both ends add their two costs, so they choose alike. */
struct card {
    double cost;
    unsigned char address[BTL_ADDRESS_MAX];
};

/* Of a typical message. A transport may not know its longest packet until it has started. */
static double cost_of(const struct btl *btl)
{
    return btl->cost.latency + TYPICAL_MESSAGE / btl->cost.bandwidth + btl->cost.overhead;
}

/* The key holds the wire's version and byte order, so ranks that would misread each other never
 * connect. */
static const char *key_of(const struct btl *btl, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "tern.%d%c.%.24s", BML_WIRE_VERSION,
             __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 'l' : 'b', btl->component->name);
    return key;
}

/* A failure must not be taken for absence: the two ends would choose different transports. */
static enum tern_status look_up(struct exchange *exchange, uint32_t process, const char *key,
                                void *value, size_t *bytes)
{
    enum tern_status status = TERN_FAILED;
    size_t room = *bytes;
    for (int tries = 0; status != TERN_OK && status != TERN_NOT_FOUND && tries < LOOK_UP_TRIES;
         tries++) {
        *bytes = room;
        status = exchange->get(exchange, process, key, value, bytes);
    }
    return status;
}

/* Stores the length of the address, which is 0 if the process published none. */
static enum tern_status card_of(const struct btl *btl, uint32_t process, struct card *card,
                                size_t *address_bytes)
{
    struct exchange *exchange = btl->host->exchange;
    size_t bytes = sizeof *card;
    char key[KEY_BYTES];
    enum tern_status status = btl->address_bytes && process != exchange->rank
                                  ? look_up(exchange, process, key_of(btl, key), card, &bytes)
                                  : TERN_NOT_FOUND;
    if (status == TERN_OK && bytes > sizeof card->cost) {
        *address_bytes = bytes - sizeof card->cost;
        return TERN_OK;
    }
    card->cost = cost_of(btl);
    memcpy(card->address, btl->address, btl->address_bytes);
    *address_bytes = process == exchange->rank ? btl->address_bytes : 0;
    if (status == TERN_OK || status == TERN_NOT_FOUND || status == TERN_TRUNCATED)
        return TERN_OK;
    return status_fail(TERN_FAILED, "the launcher did not give the address of rank %" PRIu32 ": %s",
                       process, status_text());
}

static size_t address_of(struct btl *btl, uint32_t process, void *address)
{
    struct card card;
    size_t bytes;
    btl->host->bml->look_up_failed |= card_of(btl, process, &card, &bytes) != TERN_OK;
    memcpy(address, card.address, bytes);
    return bytes;
}

static enum tern_status publish(const struct bml *bml)
{
    struct exchange *exchange = bml->host->exchange;
    enum tern_status status = TERN_OK;
    char host[HOST_NAME_MAX + 1];
    if (bml_spans_hosts(bml) && gethostname(host, sizeof host) == 0)
        status = exchange->put(exchange, host_key, host, strlen(host) + 1);
    for (size_t i = 0; status == TERN_OK && i < bml->count; i++) {
        struct card card;
        char key[KEY_BYTES];
        size_t bytes;
        card_of(bml->transports[i], exchange->rank, &card, &bytes);
        if (bytes)
            status = exchange->put(exchange, key_of(bml->transports[i], key), &card,
                                   sizeof card.cost + bytes);
    }
    return status == TERN_OK ? exchange->fence(exchange) : status;
}

enum tern_status bml_open(struct bml *bml, struct btl_host *host)
{
    *bml = (struct bml){.host = host};
    list_init(&bml->backlog);
    enum tern_status status = bml_open_selected(bml);
    if (status == TERN_OK)
        status = publish(bml);
    for (size_t i = 0; status == TERN_OK && i < bml->count; i++)
        if (bml->transports[i]->ops->start)
            status = bml->transports[i]->ops->start(bml->transports[i], address_of);
    /* A transport has taken a peer for absent, which might wait for it for ever. */
    if (status == TERN_OK && bml->look_up_failed)
        status = status_fail(TERN_FAILED, "the launcher keeps failing to look up a rank's address");
    if (status != TERN_OK)
        bml_close(bml);
    return status;
}

static size_t count_for_packets(const struct bml *bml)
{
    return bml->count - (bml->count && bml->transports[bml->count - 1] == bml->for_devices);
}

void bml_close(struct bml *bml)
{
    bml_drop_device_regions(bml);
    bml->count = count_for_packets(bml);
    if (bml->for_devices)
        bml->for_devices->ops->close(bml->for_devices);
    while (bml->count) {
        struct btl *btl = bml->transports[--bml->count];
        if (btl != bml->witness)
            btl->ops->close(btl);
    }
    witness_close(bml);
    launcher_dismiss();
}

struct bml_name bml_name_of(const struct bml *bml, uint32_t process)
{
    struct exchange *exchange = bml->host->exchange;
    char host[HOST_NAME_MAX + 1] = "";
    size_t bytes = sizeof host;
    if (!bml_spans_hosts(bml) || process == exchange->rank)
        gethostname(host, sizeof host);
    else if (exchange->get(exchange, process, host_key, host, &bytes) != TERN_OK)
        *host = '\0';
    struct bml_name name;
    snprintf(name.text, sizeof name.text, "rank %" PRIu32 " on %.*s", process, HOST_NAME_MAX,
             *host ? host : "an unknown host");
    return name;
}

struct candidate {
    struct btl *btl;
    size_t bytes;
    struct card card;
};

/* A nearer kind of transport always wins: its cost is no guess about a network. */
static bool is_better(const struct candidate *one, const struct candidate *other)
{
    const struct btl_component *a = one->btl->component, *b = other->btl->component;
    if (a->scope != b->scope)
        return a->scope < b->scope;
    if (one->card.cost != other->card.cost)
        return one->card.cost < other->card.cost;
    return strcmp(a->name, b->name) < 0;
}

enum tern_status bml_connect(struct bml *bml, uint32_t process, struct bml_route *route)
{
    struct candidate candidates[BML_MAX_TRANSPORTS];
    size_t count = count_for_packets(bml);
    *route = (struct bml_route){0};
    list_init(&route->queue);
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = &candidates[i];
        candidate->btl = bml->transports[i];
        enum tern_status status =
            card_of(candidate->btl, process, &candidate->card, &candidate->bytes);
        if (status != TERN_OK)
            return status;
        candidate->card.cost += cost_of(candidate->btl);
    }

    char tried[STATUS_TEXT_MAX / 2] = "none";
    for (size_t left = count, used = 0; left > 0; used = strlen(tried)) {
        struct candidate *best = candidates;
        for (size_t i = 1; i < left; i++)
            best = is_better(&candidates[i], best) ? &candidates[i] : best;
        struct btl *btl = best->btl;
        enum tern_status status =
            btl->ops->connect(btl, process, best->card.address, best->bytes, &route->endpoint);
        if (status != TERN_UNREACHABLE)
            return status;
        bool unpublished = btl->component->scope == BTL_NETWORK && !best->bytes;
        snprintf(tried + used, sizeof tried - used, "%s%s%s", used ? ", " : "",
                 btl->component->name,
                 unpublished ? ", which it lacks or has in another version or byte order" : "");
        if (best != &candidates[--left])
            *best = candidates[left];
    }
    return status_fail(TERN_UNREACHABLE,
                       "no transport reaches %s (tried: %s%s). A rank needs self to reach itself, "
                       "and sm or tcp to reach others; check parameter btl",
                       bml_name_of(bml, process).text, tried, bml->unopened);
}

uint64_t bml_arm(struct bml *bml, struct pollfd descriptors[BML_MAX_TRANSPORTS])
{
    uint64_t nanoseconds = UINT64_MAX;
    for (size_t i = 0; i < bml->count; i++) {
        struct btl *btl = bml->transports[i];
        struct btl_sleep sleep =
            btl->ops->arm ? btl->ops->arm(btl) : (struct btl_sleep){-1, UNARMED_SLEEP};
        descriptors[i] = (struct pollfd){.fd = sleep.descriptor, .events = POLLIN};
        nanoseconds = sleep.nanoseconds < nanoseconds ? sleep.nanoseconds : nanoseconds;
    }
    return nanoseconds;
}
