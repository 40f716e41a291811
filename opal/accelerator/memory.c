/* Finds what kind of memory an address is in, and shares allocations with other processes (CUDA
 * IPC). */
#include "opal/accelerator/driver.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* This futex call only reads the word and wakes no thread. It gives EFAULT where a load would
 * crash. */
static bool host_can_read(const void *address)
{
    uintptr_t word = (uintptr_t)address / sizeof(int) * sizeof(int);
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, NULL, word, 0) == 0 ||
           errno != EFAULT;
}

static bool is_vmm_mapping(const void *address)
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
    /* Drivers differ in the width of these booleans. */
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

    /* Memory pools and explicit mappings in host memory may still be inaccessible to the CPU. */
    bool on_host = type == DRIVER_MEMORYTYPE_HOST;
    memory->on_device = managed || (type && !on_host) ||
                        (on_host && !memory->context && (pool || is_vmm_mapping(address)));
    memory->exportable = capable && !managed && !pool && !on_host;
    memory->managed = managed;
    memory->copies_are_synchronous = synchronous;
    return memory->on_device ? driver_check_version() : TERN_OK;
}

static enum tern_status wait_in_current_context(void)
{
    return accelerator_settings.synchronizes
               ? driver_check(driver.cuCtxSynchronize(), "cuCtxSynchronize")
               : DRIVER_CALL(cuStreamSynchronize, NULL);
}

static bool is_in_other_context(const struct accelerator_context *context)
{
    uint64_t id;
    return driver.cuCtxGetId(NULL, &id) == 0 && id != context->id;
}

/* The program's blocking copy to the device may return before the data has arrived, unless the
 * allocation has the SYNC_MEMOPS attribute. If that cannot be set, or the range reaches into other
 * allocations, this waits for the default stream instead. */
enum tern_status accelerator_prepare(struct accelerator_context *context,
                                     const struct accelerator_memory *memory, struct iovec range)
{
    bool may_mark = !accelerator_settings.synchronizes &&
                    accelerator_holds(memory, range.iov_base, range.iov_len);
    if (may_mark && memory->copies_are_synchronous)
        return TERN_OK;
    enum tern_status status = DRIVER_CALL(cuCtxPushCurrent_v2, context->handle);
    if (status != TERN_OK)
        return status;
    bool marked = may_mark && driver.cuPointerSetAttribute(
                                  &(unsigned){1}, DRIVER_POINTER_SYNC_MEMOPS, range.iov_base) == 0;
    if (!marked)
        status = wait_in_current_context();
    driver.cuCtxPopCurrent_v2(&(void *){NULL});

    /* The program may work on such memory in a context that is not the one that Tern takes. */
    bool is_shared = memory->managed || !memory->context;
    return status == TERN_OK && !marked && is_shared && is_in_other_context(context)
               ? wait_in_current_context()
               : status;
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
