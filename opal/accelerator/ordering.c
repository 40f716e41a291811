/* Orders a message after the program's earlier work on its buffer.
 *
 * The program's blocking copy to a device may return before the data has arrived, unless the
 * allocation or the context has SYNC_MEMOPS. Tern marks the allocation where it can, as the mark
 * on a context slows all of the program's blocking copies. Waiting is the last resort. */
#include "opal/accelerator/driver.h"

#include <pthread.h>

/* Held from setting the flag until earlier copies have ended, as others trust the flag. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Driver 580 synchronises the whole context to set the flag, which breaks any graph capture in it.
 * But cuda.h promises nothing for copies that are under way, so Tern waits for those itself. */
enum tern_status driver_settle_copies(void)
{
    pthread_mutex_lock(&mutex);
    unsigned flags = 0;
    bool has_flags = driver.cuCtxSetFlags && driver.cuCtxGetFlags(&flags) == 0;
    enum tern_status status = TERN_OK;
    if (!has_flags || !(flags & DRIVER_CTX_SYNC_MEMOPS)) {
        bool flagged = has_flags && driver.cuCtxSetFlags(flags | DRIVER_CTX_SYNC_MEMOPS) == 0;
        status = DRIVER_CALL(cuStreamSynchronize, NULL);
        if (status != TERN_OK && flagged)
            driver.cuCtxSetFlags(flags);
    }
    pthread_mutex_unlock(&mutex);
    return status;
}

static enum tern_status settle_current_context(void)
{
    return accelerator_settings.synchronizes
               ? driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize")
               : driver_settle_copies();
}

static bool is_in_other_context(const struct accelerator_context *context)
{
    uint64_t id;
    return driver.cuCtxGetId(NULL, &id) == 0 && id != context->id;
}

enum tern_status accelerator_prepare(struct accelerator_context *context,
                                     const struct accelerator_memory *memory, struct iovec range)
{
    /* Memory without a context cannot be marked. On a pool's memory the driver accepts and reports
     * the mark, but its copies ignore it. */
    bool may_mark = !accelerator_settings.synchronizes && memory->context &&
                    accelerator_holds(memory, range.iov_base, range.iov_len);
    if (may_mark && memory->copies_are_synchronous)
        return TERN_OK;
    driver_relax();
    bool marked = false;
    enum tern_status status = driver_push(context);
    if (status == TERN_OK) {
        marked = may_mark && driver.cuPointerSetAttribute(
                                 &(unsigned){1}, DRIVER_POINTER_SYNC_MEMOPS, range.iov_base) == 0;
        status = marked ? TERN_OK : settle_current_context();
        driver_pop();
    }
    /* The program may work on such memory in a context that is not the one that Tern takes. */
    bool is_shared = memory->managed || !memory->context;
    if (status == TERN_OK && !marked && is_shared && is_in_other_context(context))
        status = settle_current_context();
    driver_restore();
    return status;
}
