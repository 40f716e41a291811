/* Whether the program uses a GPU, and what kind of memory an address is in.
 *
 * Tern follows the program: it calls CUDA's driver only once that is in the process, which may be
 * long after start-up, and it works only in contexts that hold the program's buffers. The driver
 * belongs to the process, so this state does too. Any thread may call. */
#ifndef TERN_OPAL_ACCELERATOR_ACCELERATOR_H
#define TERN_OPAL_ACCELERATOR_ACCELERATOR_H

#include "opal/param/param.h"

enum accelerator_choice { ACCELERATOR_AUTO, ACCELERATOR_NONE };

struct accelerator_settings {
    bool preloads;
    enum accelerator_choice choice;
    bool synchronizes;
    size_t staging_buffers, staging_bytes, eager_bytes, shared_bytes;
};

extern struct accelerator_settings accelerator_settings;
extern const struct param_table accelerator_params;

/* Call the first before the library loads its own modules, and the second afterwards. Without
 * accelerator_open, every buffer counts as host memory. The same holds if a parameter is bad, which
 * the caller must check. */
void accelerator_open(void);
void accelerator_ignore_own_libraries(void);
void accelerator_close(void);

/* Points to a pointer that is null as long as CUDA's driver cannot have been loaded. See driver.c.
 */
extern void *const *accelerator_trigger;

static ALWAYS_INLINE bool accelerator_may_be_used(void)
{
    return __atomic_load_n(__atomic_load_n(&accelerator_trigger, __ATOMIC_RELAXED),
                           __ATOMIC_RELAXED);
}

/* Whether there is a GPU that Tern can use. If not, status_text() says why. This loads and
 * initialises the driver, but creates no context. */
bool accelerator_is_usable(void);

/* The same, but if the program has not loaded the driver, this only checks for the device file,
 * which avoids the driver's slow start. */
bool accelerator_is_present(void);

/* By default, a thread that allocates, queries or synchronises breaks a graph that is being
 * captured. This directory lifts that rule around each of its calls. Tern's own threads call this
 * to lift it for good, which also covers the calls of network libraries. */
void accelerator_spare_captures(void);

struct accelerator_memory {
    bool on_device; /* or otherwise best left to the driver */
    bool managed;   /* the host's processor and every context reach it too */
    bool copies_are_synchronous;
    int device;
    void *context; /* the driver's; null for pools and mapped memory */
    uint64_t id;   /* of the allocation: unlike its address, never used again */
    char *base;
    size_t bytes;
};

/* TERN_DEVICE if neither the driver nor the processor can make sense of the address. */
enum tern_status accelerator_inspect(const void *address, struct accelerator_memory *memory);

static inline bool accelerator_host_reaches(const struct accelerator_memory *memory)
{
    return !memory->on_device || memory->managed;
}

static inline bool accelerator_holds(const struct accelerator_memory *memory, const void *address,
                                     size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)memory->base;
    return offset <= memory->bytes && bytes <= memory->bytes - offset;
}

#endif
