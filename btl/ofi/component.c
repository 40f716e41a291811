/* The libfabric transport as a module: its parameters, opening and closing. */
#include "btl/ofi/ofi.h"

#include "btl/base/descriptors.h"

#include <dlfcn.h>
#include <stdlib.h>

#define AT(member) offsetof(struct ofi_settings, member)
static const struct param params[] = {
    {"btl_ofi_provider_include", PARAM_TEXT, AT(preferences.providers.include), "",
     .help = "The libfabric providers to choose from, separated by commas. Empty means all but "
             "those excluded."},
    {"btl_ofi_provider_exclude", PARAM_TEXT, AT(preferences.providers.exclude),
     "shm,sm2,sockets,udp", .help = "The providers not to choose, unless they are included."},
    {"btl_ofi_domain_include", PARAM_TEXT, AT(preferences.domains.include), "",
     .help = "The domains (devices or interfaces) to choose from. Empty means all but those "
             "excluded. A software provider uses several only if this names them."},
    {"btl_ofi_domain_exclude", PARAM_TEXT, AT(preferences.domains.exclude), "docker0,virbr0",
     .help = "The domains not to choose, unless they are included."},
    {"btl_ofi_eager_limit", PARAM_SIZE, AT(eager_limit), "32k", .max = 1 << 30,
     .help = "The longest message that is sent before its receive is posted."},
    {"btl_ofi_max_send_size", PARAM_SIZE, AT(packet_bytes), "16k", .min = OFI_LEAST_PACKET,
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
    {"btl_ofi_fork_safe", PARAM_BOOL, AT(is_fork_safe), "true",
     .help = "Where the kernel cannot copy pinned pages for a forked child, as before Linux 5.13, "
             "copy long messages. With false they go by RDMA, and a child lacks their pages."},
    {"btl_ofi_force_registration", PARAM_BOOL, AT(preferences.forces_registration), "false",
     .help = "For tests: registers a software provider's memory, and prefers it to tcp, as for "
             "hardware."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

/* ---- Closing ---- */

/* rxm touches no buffer unless it is called, so its objects may stay until the process ends. */
static bool may_close_endpoint(const struct ofi *ofi)
{
    return list_is_empty(&ofi->peers.all) || !ofi_closes_unsafely(ofi);
}

/* Providers differ on whether bound memory or its endpoint must be closed first. */
static void destroy(struct ofi *ofi)
{
    bool closes = may_close_endpoint(ofi);
    descriptors_disown();
    if (closes)
        ofi_close_endpoint(&ofi->fabric);
    rcache_close(ofi->cache);
    ofi_deregister_buffers(ofi);
    if (closes) {
        ofi_close_fabric(&ofi->fabric);
        ofi_unlock_bytes(ofi->set_aside);
    }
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
                                   .put = ofi_put,
                                   .keep = ofi_keep,
                                   .release = ofi_release};

/* ---- Opening ---- */

static enum tern_status ofi_open(struct btl_host *host, struct btl **btl)
{
    struct ofi_settings settings;
    enum tern_status status = host->read_params(&param_table, &settings);
    if (status != TERN_OK)
        return status;
    if (settings.preferences.devices == OFI_DEVICES_IF_USED &&
        dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
        settings.preferences.devices = OFI_DEVICES_ALWAYS;
    settings.preferences.caches = settings.cache.regions && settings.cache.bytes;
    struct ofi *ofi = malloc(sizeof *ofi);
    if (ofi)
        *ofi = (struct ofi){.btl = {&ofi->ops, .host = host}, .ops = ops, .settings = settings};
    if (!ofi || !btl_peers_init(&ofi->peers, host, ofi_on_failure)) {
        free(ofi);
        return btl_fail(host, TERN_NO_MEMORY, "out of memory");
    }
    list_init(&ofi->backlogged);
    list_init(&ofi->device_regions);
    list_init(&ofi->unconfirmed);
    list_init(&ofi->finished);
    list_init(&ofi->failed);
    list_init(&ofi->free_buffers);

    struct descriptors before = descriptors_list();
    status = ofi_start(ofi);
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
