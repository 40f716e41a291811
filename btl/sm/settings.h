/* The shared-memory transport's parameters. */
#ifndef TERN_BTL_SM_SETTINGS_H
#define TERN_BTL_SM_SETTINGS_H

#include "opal/param/param.h"

enum sm_single_copy { SM_CMA, SM_NO_SINGLE_COPY };
enum sm_uncached { SM_UNCACHED_AUTO, SM_UNCACHED_NEVER, SM_UNCACHED_ALWAYS };

struct sm_settings {
    size_t eager_limit, ring_size, pool_size, max_send_size, mapped_size, slots_size;
    enum sm_single_copy single_copy;
    enum sm_uncached uncached;
};

extern const struct param_table sm_params;

/* Returns the longest packet for rings of up to this size, and records the values in force. */
size_t sm_settings_fit(const struct sm_settings *settings, uint32_t ring_bytes,
                       uint32_t pool_bytes);

/* Every process maps all the areas, so under a limit on address space they are smaller. */
uint32_t sm_settings_area_bytes(const struct sm_settings *settings, uint32_t processes);

#endif
