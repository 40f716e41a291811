/* Tern's own streams and buffers in one of the program's GPU contexts, and work on them.
 *
 * All of it dies with its context, which a program may destroy or reset whenever no message is
 * under way there. A record of the old context stays until accelerator_close, and is not found
 * again. */
#ifndef TERN_OPAL_ACCELERATOR_CONTEXT_H
#define TERN_OPAL_ACCELERATOR_CONTEXT_H

#include "opal/accelerator/accelerator.h"

#include <sys/uio.h>

/* One for each direction, so that both copy engines work; and one that is waited for. */
enum accelerator_stream { STREAM_OUT, STREAM_IN, STREAM_NOW, STREAM_COUNT };

enum accelerator_place { PLACE_PINNED, PLACE_DEVICE, PLACE_COUNT };

enum { ACCELERATOR_BOUNCE_BYTES = 256 << 10, ACCELERATOR_KERNELS = 2 };

/* Device memory for what kernels read. Its contents last while `generation` does, which no other
 * arena shares. */
struct accelerator_arena {
    char *base;
    size_t bytes, used;
    uint64_t generation;
};

struct accelerator_context {
    struct accelerator_context *next;
    void *handle;
    uint64_t id;
    int device;
    bool retained;
    void *streams[STREAM_COUNT];
    struct accelerator_event *spare_events;
    char *bounce; /* pinned, for STREAM_NOW */
    struct {
        char *base;
        uint64_t taken[STREAM_NOW]; /* a bit for each buffer, by direction */
        uint64_t next_attempt;      /* to allocate it */
    } pools[PLACE_COUNT];
    struct accelerator_arena arena;
    void *module, *kernels[ACCELERATOR_KERNELS];
    int module_error;
};

/* The context to work in for memory that is on a device. */
enum tern_status accelerator_context_of(const struct accelerator_memory *memory,
                                        struct accelerator_context **context);

/* False also if the driver no longer answers. */
bool accelerator_is_alive(const struct accelerator_context *context);

/* Waits for what must come before a message touches a range, which begins in `memory`. */
enum tern_status accelerator_prepare(struct accelerator_context *context,
                                     const struct accelerator_memory *memory, struct iovec range);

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

/* For work that is given up: waits for it, and frees the event. */
void accelerator_await(struct accelerator_event *event);

/* Makes the context current and keeps other threads out. After success, leave must follow. */
enum tern_status accelerator_enter(struct accelerator_context *context);
void accelerator_leave(void);

/* ---- Between enter and leave ---- */

enum tern_status accelerator_copy(const struct accelerator_context *context,
                                  enum accelerator_stream stream, void *to, const void *from,
                                  size_t bytes);

/* Where a box lies: rows are `pitch` apart, and planes `height` rows. */
struct accelerator_box {
    const void *base;
    size_t pitch, height;
};

enum tern_status accelerator_copy_box(const struct accelerator_context *context,
                                      enum accelerator_stream stream, struct accelerator_box to,
                                      struct accelerator_box from, const size_t sizes[3]);

/* All kernels are in one text, and each takes one argument and any number of threads. */
struct accelerator_kernel {
    const char *ptx, *name;
    size_t slot; /* below ACCELERATOR_KERNELS */
};

enum tern_status accelerator_launch(struct accelerator_context *context,
                                    enum accelerator_stream stream,
                                    const struct accelerator_kernel *kernel, void *argument,
                                    size_t threads);

/* Ends some work on a stream, whose issuing had `status`: with an event, or if `event` is null by
 * waiting. Where no event can be had it waits too, and gives a null one. After a failure, none of
 * the work is still running. */
enum tern_status accelerator_end_work(struct accelerator_context *context,
                                      enum accelerator_stream stream, enum tern_status status,
                                      struct accelerator_event **event);

/* Waits for the arena's readers, and empties it. It then holds at least `bytes`. */
enum tern_status accelerator_renew_arena(struct accelerator_context *context, size_t bytes);

/* Names a whole allocation to other processes of this host. */
struct accelerator_handle {
    char bytes[64];
};

enum tern_status accelerator_export(const void *base, struct accelerator_handle *handle);
enum tern_status accelerator_import(const struct accelerator_handle *handle, char **base);
void accelerator_end_import(char *base);

#endif
