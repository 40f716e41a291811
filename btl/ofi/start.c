/* Setting an instance up: libfabric, the endpoint, the limits that follow, and the first buffers.
 */
#include "btl/ofi/ofi.h"

#include "btl/base/secret.h"

#include <rdma/fi_cm.h>
#include <stdio.h>
#include <string.h>

/* An adapter takes about this much within a command. The provider would copy a longer inject. */
enum { LONGEST_INLINE = 192 };
enum { LOW_LOCK_LIMIT = 16 << 20 };

static const struct btl_cost costs[] = {
    [OFI_HARDWARE] = {.latency = 2, .overhead = 0.2, .bandwidth = 10000},
    [OFI_SOCKETS] = {.latency = 20, .overhead = 5, .bandwidth = 1000},
    [OFI_SHARED_MEMORY] = {.latency = 1, .overhead = 0.2, .bandwidth = 5000},
};

static void set_limits(struct ofi *ofi)
{
    const struct ofi_settings *settings = &ofi->settings;
    const struct fi_info *info = ofi->fabric.info;
    const struct fi_tx_attr *transmit = info->tx_attr;
    ofi->inject_bytes = transmit->inject_size;
    ofi->packet_bytes = size_min(settings->packet_bytes, ofi_longest_send(&ofi->fabric));
    /* shm moves a longer packet by process_vm_readv, which may be denied. */
    if (ofi->fabric.medium == OFI_SHARED_MEMORY)
        ofi->packet_bytes =
            size_min(ofi->packet_bytes, size_max(ofi->inject_bytes, OFI_LEAST_PACKET));
    else
        ofi->inject_bytes = size_min(ofi->inject_bytes, LONGEST_INLINE);
    if (ofi->tuning.counts_sends && ofi_is_one_of("verbs", info))
        ofi->inject_bytes = 0;
    ofi->most_receives = size_min(settings->receives, info->rx_attr->size);
    ofi->most_outstanding = size_min(settings->sends, transmit->size);

    struct btl *btl = &ofi->btl;
    btl->cost =
        costs[settings->preferences.forces_registration ? OFI_HARDWARE : ofi->fabric.medium];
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
                                  .format = (uint16_t)info->addr_format,
                                  .has_virtual_addresses =
                                      (ofi->fabric.mr_mode & FI_MR_VIRT_ADDR) != 0};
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

/* ---- Remote memory ---- */

/* efa's cache serves only programs that register nothing themselves. */
static enum ofi_library_cache library_cache(const struct ofi *ofi)
{
    return ofi_is_one_of("verbs,cxi", ofi->fabric.info) ? ofi->tuning.cache : OFI_CACHE_OFF;
}

/* Null if there is no reason. */
static const char *why_host_memory_is_copied(const struct ofi *ofi)
{
    const struct fi_info *info = ofi->fabric.info;
    if (!ofi_may_write(info))
        return "copies only";
    if (library_cache(ofi) == OFI_CACHE_FOR_PACKETS)
        return "copies host memory, as kdreg2 is missing";
    if (ofi->tuning.hides_pinned_pages && ofi->settings.is_fork_safe &&
        ofi_is_one_of("verbs,efa", info))
        return "copies host memory, because of btl_ofi_fork_safe";
    return NULL;
}

static bool set_up_access(struct ofi *ofi)
{
    const struct fi_info *info = ofi->fabric.info;
    bool takes_devices = info->caps & FI_HMEM && ofi_may_write(info);
    ofi->takes_host_memory = !why_host_memory_is_copied(ofi);
    ofi->can_put = ofi->takes_host_memory || takes_devices;
    ofi->can_get = ofi->can_put && ofi_may_read(info);
    ofi->reads_puts_back = ofi_completes_writes_early(info);
    if (takes_devices) {
        ofi->ops.register_device_memory = ofi_register_device_memory;
        ofi->ops.deregister_device_memory = ofi_deregister_device_memory;
    }

    bool is_in_library = library_cache(ofi) != OFI_CACHE_OFF;
    bool caches = ofi->takes_host_memory && !is_in_library;
    ofi->cache = rcache_open(ofi_cache_driver(ofi),
                             caches ? ofi->settings.cache : (struct rcache_limits){0});
    if (!ofi->cache)
        return false;
    rcache_keep_apart(ofi->cache);
    if (!ofi->tuning.hides_pinned_pages && ofi_is_one_of("verbs,efa", info))
        rcache_show_to_children(ofi->cache);
    if (caches)
        rcache_serve(ofi->cache, &ofi->btl);
    else if (ofi->takes_host_memory)
        ofi->btl.pinning = BTL_PINS_IN_LIBRARY;
    return true;
}

/* ---- The steps ---- */

static enum tern_status refuse(const struct ofi *ofi, const char *fault)
{
    return btl_fail(ofi->btl.host, TERN_UNAVAILABLE, "provider %s: %s",
                    ofi->fabric.info->fabric_attr->prov_name, fault);
}

static enum tern_status refuse_for_locked_memory(const struct ofi *ofi, size_t provider_bytes)
{
    size_t own_bytes = 2 * ofi->settings.receives * ofi->settings.packet_bytes;
    return btl_fail(ofi->btl.host, TERN_UNAVAILABLE,
                    "provider %s needs about %zu KiB of locked memory for each adapter, but "
                    "`ulimit -l` is %zu",
                    ofi->fabric.info->fabric_attr->prov_name, (provider_bytes + own_bytes) >> 10,
                    ofi->lock_limit >> 10);
}

static enum tern_status open_endpoint(struct ofi *ofi)
{
    size_t provider_bytes = ofi_own_locked_bytes(ofi->fabric.info, ofi->tuning.rxm_receives);
    ofi->lock_limit = provider_bytes ? ofi->machine.lock_limit : SIZE_MAX;
    if (!ofi_lock_bytes(ofi, provider_bytes))
        return refuse_for_locked_memory(ofi, provider_bytes);
    ofi->set_aside = provider_bytes;
    /* Doubled, for the unnumbered packets, which the limits do not count. */
    size_t completions = 2 * (ofi->settings.receives + ofi->settings.sends);
    return ofi_open_fabric(&ofi->fabric, ofi->btl.host, completions);
}

static enum tern_status make_ready(struct ofi *ofi)
{
    set_limits(ofi);
    if (ofi->packet_bytes < OFI_LEAST_PACKET || !ofi->btl.max_segments || !ofi->most_outstanding)
        return refuse(ofi, "its limits are too low");
    if (!make_address(ofi))
        return refuse(ofi, "cannot make an address");
    if (!set_up_access(ofi))
        return refuse(ofi, "out of memory");
    ofi_post_receives(ofi);
    /* One buffer is for sending, so that this never depends on memory that may not come. */
    if (ofi->receives && (ofi->sink = ofi_take_buffer(ofi)) &&
        (ofi->reserved = ofi_take_buffer(ofi)))
        return TERN_OK;
    return ofi->lock_limit < SIZE_MAX
               ? refuse_for_locked_memory(ofi, ofi->set_aside)
               : refuse(ofi, "cannot register or post buffers; check `ulimit -l` and "
                             "btl_ofi_receive_queue_size");
}

static enum tern_status set_up(struct btl *btl)
{
    struct ofi *ofi = ofi_of(btl);
    struct btl_host *host = btl->host;
    enum tern_status status = ofi_choose_fabric(&ofi->fabric, host, &ofi->settings.preferences);
    /* verbs offers no device on which it could not make a trial queue. */
    if (status != TERN_OK && ofi->machine.lock_limit < LOW_LOCK_LIMIT)
        host->describe("no provider suits this job, perhaps because `ulimit -l` is %zu; see also "
                       "FI_PROVIDER and btl_ofi_provider_include",
                       ofi->machine.lock_limit >> 10);
    if (status == TERN_OK)
        status = open_endpoint(ofi);
    if (status == TERN_OK)
        status = make_ready(ofi);
    if (status != TERN_OK)
        return status;
    const struct fi_info *info = ofi->fabric.info;
    const char *transfers = why_host_memory_is_copied(ofi);
    host->note(host, "ofi uses provider %s, domain %s (registration modes %#x; %s; %s)",
               info->fabric_attr->prov_name, info->domain_attr->name, (unsigned)ofi->fabric.mr_mode,
               transfers      ? transfers
               : ofi->can_get ? "gets and puts"
                              : "puts only",
               ofi->fabric.descriptor < 0 ? "waits by naps" : "sleeps until woken");
    return TERN_OK;
}

/* The library reads its variables from the first fi_getinfo until an endpoint is open. */
static enum tern_status load_and_set_up(struct btl *btl)
{
    struct ofi *ofi = ofi_of(btl);
    enum tern_status status = ofi_load(btl->host, &ofi->fabric.library);
    if (status != TERN_OK)
        return status;
    ofi->machine = ofi_survey();
    ofi_tune(&ofi->tuning, &ofi->machine, btl->host->exchange, &ofi->settings.preferences,
             ofi->fabric.library.version());
    return environment_run(ofi->tuning.variables, ofi->tuning.count, set_up, btl);
}

enum tern_status ofi_start(struct ofi *ofi)
{
    /* As they are loaded, the PSM libraries would take over signals and pin the process. */
    struct variable variables[] = {{"IPATH_NO_BACKTRACE", "1", .overrides = false},
                                   {"IPATH_NO_CPUAFFINITY", "1", .overrides = false},
                                   {"HFI_NO_CPUAFFINITY", "1", .overrides = false}};
    return environment_run(variables, LENGTH_OF(variables), load_and_set_up, &ofi->btl);
}
