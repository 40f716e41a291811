/* The variables that libfabric is set up with, and what follows from them. The library reads most
 * of them once in a process and before it names a provider, so they depend on the machine. */
#ifndef TERN_BTL_OFI_TUNING_H
#define TERN_BTL_OFI_TUNING_H

#include "btl/base/environment.h"
#include "btl/ofi/choice.h"
#include "btl/ofi/machine.h"

/* The state of libfabric's own registration cache. */
enum ofi_library_cache {
    OFI_CACHE_OFF,
    OFI_CACHE_FOR_PACKETS, /* its monitor is not safe for the program's memory */
    OFI_CACHE_FOR_ALL,
};

struct ofi_tuning {
    enum ofi_library_cache cache;
    bool hides_pinned_pages; /* from a forked child */
    /* For rxm over verbs: */
    bool shares_receives; /* among its connections */
    size_t rxm_receives;  /* the buffers that it posts, for all peers together */
    bool counts_sends;    /* its completion queue has no room for injects, which nothing limits */

    size_t count;
    struct variable variables[12];
};

void ofi_tune(struct ofi_tuning *tuning, const struct ofi_machine *machine,
              const struct exchange *job, const struct ofi_preferences *preferences,
              uint32_t library_version);

#endif
