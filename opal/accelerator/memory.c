/* Finds what kind of memory an address is in. */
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

int driver_find_buffer_id(const void *address, uint64_t *id)
{
    *id = 0;
    return driver.cuPointerGetAttributes(1, &(int){DRIVER_POINTER_BUFFER_ID}, &(void *){id},
                                         address);
}

bool driver_is_mapping(const void *address)
{
    uint64_t handle;
    if (driver.missing)
        return false;
    driver_relax();
    bool is_mapping = driver.cuMemRetainAllocationHandle(&handle, address) == 0;
    if (is_mapping)
        driver.cuMemRelease(handle);
    driver_restore();
    return is_mapping;
}

enum tern_status accelerator_inspect(const void *address, struct accelerator_memory *memory)
{
    static const int asked[] = {
        DRIVER_POINTER_MEMORY_TYPE, DRIVER_POINTER_IS_MANAGED,       DRIVER_POINTER_MEMPOOL_HANDLE,
        DRIVER_POINTER_SYNC_MEMOPS, DRIVER_POINTER_DEVICE_ORDINAL,   DRIVER_POINTER_CONTEXT,
        DRIVER_POINTER_BUFFER_ID,   DRIVER_POINTER_RANGE_START_ADDR, DRIVER_POINTER_RANGE_SIZE};
    *memory = (struct accelerator_memory){0};
    if (!driver_is_loaded())
        return TERN_OK;
    /* Drivers differ in the width of these booleans. */
    uint64_t managed = 0, synchronous = 0;
    unsigned type = 0;
    void *pool = NULL;
    void *answers[] = {&type,           &managed,
                       (void *)&pool,   &synchronous,
                       &memory->device, (void *)&memory->context,
                       &memory->id,     (void *)&memory->base,
                       &memory->bytes};
    int result = driver.cuPointerGetAttributes(LENGTH_OF(asked), asked, answers, address);
    if (result)
        return result == DRIVER_NOT_INITIALIZED || host_can_read(address)
                   ? TERN_OK
                   : driver_check(result, "cuPointerGetAttributes");

    /* Memory pools and explicit mappings in host memory may still be inaccessible to the CPU. */
    bool on_host = type == DRIVER_MEMORYTYPE_HOST;
    memory->on_device = managed || (type && !on_host) ||
                        (on_host && !memory->context && (pool || driver_is_mapping(address)));
    memory->managed = managed;
    memory->copies_are_synchronous = synchronous;
    return memory->on_device ? driver_check_version() : TERN_OK;
}
