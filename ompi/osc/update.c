#include "ompi/osc/update.h"

#include "ompi/coll/op.h"
#include "ompi/osc/single_copy.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_BY_ATOMICS = 8, /* elements */
    SHORT_STAGE = 4096,
    SPINS_FOR_MUTEX = 256,
    SWAP_OP = 0, /* on the wire, an operation is its distance from MPI_OP_NULL */
};

/* ---- Binding ---- */

static const struct type *named_type(uint8_t number)
{
    return type_named(address_add(NULL, TYPE_PREDEFINED_FIRST + number));
}

static COLD int refuse(MPI_Op op, const struct type *type)
{
    if (kernel_op_name(op))
        return reducer_bind_user(&(struct reducer){0}, op, (struct type *)type);
    if (op == MPI_REPLACE || op == MPI_NO_OP)
        return error_fail(MPI_ERR_TYPE,
                          "an accumulate needs a datatype whose elements all have one type");
    return error_fail(MPI_ERR_OP, op == MPI_OP_NULL
                                      ? "the operation is MPI_OP_NULL"
                                      : "an accumulate cannot use a user-defined operation");
}

static struct osc_update on_elements(const struct type *type, enum osc_action action)
{
    return (struct osc_update){.action = action,
                               .width = (uint8_t)type->element.width,
                               .type = (uint8_t)((uintptr_t)type->basic - TYPE_PREDEFINED_FIRST)};
}

int osc_bind_update(struct osc_update *update, MPI_Op op, const struct type *type)
{
    bool is_integer = type->element.kind == TYPE_SIGNED || type->element.kind == TYPE_UNSIGNED;
    *update = on_elements(type, op == MPI_REPLACE             ? OSC_REPLACE
                                : op == MPI_NO_OP             ? OSC_READ
                                : op == MPI_SUM && is_integer ? OSC_ADD
                                                              : OSC_COMBINE);
    update->op = (uint8_t)((uintptr_t)op - (uintptr_t)MPI_OP_NULL);
    if (type->basic == MPI_DATATYPE_NULL ||
        (update->action == OSC_COMBINE && !(update->kernel = kernel_find(op, type))))
        return refuse(op, type);
    return MPI_SUCCESS;
}

int osc_bind_swap(struct osc_update *update, const struct type *type)
{
    enum type_kind kind = type->element.kind;
    *update = on_elements(type, OSC_SWAP_IF);
    update->op = SWAP_OP;
    if (type->permanent && (kind == TYPE_SIGNED || kind == TYPE_UNSIGNED || kind == TYPE_LOGICAL ||
                            kind == TYPE_BYTE || kind == TYPE_CHARACTER))
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_TYPE,
                      "compare-and-swap needs a predefined type of integers, logicals or bytes");
}

bool osc_rebind_update(struct osc_update *update, uint8_t op, uint8_t type)
{
    const struct type *named = named_type(type);
    return named && (op == SWAP_OP ? osc_bind_swap(update, named)
                                   : osc_bind_update(update, address_add(MPI_OP_NULL, op),
                                                     named)) == MPI_SUCCESS;
}

/* ---- By the processor's atomics ---- */

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define DEFINE_UPDATE_WORD(word)                                                                   \
    static ALWAYS_INLINE void update_##word(const struct osc_update *update, word *memory,         \
                                            const char *operands, char *result)                    \
    {                                                                                              \
        word operand = 0, old, next;                                                               \
        if (update->action != OSC_READ)                                                            \
            memcpy(&operand, operands, sizeof operand);                                            \
        if (update->action == OSC_ADD) {                                                           \
            old = __atomic_fetch_add(memory, operand, __ATOMIC_SEQ_CST);                           \
        } else if (update->action == OSC_REPLACE) {                                                \
            old = __atomic_exchange_n(memory, operand, __ATOMIC_SEQ_CST);                          \
        } else if (update->action == OSC_SWAP_IF) {                                                \
            memcpy(&old, operands + sizeof operand, sizeof old);                                   \
            __atomic_compare_exchange_n(memory, &old, operand, false, __ATOMIC_SEQ_CST,            \
                                        __ATOMIC_SEQ_CST);                                         \
        } else {                                                                                   \
            old = __atomic_load_n(memory, __ATOMIC_SEQ_CST);                                       \
            for (bool is_done = update->action == OSC_READ; !is_done;) {                           \
                update->kernel(&next, &operand, &old, sizeof old);                                 \
                is_done = __atomic_compare_exchange_n(memory, &old, next, true, __ATOMIC_SEQ_CST,  \
                                                      __ATOMIC_SEQ_CST);                           \
            }                                                                                      \
        }                                                                                          \
        if (result)                                                                                \
            memcpy(result, &old, sizeof old);                                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_UPDATE_WORD(uint8_t)
DEFINE_UPDATE_WORD(uint16_t)
DEFINE_UPDATE_WORD(uint32_t)
DEFINE_UPDATE_WORD(uint64_t)

static ALWAYS_INLINE void update_word(const struct osc_update *update, void *memory,
                                      const char *operands, char *result)
{
    if (update->width == sizeof(uint64_t))
        update_uint64_t(update, memory, operands, result);
    else if (update->width == sizeof(uint32_t))
        update_uint32_t(update, memory, operands, result);
    else if (update->width == sizeof(uint16_t))
        update_uint16_t(update, memory, operands, result);
    else
        update_uint8_t(update, memory, operands, result);
}

static ALWAYS_INLINE bool try_atomics(const struct osc_place *place,
                                      const struct osc_update *update, size_t position,
                                      const char *operands, char *results, size_t bytes)
{
    char *memory = address_add(place->memory.base, (ptrdiff_t)position);
    size_t width = update->width;
    if (place->memory.layout || place->owner || bytes > MOST_BY_ATOMICS * width ||
        width > sizeof(uint64_t) || (width | (uintptr_t)memory) & (width - 1) ||
        atomic_load_explicit(&place->control->update_mode, memory_order_relaxed) != OSC_BY_ATOMICS)
        return false;
    atomic_uint *count = &place->window->control->activities[place->updater];
    atomic_fetch_add(count, 1);
    bool is_allowed = atomic_load(&place->control->update_mode) == OSC_BY_ATOMICS;
    for (size_t at = 0; is_allowed && at < bytes; at += width)
        update_word(update, memory + at, address_add(operands, (ptrdiff_t)at),
                    results ? results + at : NULL);
    if (UNLIKELY(runtime.threaded))
        atomic_fetch_sub_explicit(count, 1, memory_order_release);
    else
        atomic_store_explicit(count, 0, memory_order_release);
    return is_allowed;
}

/* ---- Under the mutex ---- */

static COLD int change_mode(const struct osc_place *place)
{
    place->control->update_mode = OSC_CHANGING_MODE;
    int error = osc_await_neighbours(&place->window->segment, OSC_PROGRAM);
    if (error || (error = osc_await_neighbours(&place->window->segment, OSC_ENGINE)))
        return error;
    place->control->update_mode = OSC_BY_MUTEX;
    return MPI_SUCCESS;
}

/* The mutex is robust, so the death of its holder frees it. The operations of a rank that has died
 * may be incomplete in any case. */
static int lock_for_update(const struct osc_place *place)
{
    pthread_mutex_t *mutex = &place->control->mutex;
    int code = pthread_mutex_trylock(mutex);
    for (int spins = 0; UNLIKELY(code == EBUSY); spins++) {
        cpu_relax();
        code = spins < SPINS_FOR_MUTEX ? pthread_mutex_trylock(mutex) : pthread_mutex_lock(mutex);
    }
    if (UNLIKELY(code == EOWNERDEAD))
        code = pthread_mutex_consistent(mutex);
    if (UNLIKELY(code))
        return error_fail(MPI_ERR_INTERN, "cannot lock the window for an accumulate: %s",
                          strerror(code));
#ifdef __SANITIZE_THREAD__
    /* Another process may have awaited this one's last atomics, which the sanitizer cannot see. */
    (void)atomic_load(&place->window->control->activities[OSC_PROGRAM]);
    (void)atomic_load(&place->window->control->activities[OSC_ENGINE]);
#endif
    int error =
        LIKELY(place->control->update_mode == OSC_BY_MUTEX) ? MPI_SUCCESS : change_mode(place);
    if (UNLIKELY(error))
        pthread_mutex_unlock(mutex);
    return error;
}

/* False if the values are as they were. */
static bool update_values(const struct osc_update *update, char *values, const char *operands,
                          char *results, size_t bytes)
{
    bool changes = update->action != OSC_READ &&
                   (update->action != OSC_SWAP_IF || memcmp(values, operands + bytes, bytes) == 0);
    if (results)
        copy_bytes(results, values, bytes);
    if (changes && update->action == OSC_ADD)
        kernel_find(MPI_SUM, named_type(update->type))(values, operands, values, bytes);
    else if (changes && update->action == OSC_COMBINE)
        update->kernel(values, operands, values, bytes);
    else if (changes)
        copy_bytes(values, operands, bytes);
    return changes;
}

static bool move(const struct osc_place *place, enum bml_direction direction, size_t position,
                 char *stage, size_t bytes)
{
    if (!place->owner)
        return direction == BML_GET ? dt_pack(&place->memory, position, stage, bytes)
                                    : dt_unpack(&place->memory, position, stage, bytes);
    struct dt_buffer here =
        dt_contiguous(address_add(stage, -(ptrdiff_t)position), position + bytes);
    return osc_single_copy(place->owner, direction, &here, &place->memory,
                           (struct span){position, position + bytes});
}

/* Without a stage, it works in place. */
static int update_piece(const struct osc_place *place, const struct osc_update *update,
                        size_t position, const char *operands, char *results, size_t bytes,
                        char *stage)
{
    int error = lock_for_update(place);
    if (error)
        return error;
    if (!stage)
        update_values(update, address_add(place->memory.base, (ptrdiff_t)position), operands,
                      results, bytes);
    else if (!move(place, BML_GET, position, stage, bytes) ||
             (update_values(update, stage, operands, results, bytes) &&
              !move(place, BML_PUT, position, stage, bytes)))
        error = MPI_ERR_OTHER;
    pthread_mutex_unlock(&place->control->mutex);
    return error;
}

/* Other ranks get a turn between the pieces. A layout in host memory is staged in the L1 cache. */
static NOINLINE int update_by_mutex(const struct osc_place *place, const struct osc_update *update,
                                    size_t position, const char *operands, char *results,
                                    size_t bytes)
{
    _Alignas(CACHE_LINE) char short_stage[SHORT_STAGE];
    char *stage = NULL, *allocated = NULL;
    size_t piece = OSC_UPDATE_PIECE;
    if (bytes > SHORT_STAGE && (place->owner || dt_is_on_device(&place->memory))) {
        if (!(stage = allocated = malloc(piece)))
            return error_no_memory();
    } else if (place->owner || place->memory.layout) {
        stage = short_stage;
        piece = SHORT_STAGE;
    }
    if (bytes > piece)
        piece -= piece % update->width;
    int error = MPI_SUCCESS;
    for (size_t at = 0; !error && at < bytes; at += piece)
        error = update_piece(place, update, position + at, address_add(operands, (ptrdiff_t)at),
                             results ? results + at : NULL, size_min(piece, bytes - at), stage);
    if (allocated)
        free(allocated);
    return error;
}

int osc_apply_update(const struct osc_place *place, const struct osc_update *update,
                     size_t position, const void *operands, void *results, size_t bytes)
{
    return LIKELY(try_atomics(place, update, position, operands, results, bytes))
               ? MPI_SUCCESS
               : update_by_mutex(place, update, position, operands, results, bytes);
}
