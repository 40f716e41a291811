#include "btl/ofi/tuning.h"

#include "btl/ofi/wire.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    RXM_QUEUE = 128, /* its default for each direction of a connection */
    RXM_SHARED_QUEUE = 4096,
    /* rxm asks the device for RXM_QUEUE completions for each queue of each process in the universe.
     * Soft-RoCE allows 32,767, and the adapters without shared queues about a million. */
    UNIVERSE_WITH_SHARED_QUEUE = 200,
    UNIVERSE_WITHOUT = 4000,
};

PRINTF_LIKE(3, 4)
static struct variable *suggest(struct ofi_tuning *tuning, const char *name, const char *format,
                                ...)
{
    struct variable *variable = &tuning->variables[tuning->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(variable->value, sizeof variable->value, format, arguments);
    va_end(arguments);
    variable->name = name;
    return variable;
}

static size_t users_number(const char *name, size_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

/* ---- The registration cache ---- */

/* The default monitor patches the allocator. The userfaultfd one never resolves a read fault, so a
 * program hangs when it reads the new part of a registered buffer that realloc has enlarged. */
static const char *safe_monitor(const struct ofi_machine *machine, uint32_t version,
                                enum ofi_library_cache *cache)
{
    *cache = OFI_CACHE_FOR_ALL;
    if (machine->has_kdreg2 && version >= FI_VERSION(2, 0))
        return "kdreg2";
    *cache = OFI_CACHE_FOR_PACKETS;
    enum ofi_userfaultfd needed =
        version >= FI_VERSION(2, 1) ? OFI_USER_FAULTS_ONLY : OFI_ALL_FAULTS;
    return machine->userfaultfd >= needed ? "userfaultfd" : NULL;
}

/* The two variables go as a pair: cxi refuses to open with a monitor but no room in the cache. It
 * is the one provider that needs the cache, as it would otherwise pin each packet. */
static void tune_cache(struct ofi_tuning *tuning, const struct ofi_machine *machine,
                       bool wants_cache, uint32_t version)
{
    const char *monitor = getenv("FI_MR_CACHE_MONITOR");
    if (monitor || getenv("FI_MR_CACHE_MAX_COUNT")) {
        bool is_off = (monitor && strcmp(monitor, "disabled") == 0) ||
                      !users_number("FI_MR_CACHE_MAX_COUNT", 1);
        tuning->cache = is_off ? OFI_CACHE_OFF : OFI_CACHE_FOR_ALL;
    } else if (wants_cache && (monitor = safe_monitor(machine, version, &tuning->cache))) {
        suggest(tuning, "FI_MR_CACHE_MONITOR", "%s", monitor);
    } else {
        tuning->cache = OFI_CACHE_OFF;
        suggest(tuning, "FI_MR_CACHE_MONITOR", "disabled");
        suggest(tuning, "FI_MR_CACHE_MAX_COUNT", "0");
    }
}

/* ---- rxm ---- */

static bool user_denies(const char *name)
{
    const char *text = getenv(name);
    return text && (*text == '0' || strcasecmp(text, "no") == 0 || strcasecmp(text, "off") == 0 ||
                    strcasecmp(text, "false") == 0);
}

/* A shared queue keeps pinned memory from growing with the job. It also avoids a crash: if a packet
 * has arrived unread when rxm closes a connection, rxm posts the buffer again, and without a shared
 * queue it does so on the endpoint that it has just freed. */
static void tune_rxm(struct ofi_tuning *tuning, const struct ofi_machine *machine, bool over_verbs,
                     size_t processes)
{
    const char *const sharing = "FI_OFI_RXM_USE_SRX", *const receives = "FI_OFI_RXM_MSG_RX_SIZE";
    bool shares = !user_denies(sharing) && (machine->has_shared_queues || getenv(sharing));
    size_t universe = size_min(processes, shares ? UNIVERSE_WITH_SHARED_QUEUE : UNIVERSE_WITHOUT);
    size_t queue = RXM_QUEUE; /* over tcp, the default would touch 64 MiB in every process */
    if (over_verbs && shares) {
        queue = size_min(size_max(processes * OFI_WINDOW, RXM_QUEUE), RXM_SHARED_QUEUE);
        suggest(tuning, sharing, "1");
        tuning->shares_receives = true;
    }
    suggest(tuning, receives, "%zu", queue);
    suggest(tuning, "FI_UNIVERSE_SIZE", "%zu", universe);
    tuning->rxm_receives = users_number(receives, queue) * (shares ? 1 : processes);
    tuning->counts_sends = users_number("FI_UNIVERSE_SIZE", universe) < processes;
}

/* ---- fork ---- */

/* Where the kernel does not copy pinned pages, a fork parts the parent from those that the adapter
 * uses, and efa aborts rather than allow that. Elsewhere, hiding them only harms the child. */
static void tune_fork(struct ofi_tuning *tuning, const struct ofi_machine *machine)
{
    tuning->hides_pinned_pages = !machine->copies_on_fork;
    if (tuning->hides_pinned_pages) {
        suggest(tuning, "RDMAV_FORK_SAFE", "1");
        return;
    }
    tuning->variables[tuning->count++] = (struct variable){"RDMAV_FORK_SAFE", .removes = true};
    tuning->variables[tuning->count++] = (struct variable){"IBV_FORK_SAFE", .removes = true};
}

void ofi_tune(struct ofi_tuning *tuning, const struct ofi_machine *machine,
              const struct exchange *job, const struct ofi_preferences *preferences,
              uint32_t library_version)
{
    *tuning = (struct ofi_tuning){0};
    bool on_slingshot = machine->has_slingshot && ofi_allows_provider(preferences, "cxi");
    bool over_verbs = machine->has_verbs && ofi_allows_provider(preferences, "verbs;ofi_rxm");
    tune_cache(tuning, machine, on_slingshot && preferences->caches, library_version);
    if (on_slingshot) {
        /* Without these, a closed registration's key still works while its pages are cached. */
        suggest(tuning, "FI_CXI_MR_MATCH_EVENTS", "1")->overrides = true;
        suggest(tuning, "FI_CXI_OPTIMIZED_MRS", "0");
    } else {
        tune_rxm(tuning, machine, over_verbs, job->size);
    }
    if (machine->has_verbs)
        tune_fork(tuning, machine);
    /* rxm would keep the connection to a lost peer, and its transfers could resume. */
    suggest(tuning, "FI_AV_REMOVE_CLEANUP", "1")->overrides = true;
    /* opx tells jobs apart by this, and otherwise gives most of them the same one. */
    if (job->id)
        suggest(tuning, "FI_OPX_UUID", "%016" PRIx64, job->id);
}
