/* Updates: accumulates and compare-and-swap, atomic for each element whoever makes them.
 *
 * A rank's part of a window begins in the mode OSC_BY_ATOMICS, where each element is changed by one
 * of the processor's atomic instructions. That suits counters, but not long vectors, wide or
 * unaligned elements, or memory that the updater has not mapped. The first such update takes the
 * part's mutex, and changes the mode for good: from then on, every update takes the mutex.
 *
 * An updater counts itself in its own control block, and then reads the mode. Whoever changes the
 * mode then reads those counts, and waits for each to be 0. So no atomic instruction is still to
 * come once the mutex is in charge. test/stress/models/window_update.pml checks this.
 *
 * Nothing here needs the engine's lock, except for single copy. */
#ifndef TERN_OMPI_OSC_UPDATE_H
#define TERN_OMPI_OSC_UPDATE_H

#include "ompi/coll/kernels.h"
#include "ompi/osc/window.h"

enum osc_update_mode { OSC_BY_ATOMICS, OSC_CHANGING_MODE, OSC_BY_MUTEX };

enum __attribute__((packed)) osc_action {
    OSC_COMBINE, /* by the kernel */
    OSC_ADD,     /* integers */
    OSC_REPLACE,
    OSC_READ,   /* it has no operands */
    OSC_SWAP_IF /* on one element. The operands are the new value, and then the expected one */
};

/* An operation, bound to a kind of element. */
struct osc_update {
    reduction_kernel *kernel;
    enum osc_action action;
    uint8_t width;
    uint8_t op, type; /* name it on the wire */
};

int osc_bind_update(struct osc_update *update, MPI_Op op, const struct type *type);
int osc_bind_swap(struct osc_update *update, const struct type *type);

/* From `op` and `type`. False if they name none. */
bool osc_rebind_update(struct osc_update *update, uint8_t op, uint8_t type);

static inline size_t osc_operand_bytes(const struct osc_update *update, size_t bytes)
{
    return update->action == OSC_READ ? 0 : update->action == OSC_SWAP_IF ? 2 * bytes : bytes;
}

/* What is to be updated. */
struct osc_place {
    const struct osc_window *window;
    struct osc_control *control;
    struct dt_buffer memory;
    enum osc_activity updater; /* OSC_PROGRAM or OSC_ENGINE */
    const struct osc_target
        *owner; /* null unless the addresses are that rank's: see single_copy.h */
};

/* Updates a range of the stream, of whole elements. Operands and results are packed, and `results`
 * may be null. A range of contiguous memory that is at most this long is changed wholly or not at
 * all. */
enum { OSC_UPDATE_PIECE = 64 << 10 };
int osc_apply_update(const struct osc_place *place, const struct osc_update *update,
                     size_t position, const void *operands, void *results, size_t bytes);

#endif
