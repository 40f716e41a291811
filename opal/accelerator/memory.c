/* What an address is, and sharing an allocation with another process. */
#include "opal/accelerator/driver.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A futex wait reads a word, and reports a fault where a load would raise one. */
static bool host_can_read(const void *address)
{
    uintptr_t word = (uintptr_t)address / sizeof(int) * sizeof(int);
    return syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0}, NULL, 0) == 0 ||
           errno != EFAULT;
}

static bool is_mapped_by_hand(const void *address)
{
    uint64_t handle;
    if (driver.missing || driver.cuMemRetainAllocationHandle(&handle, address) != 0)
        return false;
    driver.cuMemRelease(handle);
    return true;
}

enum tern_status accelerator_inspect(const void *address, struct accelerator_memory *memory)
{
    static const int asked[] = {
        DRIVER_POINTER_MEMORY_TYPE,      DRIVER_POINTER_IS_MANAGED,
        DRIVER_POINTER_MEMPOOL_HANDLE,   DRIVER_POINTER_IS_LEGACY_CUDA_IPC_CAPABLE,
        DRIVER_POINTER_SYNC_MEMOPS,      DRIVER_POINTER_DEVICE_ORDINAL,
        DRIVER_POINTER_CONTEXT,          DRIVER_POINTER_BUFFER_ID,
        DRIVER_POINTER_RANGE_START_ADDR, DRIVER_POINTER_RANGE_SIZE};
    *memory = (struct accelerator_memory){0};
    if (!driver_is_loaded())
        return TERN_OK;
    /* Drivers differ on the width of a truth value. */
    uint64_t managed = 0, capable = 0, synchronous = 0;
    unsigned type = 0;
    void *pool = NULL;
    void *answers[] = {&type,
                       &managed,
                       (void *)&pool,
                       &capable,
                       &synchronous,
                       &memory->device,
                       (void *)&memory->context,
                       &memory->id,
                       (void *)&memory->base,
                       &memory->bytes};
    int result = driver.cuPointerGetAttributes(LENGTH_OF(asked), asked, answers, address);
    if (result)
        return result == DRIVER_NOT_INITIALIZED || host_can_read(address)
                   ? TERN_OK
                   : driver_check(result, "cuPointerGetAttributes");

    /* Pools and mappings that lie on the host need not be open to its processor. */
    bool on_host = type == DRIVER_MEMORYTYPE_HOST;
    memory->on_device = managed || (type && !on_host) ||
                        (on_host && !memory->context && (pool || is_mapped_by_hand(address)));
    memory->exportable = capable && !managed && !pool && !on_host;
    memory->copies_are_synchronous = synchronous;
    return memory->on_device ? driver_check_age() : TERN_OK;
}

/* A blocking copy to the device may return before its data has landed, unless the allocation is
 * marked. Where marking is refused, or the range reaches into other allocations, waiting for the
 * default stream does the same. */
enum tern_status accelerator_prepare(struct accelerator_context *context,
                                     const struct accelerator_memory *memory, struct iovec range)
{
    bool is_whole = accelerator_holds(memory, range.iov_base, range.iov_len);
    if (is_whole && memory->copies_are_synchronous && !accelerator_settings.synchronizes)
        return TERN_OK;
    enum tern_status status = DRIVER_CALL(cuCtxPushCurrent_v2, context->handle);
    if (status != TERN_OK)
        return status;
    if (accelerator_settings.synchronizes)
        status = driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize");
    else if (!is_whole || driver.cuPointerSetAttribute(&(unsigned){1}, DRIVER_POINTER_SYNC_MEMOPS,
                                                       range.iov_base))
        status = DRIVER_CALL(cuStreamSynchronize, NULL);
    driver.cuCtxPopCurrent_v2(&(void *){NULL});
    return status;
}

enum tern_status accelerator_export(const void *base, struct accelerator_handle *handle)
{
    return DRIVER_CALL(cuIpcGetMemHandle, handle, base);
}

enum tern_status accelerator_import(const struct accelerator_handle *handle, char **base)
{
    return DRIVER_CALL(cuIpcOpenMemHandle_v2, base, *handle,
                       DRIVER_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

void accelerator_end_import(char *base)
{
    driver.cuIpcCloseMemHandle(base);
}
