#include "btl/sm/settings.h"

#include "btl/ring.h"
#include "opal/sys/cpus.h"

#include <sys/resource.h>

/* Each default is where single copy catches up with the ring on those processors. */
static const char *eager_limit_here(void)
{
    return cpus_are_amd() ? "64k" : NULL;
}

#define AT(member) offsetof(struct sm_settings, member)
static const struct param params[] = {
    {"btl_sm_eager_limit", PARAM_SIZE, AT(eager_limit), "32k", .max = 1 << 30,
     .host_default = eager_limit_here,
     .help = "The longest message that is sent before its receive is posted. On AMD's processors "
             "the default is 64k."},
    {"btl_sm_ring_size", PARAM_SIZE, AT(ring_size), "512k", .min = 4 << 10, .max = 1 << 30,
     .help = "The size to which the ring from one process to another may grow, within the pool. "
             "The host's first rank decides it."},
    {"btl_sm_pool_size", PARAM_SIZE, AT(pool_size), "4m", .max = 1 << 30,
     .help = "The shared memory for a process's busiest outgoing rings. The others have 10 KiB "
             "each. The host's first rank decides it."},
    {"btl_sm_slots_size", PARAM_SIZE, AT(slots_size), "1m", .max = 1 << 30,
     .help = "The shared memory in which a process leaves data for the host's other ranks in a "
             "collective. What finds no room there goes as messages. The host's first rank decides "
             "it, and "
             "all ranks together get at most a sixteenth of its `ulimit -v`."},
    {"btl_sm_max_send_size", PARAM_SIZE, AT(max_send_size), "32k", .min = 256, .max = 1 << 30,
     .help = "The longest fragment of a pipelined copy, at most a quarter of the ring."},
    {"btl_sm_single_copy_mechanism", PARAM_CHOICE, AT(single_copy), "cma", .choices = "cma,none",
     .help = "Whether large messages may be moved by process_vm_readv and process_vm_writev. For "
             "that, a rank lets its launcher's descendants trace it."},
    {"btl_sm_mapped_size", PARAM_SIZE, AT(mapped_size), "64g", .max = SIZE_MAX / 2,
     .help =
         "How much of other ranks' MPI_Alloc_mem memory a process keeps mapped, at most an eighth "
         "of `ulimit -v`. With 0 it maps none, and lets no rank map its own."},
    {"pml_ob1_uncached_stores", PARAM_CHOICE, AT(uncached), "auto", .choices = "auto,never,always",
     .help = "Whether data for one rank is written to shared memory by non-temporal stores. With "
             "auto, they are used on AMD's processors while they measure faster."},
};
const struct param_table sm_params = {params, LENGTH_OF(params)};

uint32_t sm_settings_area_bytes(const struct sm_settings *settings, uint32_t processes)
{
    enum { SHARE_OF_ADDRESS_SPACE = 16 };
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return (uint32_t)size_min(settings->slots_size,
                              limit.rlim_cur / SHARE_OF_ADDRESS_SPACE / processes);
}

size_t sm_settings_fit(const struct sm_settings *settings, uint32_t ring_bytes, uint32_t pool_bytes)
{
    enum { HEADER = CACHE_LINE - RING_STAMP };
    size_t packet = size_min(settings->max_send_size + HEADER, ring_max_packet(ring_bytes));
    param_adjust("btl_sm_ring_size", ring_bytes);
    param_adjust("btl_sm_pool_size", pool_bytes);
    param_adjust("btl_sm_max_send_size", packet - HEADER);
    return packet;
}
