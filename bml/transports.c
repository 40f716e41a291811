/* Choosing, opening and ranking the transports, and finding the one that reaches a peer. */
#include "bml/bml.h"
#include "btl/components.h"
#include "opal/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { NAME_MAX_BYTES = 24, TYPICAL_MESSAGE = 1024, UNARMED_SLEEP = MILLISECOND };

struct settings {
    const char *selection, *module_path;
};

static const struct param params[] = {
    {"btl", PARAM_TEXT, offsetof(struct settings, selection), "",
     .help = "The transports to use, separated by commas; or after a ^, those not to use. Empty "
             "means all that are built in."},
    {"btl_base_module_path", PARAM_TEXT, offsetof(struct settings, module_path), "",
     .help = "Folders, separated by colons, that hold transports as tern_btl_NAME.so."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

const struct param_table *bml_param_table(size_t index)
{
    if (index == 0)
        return &param_table;
    return btl_built_in(index - 1) ? btl_built_in(index - 1)->params : NULL;
}

/* Copies the list's next name and steps past it. False at the end. */
static bool next_name(const char **list, char name[NAME_MAX_BYTES])
{
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ", ");
    snprintf(name, NAME_MAX_BYTES, "%.*s", (int)length, *list);
    *list += length;
    if (strcmp(name, "vader") == 0) /* Open MPI 4's name */
        snprintf(name, NAME_MAX_BYTES, "sm");
    return length > 0;
}

static bool is_listed(const char *list, const char *wanted)
{
    for (char name[NAME_MAX_BYTES]; next_name(&list, name);)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static double cost_of(const struct btl *btl, size_t bytes)
{
    size_t packets = 1 + bytes / btl->max_packet;
    return btl->cost.latency + (double)bytes / btl->cost.bandwidth +
           (double)packets * btl->cost.overhead;
}

static void rank_by_cost(struct bml *bml)
{
    for (size_t i = 1; i < bml->count; i++) {
        struct btl *btl = bml->transports[i];
        size_t at = i;
        for (; at > 0 &&
               cost_of(bml->transports[at - 1], TYPICAL_MESSAGE) > cost_of(btl, TYPICAL_MESSAGE);
             at--)
            bml->transports[at] = bml->transports[at - 1];
        bml->transports[at] = btl;
    }
}

static enum tern_status open_one(struct bml *bml, struct btl_host *host,
                                 const struct btl_component *component)
{
    for (size_t i = 0; i < bml->count; i++)
        if (bml->transports[i]->component == component)
            return TERN_OK;
    if (bml->count == BML_MAX_TRANSPORTS)
        return status_fail(TERN_BAD_VALUE, "parameter btl names more than %d transports",
                           BML_MAX_TRANSPORTS);
    enum tern_status status = component->open(host, &bml->transports[bml->count]);
    if (status == TERN_OK)
        bml->transports[bml->count++]->component = component;
    return status == TERN_UNAVAILABLE ? TERN_OK : status;
}

static enum tern_status open_selected(struct bml *bml, struct btl_host *host)
{
    struct settings settings;
    enum tern_status status = param_read(&param_table, &settings);
    const char *list = settings.selection;
    const struct btl_component *component;
    if (*list && strchr(list + 1, '^'))
        return status_fail(TERN_BAD_VALUE,
                           "parameter btl is \"%.60s\"; a ^ may only come first, and then excludes "
                           "every name after it",
                           list);
    if (!*list || *list == '^') {
        for (size_t i = 0; status == TERN_OK && (component = btl_built_in(i)); i++)
            if (!*list || !is_listed(list + 1, component->name))
                status = open_one(bml, host, component);
        return status;
    }
    for (char name[NAME_MAX_BYTES]; status == TERN_OK && next_name(&list, name);) {
        status = btl_find_component(name, settings.module_path, &component);
        if (status == TERN_OK)
            status = open_one(bml, host, component);
    }
    return status;
}

/* The key holds the wire's version, so ranks that would misread each other never connect. */
static const char *key_of(const struct btl *btl, char key[32])
{
    snprintf(key, 32, "tern.%d.%.24s", BML_WIRE_VERSION, btl->component->name);
    return key;
}

static size_t address_of(struct btl *btl, uint32_t process, void *address)
{
    struct exchange *exchange = btl->host->exchange;
    size_t bytes = BTL_ADDRESS_MAX;
    char key[32];
    if (btl->address_bytes == 0 || process == exchange->rank) {
        memcpy(address, btl->address, btl->address_bytes);
        return btl->address_bytes;
    }
    return exchange->get(exchange, process, key_of(btl, key), address, &bytes) == TERN_OK ? bytes
                                                                                          : 0;
}

enum tern_status bml_open(struct bml *bml, struct btl_host *host)
{
    struct exchange *exchange = host->exchange;
    bml->count = 0;
    list_init(&bml->backlog);
    enum tern_status status = open_selected(bml, host);

    for (size_t i = 0; status == TERN_OK && i < bml->count; i++) {
        const struct btl *btl = bml->transports[i];
        char key[32];
        if (btl->address_bytes)
            status = exchange->put(exchange, key_of(btl, key), btl->address, btl->address_bytes);
    }
    if (status == TERN_OK)
        status = exchange->fence(exchange);
    for (size_t i = 0; status == TERN_OK && i < bml->count; i++)
        if (bml->transports[i]->ops->start)
            status = bml->transports[i]->ops->start(bml->transports[i], address_of);

    if (status == TERN_OK)
        rank_by_cost(bml);
    else
        bml_close(bml);
    return status;
}

void bml_close(struct bml *bml)
{
    while (bml->count) {
        struct btl *btl = bml->transports[--bml->count];
        btl->ops->close(btl);
    }
}

enum tern_status bml_connect(struct bml *bml, uint32_t process, struct bml_route *route)
{
    char tried[BML_MAX_TRANSPORTS * (NAME_MAX_BYTES + 2)] = "none";
    *route = (struct bml_route){0};
    list_init(&route->queue);
    for (size_t i = 0, used = 0; i < bml->count; i++, used = strlen(tried)) {
        struct btl *btl = bml->transports[i];
        _Alignas(8) unsigned char address[BTL_ADDRESS_MAX];
        size_t bytes = address_of(btl, process, address);
        enum tern_status status = btl->ops->connect(btl, process, address, bytes, &route->endpoint);
        if (status != TERN_UNREACHABLE)
            return status;
        snprintf(tried + used, sizeof tried - used, "%s%s", i ? ", " : "", btl->component->name);
    }
    return status_fail(TERN_UNREACHABLE,
                       "no transport reaches rank %" PRIu32 " (tried: %s). A rank needs self to "
                       "reach itself and sm to reach its host's others; check parameter btl",
                       process, tried);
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
