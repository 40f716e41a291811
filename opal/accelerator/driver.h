/* The part of CUDA's driver interface that Tern calls, declared here so that building needs no
 * toolkit. A test compares it with cuda.h. Device addresses are pointers, as Tern needs unified
 * addressing anyway. Private to this directory. */
#ifndef TERN_OPAL_ACCELERATOR_DRIVER_H
#define TERN_OPAL_ACCELERATOR_DRIVER_H

#include "opal/accelerator/sharing.h"

enum {
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_NOT_INITIALIZED = 3,
    DRIVER_STUB_LIBRARY = 34,
    DRIVER_NO_DEVICE = 100,
    DRIVER_NOT_READY = 600,
    DRIVER_SYSTEM_DRIVER_MISMATCH = 803,

    DRIVER_MEMORYTYPE_HOST = 1,
    DRIVER_MEMORYTYPE_DEVICE = 2,
    DRIVER_MEMORYTYPE_UNIFIED = 4,

    DRIVER_POINTER_CONTEXT = 1,
    DRIVER_POINTER_MEMORY_TYPE = 2,
    DRIVER_POINTER_SYNC_MEMOPS = 6,
    DRIVER_POINTER_BUFFER_ID = 7,
    DRIVER_POINTER_IS_MANAGED = 8,
    DRIVER_POINTER_DEVICE_ORDINAL = 9,
    DRIVER_POINTER_IS_LEGACY_CUDA_IPC_CAPABLE = 10,
    DRIVER_POINTER_RANGE_START_ADDR = 11,
    DRIVER_POINTER_RANGE_SIZE = 12,
    DRIVER_POINTER_ALLOWED_HANDLE_TYPES = 14,
    DRIVER_POINTER_MEMPOOL_HANDLE = 17,
    DRIVER_POINTER_MAPPING_SIZE = 18,
    DRIVER_POINTER_MAPPING_BASE_ADDR = 19,
    DRIVER_POINTER_MEMORY_BLOCK_ID = 20,

    DRIVER_INVALID_DEVICE = 101,
    DRIVER_PEER_ACCESS_UNSUPPORTED = 217,
    DRIVER_NOT_PERMITTED = 800,
    DRIVER_NOT_SUPPORTED = 801,

    DRIVER_CTX_SYNC_MEMOPS = 0x80,
    DRIVER_STREAM_CAPTURE_MODE_RELAXED = 2,
    DRIVER_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED = 124,
    DRIVER_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD = 1,
    DRIVER_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
    DRIVER_MEM_HANDLE_TYPE_FABRIC = 8,
    DRIVER_MEM_LOCATION_TYPE_DEVICE = 1,
    DRIVER_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,

    DRIVER_STREAM_NON_BLOCKING = 1,
    DRIVER_EVENT_DISABLE_TIMING = 2,
    DRIVER_MEMHOSTALLOC_PORTABLE = 1,
    DRIVER_MEMHOSTALLOC_DEVICEMAP = 2,
    DRIVER_MEMHOSTREGISTER_PORTABLE = 1,
    DRIVER_MEMHOSTREGISTER_DEVICEMAP = 2,
    DRIVER_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,

    DRIVER_DEVICE_CPU = -1,
    DRIVER_DEVICE_INVALID = -2,
    DRIVER_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS = 89,
    DRIVER_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS = 88,
    DRIVER_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES = 100,
    DRIVER_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION = 2,
    DRIVER_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION = 4,
};

struct driver_copy_side {
    size_t x, y, z, level;
    int memory_type;
    const void *host, *device, *array, *reserved;
    size_t pitch, height;
};

struct driver_copy_3d {
    struct driver_copy_side from, to;
    size_t width, height, depth;
};

struct driver_access {
    int location_type, device, flags;
};

/* Each is named as the library exports it: without _v2, some would be an older interface. */
#define DRIVER_FUNCTIONS(F)                                                                        \
    F(cuPointerGetAttributes, unsigned, const int *, void **, const void *)                        \
    F(cuGetErrorName, int, const char **)                                                          \
    F(cuGetErrorString, int, const char **)                                                        \
    F(cuInit, unsigned)                                                                            \
    F(cuDeviceGetCount, int *)                                                                     \
    F(cuDeviceGet, int *, int)                                                                     \
    F(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    F(cuDevicePrimaryCtxRelease_v2, int)                                                           \
    F(cuCtxGetId, void *, uint64_t *)                                                              \
    F(cuCtxPushCurrent_v2, void *)                                                                 \
    F(cuCtxPopCurrent_v2, void **)                                                                 \
    F(cuCtxSynchronize, void)                                                                      \
    F(cuCtxGetStreamPriorityRange, int *, int *)                                                   \
    F(cuPointerSetAttribute, const void *, int, const void *)                                      \
    F(cuMemRetainAllocationHandle, uint64_t *, const void *)                                       \
    F(cuMemRelease, uint64_t)                                                                      \
    F(cuMemAlloc_v2, char **, size_t)                                                              \
    F(cuMemFree_v2, void *)                                                                        \
    F(cuMemHostAlloc, char **, size_t, unsigned)                                                   \
    F(cuMemFreeHost, void *)                                                                       \
    F(cuMemHostRegister_v2, void *, size_t, unsigned)                                              \
    F(cuMemHostUnregister, void *)                                                                 \
    F(cuMemHostGetDevicePointer_v2, void **, void *, unsigned)                                     \
    F(cuMemRangeGetAttribute, void *, size_t, int, const void *, size_t)                           \
    F(cuDeviceGetAttribute, int *, int, int)                                                       \
    F(cuMemcpyAsync, void *, const void *, size_t, void *)                                         \
    F(cuMemcpy3DAsync_v2, const struct driver_copy_3d *, void *)                                   \
    F(cuStreamCreateWithPriority, void **, unsigned, int)                                          \
    F(cuStreamDestroy_v2, void *)                                                                  \
    F(cuStreamSynchronize, void *)                                                                 \
    F(cuEventCreate, void **, unsigned)                                                            \
    F(cuEventRecord, void *, void *)                                                               \
    F(cuEventQuery, void *)                                                                        \
    F(cuEventDestroy_v2, void *)                                                                   \
    F(cuIpcGetMemHandle, struct accelerator_handle *, const void *)                                \
    F(cuIpcOpenMemHandle_v2, char **, struct accelerator_handle, unsigned)                         \
    F(cuIpcCloseMemHandle, void *)                                                                 \
    F(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    F(cuMemGetAddressRange_v2, char **, size_t *, const void *)                                    \
    F(cuMemGetHandleForAddressRange, void *, const void *, size_t, int, uint64_t)                  \
    F(cuMemExportToShareableHandle, void *, uint64_t, int, uint64_t)                               \
    F(cuMemImportFromShareableHandle, uint64_t *, const void *, int)                               \
    F(cuMemAddressReserve, char **, size_t, size_t, void *, uint64_t)                              \
    F(cuMemAddressFree, void *, size_t)                                                            \
    F(cuMemMap, void *, size_t, size_t, uint64_t, uint64_t)                                        \
    F(cuMemUnmap, void *, size_t)                                                                  \
    F(cuMemSetAccess, void *, size_t, const struct driver_access *, size_t)                        \
    F(cuMemPoolExportToShareableHandle, void *, void *, int, uint64_t)                             \
    F(cuMemPoolImportFromShareableHandle, void **, const void *, int, uint64_t)                    \
    F(cuMemPoolExportPointer, struct accelerator_handle *, const void *)                           \
    F(cuMemPoolImportPointer, char **, void *, const struct accelerator_handle *)                  \
    F(cuMemPoolSetAccess, void *, const struct driver_access *, size_t)                            \
    F(cuMemPoolDestroy, void *)                                                                    \
    F(cuCtxGetFlags, unsigned *)                                                                   \
    F(cuThreadExchangeStreamCaptureMode, int *)                                                    \
    F(cuModuleLoadData, void **, const void *)                                                     \
    F(cuModuleGetFunction, void **, void *, const char *)                                          \
    F(cuModuleUnload, void *)                                                                      \
    F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)

#define DRIVER_MEMBER(name, ...) int (*(name))(__VA_ARGS__);
struct driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    int (*cuCtxSetFlags)(unsigned); /* null before CUDA 12.1 */
    const char *missing;            /* a function that this driver is too old for; or null */
};
#undef DRIVER_MEMBER

/* Valid once driver_is_loaded has been true. */
extern struct driver driver;

bool driver_is_loaded(void);

/* TERN_OK for success, else TERN_DEVICE with the driver's own message. */
enum tern_status driver_check(int result, const char *call);

#define DRIVER_CALL(name, ...) driver_check(driver.name(__VA_ARGS__), #name)

/* Fails for a driver that lacks a function. */
enum tern_status driver_check_version(void);

/* Calls between these two leave the program's graph captures alone. They may be nested. */
void driver_relax(void);
void driver_restore(void);

/* The same, and they make the context current. After success, driver_pop must follow. */
enum tern_status driver_push(const struct accelerator_context *context);
void driver_pop(void);

/* These two return the driver's result. The id is 0 if nothing is allocated there. */
int driver_find_buffer_id(const void *address, uint64_t *id);
int driver_allocate_pinned(char **base, size_t bytes);

/* Whether the address was mapped by cuMemMap. */
bool driver_is_mapping(const void *address);

/* In the current context: on return, no blocking copy that has returned is still under way. */
enum tern_status driver_settle_copies(void);

struct accelerator_event {
    struct accelerator_event *next;
    struct accelerator_context *context;
    void *handle;
    enum accelerator_stream stream;
};

/* Not between enter and leave. */
void accelerator_spare_event(struct accelerator_event *event);

#endif
