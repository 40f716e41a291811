/* The libfabric transport as a module: its parameters, opening and closing. */
#include "btl/ofi/ofi.h"

#include "btl/base/descriptors.h"
#include "btl/base/environment.h"
#include "btl/base/secret.h"

#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_PACKET = 512 }; /* room for a PING, and for BTL_PACKET_MIN */

#define AT(member) offsetof(struct ofi_settings, member)
static const struct param params[] = {
    {"btl_ofi_provider_include", PARAM_TEXT, AT(preferences.providers.include), "",
     .help = "The libfabric providers to choose from, separated by commas. Empty means all but "
             "those excluded."},
    {"btl_ofi_provider_exclude", PARAM_TEXT, AT(preferences.providers.exclude),
     "shm,sm2,sockets,udp", .help = "The providers not to choose, unless they are included."},
    {"btl_ofi_domain_include", PARAM_TEXT, AT(preferences.domains.include), "",
     .help = "The domains (devices or interfaces) to choose from. Empty means all but those "
             "excluded."},
    {"btl_ofi_domain_exclude", PARAM_TEXT, AT(preferences.domains.exclude), "docker0,virbr0",
     .help = "The domains not to choose, unless they are included."},
    {"btl_ofi_eager_limit", PARAM_SIZE, AT(eager_limit), "32k", .max = 1 << 30,
     .help = "The longest message that is sent before its receive is posted."},
    {"btl_ofi_max_send_size", PARAM_SIZE, AT(packet_bytes), "16k", .min = LEAST_PACKET,
     .max = 1 << 20, .help = "The longest packet. It must be the same on all ranks."},
    {"btl_ofi_receive_queue_size", PARAM_SIZE, AT(receives), "128", .min = 1, .max = 1 << 16,
     .help = "How many packet buffers are posted for receiving, if the provider takes so many."},
    {"btl_ofi_send_queue_size", PARAM_SIZE, AT(sends), "512", .min = 1, .max = 1 << 16,
     .help = "How many packets, gets and puts may be under way, if the provider takes so many."},
    {"btl_ofi_rcache_max_regions", PARAM_SIZE, AT(cache.regions), "256", .max = 1 << 20,
     .help = "How many registrations are kept for reuse. 0 keeps none."},
    {"btl_ofi_rcache_max_bytes", PARAM_SIZE, AT(cache.bytes), "1g", .max = SIZE_MAX / 2,
     .help = "The most memory that cached registrations may cover."},
    {"btl_ofi_device_memory", PARAM_CHOICE, AT(preferences.devices), "auto",
     .choices = "auto,true,false",
     .help = "Whether to ask a hardware provider for access to GPU memory, which may slow short "
             "messages. With auto, Tern asks only if the program has loaded CUDA before MPI_Init."},
    {"btl_ofi_force_registration", PARAM_BOOL, AT(preferences.forces_registration), "false",
     .help = "For tests: makes a software provider's memory be registered as hardware's is."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

static const struct btl_cost costs[] = {
    [OFI_HARDWARE] = {.latency = 2, .overhead = 0.2, .bandwidth = 10000},
    [OFI_SOCKETS] = {.latency = 20, .overhead = 5, .bandwidth = 1000},
    [OFI_SHARED_MEMORY] = {.latency = 1, .overhead = 0.2, .bandwidth = 5000},
};

/* ---- Closing ---- */

/* Providers differ on whether bound memory or its endpoint must be closed first. */
static void destroy(struct ofi *ofi)
{
    descriptors_disown();
    ofi_close_endpoint(&ofi->fabric);
    rcache_close(ofi->cache);
    ofi_deregister_buffers(ofi);
    ofi_close_fabric(&ofi->fabric);
    ofi_free_peers(ofi);
    ofi_free_buffers(ofi);
    free(ofi);
}

static void ofi_close(struct btl *btl)
{
    struct ofi *ofi = ofi_of(btl);
    ofi_say_goodbye(ofi);
    destroy(ofi);
}

static const struct btl_ops ops = {.connect = ofi_connect,
                                   .poll = ofi_poll,
                                   .arm = ofi_arm,
                                   .close = ofi_close,
                                   .watch = ofi_watch,
                                   .abandon = ofi_abandon,
                                   .register_memory = ofi_register_memory,
                                   .deregister_memory = ofi_deregister_memory,
                                   .get = ofi_get,
                                   .put = ofi_put};

/* ---- Opening ---- */

static void set_limits(struct ofi *ofi)
{
    const struct ofi_settings *settings = &ofi->settings;
    const struct fi_info *info = ofi->fabric.info;
    const struct fi_tx_attr *transmit = info->tx_attr;
    ofi->can_get = ofi_may_read(info);
    ofi->can_put = ofi_may_write(info);
    ofi->inject_bytes = transmit->inject_size;
    ofi->packet_bytes = size_min(settings->packet_bytes, info->ep_attr->max_msg_size);
    /* shm moves a longer packet by process_vm_readv, which may be denied. */
    if (ofi->fabric.medium == OFI_SHARED_MEMORY)
        ofi->packet_bytes = size_min(ofi->packet_bytes, size_max(ofi->inject_bytes, LEAST_PACKET));
    ofi->most_receives = size_min(settings->receives, info->rx_attr->size);
    ofi->most_outstanding = size_min(settings->sends, transmit->size);

    struct btl *btl = &ofi->btl;
    ofi->ops = ops;
    if (info->caps & FI_HMEM && ofi->can_put) {
        ofi->ops.register_device_memory = ofi_register_device_memory;
        ofi->ops.deregister_device_memory = ofi_deregister_memory;
    }
    btl->ops = &ofi->ops;
    btl->cost = costs[ofi->fabric.medium];
    btl->eager_limit = settings->eager_limit;
    btl->max_packet = btl->min_fragment = ofi->packet_bytes - sizeof(struct ofi_header);
    btl->max_segments =
        size_min(size_min(transmit->iov_limit, transmit->rma_iov_limit), OFI_MAX_SEGMENTS);
    btl->max_access = info->ep_attr->max_msg_size;
}

static bool make_address(struct ofi *ofi)
{
    const struct fi_info *info = ofi->fabric.info;
    struct ofi_address address = {.packet_bytes = (uint32_t)ofi->packet_bytes,
                                  .format = info->addr_format};
    size_t name_bytes = sizeof address.name - 1;
    if (!secret_draw(&address.secret, sizeof address.secret) ||
        fi_getname(&ofi->fabric.endpoint->fid, address.name, &name_bytes) != 0)
        return false;
    snprintf(address.provider, sizeof address.provider, "%s", info->fabric_attr->prov_name);
    ofi->secret = address.secret;
    ofi->btl.address_bytes = offsetof(struct ofi_address, name) + name_bytes;
    memcpy(ofi->btl.address, &address, ofi->btl.address_bytes);
    return true;
}

/* Returns what went wrong, or null. */
static const char *start_up(struct ofi *ofi)
{
    set_limits(ofi);
    if (ofi->packet_bytes < LEAST_PACKET || !ofi->btl.max_segments || !ofi->most_outstanding)
        return "its limits are too low";
    if (!make_address(ofi))
        return "cannot make an address";
    ofi->cache = rcache_open(ofi_cache_driver(ofi), ofi->settings.cache);
    if (!ofi->cache)
        return "out of memory";
    rcache_keep_apart(ofi->cache);
    ofi_post_receives(ofi);
    /* One buffer more, so that sending never depends on memory that may not come. */
    if (!ofi->receives || !(ofi->reserved = ofi_take_buffer(ofi)))
        return "cannot register or post buffers; check `ulimit -l` and btl_ofi_receive_queue_size";
    return NULL;
}

static enum tern_status set_up(struct btl *btl)
{
    struct ofi *ofi = ofi_of(btl);
    const struct ofi_settings *settings = &ofi->settings;
    const struct btl_host *host = btl->host;
    /* Doubled, for the unnumbered packets, which the limits do not count. */
    size_t completions = 2 * (settings->receives + settings->sends);
    enum tern_status status =
        ofi_open_fabric(&ofi->fabric, host, &settings->preferences, completions);
    if (status != TERN_OK)
        return status;
    const struct fi_info *info = ofi->fabric.info;
    const char *fault = start_up(ofi);
    if (fault)
        return btl_fail(host, TERN_UNAVAILABLE, "provider %s: %s", info->fabric_attr->prov_name,
                        fault);
    host->note(host, "ofi uses provider %s, domain %s (registration modes %#x; %s; %s)",
               info->fabric_attr->prov_name, info->domain_attr->name, (unsigned)ofi->fabric.mr_mode,
               ofi->can_get   ? "gets and puts"
               : ofi->can_put ? "puts only"
                              : "copies only",
               ofi->fabric.descriptor < 0 ? "waits by naps" : "sleeps until woken");
    return TERN_OK;
}

/* Providers read their variables until an endpoint is open. */
static enum tern_status set_up_in_environment(struct ofi *ofi)
{
    struct variable variables[] = {
        /* libfabric's own registration cache would patch the allocator. */
        {"FI_MR_CACHE_MONITOR", "disabled", .overrides = false},
        {"FI_MR_CACHE_MAX_COUNT", "0", .overrides = false},
        /* The PSM libraries would take over signals, and pin the process to a core. */
        {"IPATH_NO_BACKTRACE", "1", .overrides = false},
        {"IPATH_NO_CPUAFFINITY", "1", .overrides = false},
        {"HFI_NO_CPUAFFINITY", "1", .overrides = false},
        /* rxm would keep the connection to a lost peer, and its transfers could resume. */
        {"FI_AV_REMOVE_CLEANUP", "1", .overrides = true},
        /* Over tcp, rxm would touch 64 MiB of buffers in every process. */
        {"FI_OFI_RXM_MSG_RX_SIZE", "128", .overrides = false},
    };
    return environment_run(variables, LENGTH_OF(variables), set_up, &ofi->btl);
}

static enum tern_status ofi_open(struct btl_host *host, struct btl **btl)
{
    struct ofi_settings settings;
    enum tern_status status = host->read_params(&param_table, &settings);
    if (status != TERN_OK)
        return status;
    if (settings.preferences.devices == OFI_DEVICES_IF_USED &&
        dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
        settings.preferences.devices = OFI_DEVICES_ALWAYS;
    struct ofi *ofi = malloc(sizeof *ofi);
    if (ofi)
        *ofi = (struct ofi){.btl.host = host, .settings = settings};
    if (!ofi || !btl_peers_init(&ofi->peers, host, ofi_on_failure)) {
        free(ofi);
        return btl_fail(host, TERN_NO_MEMORY, "out of memory");
    }
    list_init(&ofi->backlogged);
    list_init(&ofi->finished);
    list_init(&ofi->failed);
    list_init(&ofi->free_buffers);

    struct descriptors before = descriptors_list();
    status = set_up_in_environment(ofi);
    bool has_sockets = status == TERN_OK && ofi->fabric.medium == OFI_SOCKETS;
    descriptors_claim(before, has_sockets ? host->exchange->size : 0);
    if (status != TERN_OK) {
        destroy(ofi);
        return status;
    }
    host->wants_witness = true;
    *btl = &ofi->btl;
    return TERN_OK;
}

EXPORTED const struct btl_component tern_btl_component = {BTL_INTERFACE_VERSION, BTL_NETWORK, "ofi",
                                                          &param_table, ofi_open};
