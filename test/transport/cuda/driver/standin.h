/* A strict stand-in for libcuda.so.1, and what it offers beyond the driver's interface.
 *
 * The host faults on its device memory. Queued work runs only after several queries or at a
 * synchronisation. A call that breaks a documented rule gets the documented error, is reported on
 * standard error and is counted; what the driver leaves undefined aborts the process.
 *
 * Settings are environment variables, each CUDA_STANDIN_ and one of these:
 *
 *     DEVICES=N     there are N devices (default 2, at most 8)
 *     CAPACITY=N    a process may hold N bytes on each device (default 4 GiB)
 *     PINNABLE=N    a process may pin N bytes
 *     HMM=1         the devices say that they reach pageable memory
 *     MAX_PITCH=N   the greatest pitch of a 2-D or 3-D copy
 *     DELAY=N       queued work waits for up to N queries (default 4)
 *     NO_EXPORT=1   cuIpcGetMemHandle fails
 *     NO_IMPORT=1   cuIpcOpenMemHandle fails
 *     NO_REGISTER=1 cuMemHostRegister is not supported
 *     NO_PEERS=1    devices cannot reach each other's memory
 *     NO_IMEX=1     fabric handles cannot be imported
 *     NO_DMABUF=1   there is no dma-buf
 *     NO_FLAGS=1    cuCtxSetFlags fails
 *     DENY_IPC=1    the attribute that says that memory is capable of IPC is always false
 *     ODD_PITCH=1   2-D and 3-D copies within devices refuse pitches unlike cuMemAllocPitch's
 *     NO_PTX=1      cuModuleLoadData finds no compiler
 *     FAIL=TEXT     as standin_fail
 *     TRACE=1       prints each call */
#ifndef TEST_TRANSPORT_CUDA_DRIVER_STANDIN_H
#define TEST_TRANSPORT_CUDA_DRIVER_STANDIN_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A name that begins with "cu" counts the calls of every function that begins so, or with "$" after
 * it of that function alone, whatever its version. The others:
 *
 *     so far:  "misuses", "contexts made", "copies", "kernels", "pageable copies",
 *              "bytes to host", "bytes to device", "bytes between devices", "failures injected",
 *              "implicit waits"
 *     now:     "contexts", "retains", "streams", "events", "modules", "allocations", "handles",
 *              "imports", "pinned bytes", "in flight", "pushed contexts", "pools"
 *
 * "bytes with file INODE" were copied to or from registered mappings of that file.
 *
 * With "most " before one of the second kind: its greatest value since that was last asked. */
long standin_count(const char *name);

/* "PREFIX:N:ERROR[:HOW]" makes the Nth call from now of a function beginning with PREFIX return
 * that error number. The prefix "work" stands for asynchronous copies and launches. HOW is
 *
 *     always   so does every later call of those functions
 *     sticky   so does every later call that needs a context, and queued work is lost
 *     fatal    as sticky, and questions about pointers fail too
 *
 * An empty text puts an end to the failures. */
void standin_fail(const char *text);

/* Queues `thread` as a kernel on a CUstream, for device code that was compiled for the host.
 * It gets a copy of the `size` bytes at `argument`. Returns a CUresult. */
int standin_launch(void (*thread)(const void *argument), const void *argument, unsigned long size,
                   unsigned blocks, unsigned threads, void *stream);

/* Queues a kernel on a CUstream that runs until standin_release, as one that waits for a message
 * does. Meanwhile a call that waits for it, or is documented to be liable to, aborts the process.
 */
int standin_hold(void *stream);
void standin_release(void);

struct standin_index {
    unsigned x;
};

/* For the thread of a kernel that is running: threadIdx, blockIdx, blockDim or gridDim. */
struct standin_index standin_place(int which) __attribute__((pure));

/* Must precede each access of a kernel to memory. */
void standin_access(const void *address, unsigned long size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
