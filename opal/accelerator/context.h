/* Tern's own streams and buffers in one of the program's GPU contexts, and work on them.
 *
 * They are destroyed with the context, which a program may destroy or reset whenever no message is
 * in flight there. The record of a destroyed context stays until accelerator_close, but is never
 * returned again. */
#ifndef TERN_OPAL_ACCELERATOR_CONTEXT_H
#define TERN_OPAL_ACCELERATOR_CONTEXT_H

#include "opal/accelerator/accelerator.h"

#include <sys/uio.h>

enum { ACCELERATOR_PEER_STREAMS = 32 };

/* A stream for each direction, so that both copy engines work, and one for synchronous work. Those
 * from STREAM_COUNT on are for copies with peers: see accelerator_peer_stream. */
enum accelerator_stream {
    STREAM_OUT,
    STREAM_IN,
    STREAM_NOW,
    STREAM_COUNT,
    STREAM_LAST_PEER = STREAM_COUNT + ACCELERATOR_PEER_STREAMS - 1
};

enum accelerator_place { PLACE_PINNED, PLACE_DEVICE, PLACE_COUNT };

enum { ACCELERATOR_BOUNCE_BYTES = 256 << 10, ACCELERATOR_KERNELS = 2 };

/* Device memory for the layouts that kernels read. Its contents are valid until `generation`
 * changes. No two arenas have the same generation. */
struct accelerator_arena {
    char *base;
    size_t bytes, used;
    uint64_t generation;
};

/* Pinned memory for short messages: see pinned.h. */
struct accelerator_slots {
    char *base;
    uint64_t taken[16]; /* a bit for each unit; half are for each direction */
    uint64_t next_attempt;
};

struct accelerator_context {
    struct accelerator_context *next;
    void *handle;
    uint64_t id;
    uint64_t bounce_id; /* the bounce buffer lives exactly as long as the context */
    int device, priority;
    bool retained, has_preloaded_kernels;
    void *streams[STREAM_LAST_PEER + 1];
    struct accelerator_event *spare_events;
    char *bounce; /* pinned, for STREAM_NOW */
    struct {
        char *base;
        uint64_t taken[STREAM_NOW]; /* a bit for each buffer, by direction */
        uint64_t next_attempt;      /* when to try again to allocate the pool */
    } pools[PLACE_COUNT];
    struct accelerator_slots slots;
    struct accelerator_arena arena;
    void *module, *kernels[ACCELERATOR_KERNELS];
    int module_error;
};

/* The context to work in for memory that is on a device. */
enum tern_status accelerator_context_of(const struct accelerator_memory *memory,
                                        struct accelerator_context **context);

/* The same for an address, which fails if that is not on a device. */
enum tern_status accelerator_context_at(const void *address, struct accelerator_context **context);

/* False also if the driver no longer answers. */
bool accelerator_is_alive(const struct accelerator_context *context);

/* Waits for GPU work that must finish before a message touches `range`, which begins in `memory`.
 */
enum tern_status accelerator_prepare(struct accelerator_context *context,
                                     const struct accelerator_memory *memory, struct iovec range);

/* Whether the range is managed memory that the processor copies faster than the driver does. */
bool accelerator_prefers_host(const struct accelerator_memory *memory, struct iovec range);

/* A buffer of `staging_bytes` for STREAM_OUT or STREAM_IN. TERN_RETRY while all are taken, and
 * TERN_UNAVAILABLE if there are none to be had. */
enum tern_status accelerator_take_buffer(struct accelerator_context *context,
                                         enum accelerator_place place,
                                         enum accelerator_stream direction, char **buffer);
void accelerator_give_buffer(struct accelerator_context *context, enum accelerator_place place,
                             const char *buffer);

/* TERN_PENDING until the work before the event has ended. Any other answer frees the event and
 * makes it null, which counts as ended. */
enum tern_status accelerator_test(struct accelerator_event **event);

/* For abandoned work: waits for it, and frees the event. */
void accelerator_await(struct accelerator_event *event);

/* Makes the context current and keeps other threads out. After success, leave must follow. */
enum tern_status accelerator_enter(struct accelerator_context *context);
void accelerator_leave(void);

/* ---- Between enter and leave ---- */

/* One of ACCELERATOR_PEER_STREAMS, which is made at first use; STREAM_IN if that fails. */
enum accelerator_stream accelerator_peer_stream(struct accelerator_context *context, size_t index);

enum tern_status accelerator_copy(const struct accelerator_context *context,
                                  enum accelerator_stream stream, void *to, const void *from,
                                  size_t bytes);

/* One side of a 3-D copy: rows are `pitch` bytes apart, and planes `height` rows apart. */
struct accelerator_box {
    const void *base;
    size_t pitch, height;
};

enum tern_status accelerator_copy_box(const struct accelerator_context *context,
                                      enum accelerator_stream stream, struct accelerator_box to,
                                      struct accelerator_box from, const size_t sizes[3]);

/* All kernels are in one PTX module. Each takes one argument and runs on any number of threads. */
struct accelerator_kernel {
    const char *ptx, *name;
    size_t slot; /* below ACCELERATOR_KERNELS */
};

enum tern_status accelerator_launch(struct accelerator_context *context,
                                    enum accelerator_stream stream,
                                    const struct accelerator_kernel *kernel, void *argument,
                                    size_t threads);

/* Finishes a batch of work on a stream; `status` is the result of issuing it. Records an event, or
 * waits if `event` is null. If no event can be created it also waits, and gives a null event. After
 * a failure, none of the work is still running. */
enum tern_status accelerator_end_work(struct accelerator_context *context,
                                      enum accelerator_stream stream, enum tern_status status,
                                      struct accelerator_event **event);

/* Waits for the arena's readers, and empties it. It then holds at least `bytes`. */
enum tern_status accelerator_renew_arena(struct accelerator_context *context, size_t bytes);

/* Not between enter and leave. Loads them all now, if accelerator_preload asks for that. */
void accelerator_preload_kernels(struct accelerator_context *context,
                                 const struct accelerator_kernel kernels[ACCELERATOR_KERNELS]);

#endif
