/* Buffers of every kind of memory and layout, for tests that use only the driver's interface and
 * so run on a real driver too. No function here needs a current context, or leaves another. */
#ifndef TEST_TRANSPORT_CUDA_GPU_H
#define TEST_TRANSPORT_CUDA_GPU_H

#include "test/support/harness.h"

#include <cuda.h>

#define CU(call) CHECK_EQUAL(call, CUDA_SUCCESS)

enum { KIB = 1 << 10, MIB = 1 << 20 };

enum kind {
    HOST,
    PINNED,
    REGISTERED,
    DEVICE,
    MANAGED,
    POOL,
    MAPPED,         /* by cuMemMap, in two pieces that the buffer straddles */
    MAPPED_ON_HOST, /* likewise; the host holds it, but only the device may touch it */
    OTHER_DEVICE,
    OTHER_CONTEXT,
    KINDS
};

enum shape { LINE, ROWS, COLUMN, ODD, BOX, INDEXED, STRUCT, BACKWARDS, ABSOLUTE, SHAPES };

struct buffer {
    void *address; /* these three are what MPI gets */
    int count;
    MPI_Datatype type;
    size_t bytes;

    enum kind kind;
    enum shape shape;
    char *memory; /* the whole allocation, gaps and margins included */
    size_t size;
    struct block {
        size_t offset, size;
    } * blocks; /* where the stream lies in it, worked out without MPI */
    size_t block_count;
};

/* Makes device 0's primary context current, and at exit checks that nothing leaked. */
void gpu_start(void);
CUcontext gpu_context(enum kind kind);
void gpu_destroy_other_context(void);
bool gpu_offers(enum kind kind);

/* From now on POOL and MAPPED memory is made for this type of shareable handle, and from a new
 * pool. It skips the case if the driver has no such type. The variable GPU_TEST_HANDLES may give
 * the type's number to begin with. */
enum handles { NO_HANDLES, DESCRIPTORS, FABRIC_HANDLES = 8 };
void gpu_ask_for_handles(enum handles type);

/* Puts new physical memory under the second half of MAPPED memory. */
void gpu_remap(void *memory, size_t size);

void *gpu_allocate(enum kind kind, size_t size);
void gpu_free(enum kind kind, void *memory, size_t size);
/* Copies on a stream that orders with no other, and waits for that stream alone. */
void gpu_copy(enum kind kind, void *to, const void *from, size_t size);

/* A new file for all ranks, which goes when it is closed. */
MPI_File gpu_open_file(void);

/* See driver/standin.h. On a real driver, gpu_needs_standin skips the case. */
bool gpu_is_standin(void);
void gpu_needs_standin(void);
long gpu_count(const char *name);
void gpu_fail(const char *text);

/* A real driver counts nothing, so there `count` is only evaluated. */
#define CHECK_COUNT(count, expected)                                                               \
    do {                                                                                           \
        if (gpu_is_standin())                                                                      \
            CHECK_EQUAL(count, expected);                                                          \
        else                                                                                       \
            (void)(count);                                                                         \
    } while (0)

/* Starts a kernel on the default stream that runs until gpu_release, as one that waits for a
 * message does. The case fails if anything has waited for it meanwhile. */
void gpu_hold(void);
void gpu_release(void);

/* A layout holds at least the bytes that are asked for: shape_bytes says how many. */
size_t shape_bytes(enum shape shape, size_t least);
struct buffer buffer_create(enum kind kind, enum shape shape, size_t least);
void buffer_destroy(struct buffer *buffer);

/* The first `bytes` of the stream are those of `message`, and all others are the background. */
void buffer_fill(const struct buffer *buffer, unsigned message, size_t bytes);
void buffer_check(const struct buffer *buffer, unsigned message, size_t bytes);

struct end {
    enum kind kind;
    enum shape shape;
};

/* Rank 0 sends to rank 1 twice from one allocation, and both check every byte. */
void pass_message(struct end from, struct end to, size_t least);

/* Sends and receives at once. Each pair describes the send's buffer and then the receive's. */
void exchange_messages(int peer, int tag, const enum kind kinds[2], const enum shape shapes[2],
                       size_t least);

#endif
