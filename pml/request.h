/* One send or receive. Its owner reads `result` once pml_is_done; the rest is the engine's. */
#ifndef TERN_PML_REQUEST_H
#define TERN_PML_REQUEST_H

#include "bml/work.h"
#include "datatype/convertor.h"
#include "opal/util/status.h"
#include "pml/match.h"

#include <stdatomic.h>
#include <sys/types.h>

enum pml_send_mode {
    PML_STANDARD = 0,
    PML_SYNCHRONOUS = 1, /* done only once a receive has matched it */
    PML_CANCELLABLE = 2,
    PML_FAILURE = 64, /* the engine's own: see pml_send_failure. The code is in `send.failure` */
    PML_CHUNK = 128,  /* the engine's own: see staging.h */
};

struct pml_result {
    size_t bytes;        /* the message's length, which exceeds the buffer's if TERN_TRUNCATED */
    int32_t source, tag; /* of a received message */
    enum tern_status status;
    bool cancelled;
};

enum __attribute__((packed)) pml_stage {
    PML_EXTERNAL,  /* not a send or receive: see pml_begin */
    PML_POSTED,    /* a receive that waits for a message */
    PML_OVERDUE,   /* the same, since before the last patrol */
    PML_RECEIVING, /* a receive that has been matched or cancelled */
    PML_QUEUED,    /* a send whose envelope has not left */
    PML_STREAMING, /* an eager send, partly written */
    PML_SENT,      /* a send that has nothing queued */
};

/* Who the sources of a context's messages are, so that a receive can fail if they are lost. */
struct pml_group {
    /* False past the last source. It may be called under the engine's lock, from any thread. */
    bool (*process_of)(const struct pml_group *group, int32_t source, uint32_t *process);
};

struct pml_request;
typedef void pml_callback(struct pml_request *request);

struct pml_request {
    struct pml_result result;
    atomic_bool done;
    enum pml_stage stage;
    uint8_t mode;    /* enum pml_send_mode */
    uint8_t awaited; /* a send's answers still to come: enum pml_answer */
    pid_t slow_for;  /* the thread that a slow callback may hold up; 0 for a quick one */
    pml_callback *callback;
    struct dt_buffer data;
    union {
        struct pml_peer *peer;
        const struct pml_group *group; /* of a receive, until it is matched */
    };
    union {
        struct match_receive posted;
        struct link finished; /* while its callback is due */
        struct {
            struct bml_work work;
            struct match_label label;
            uint64_t ticket; /* names a cancellable send's envelope; 0 for others */
            uint64_t id;     /* names the request on the wire while an answer is awaited */
            union {
                size_t written;
                uint32_t failure;
            };
            uint32_t puts, chunks;     /* in flight */
            struct btl_region *region; /* the buffer, registered for gets and puts */
        } send;
    };
};

static inline bool pml_is_done(const struct pml_request *request)
{
    return atomic_load_explicit(&request->done, memory_order_acquire);
}

#endif
