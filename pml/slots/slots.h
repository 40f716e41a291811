/* Posts: data that one process writes once into its own shared memory, and that several processes
 * of its host read from there. The reader knows which slot to look at, so nothing is matched.
 *
 * A process has a fixed number of slots, whatever it has communicators. When it cannot have one, it
 * sends each reader an ordinary message instead, and a read takes whichever of the two comes. So no
 * agreement is needed, and one operation never waits for another's slot. In return, a process has
 * at most one read or receive outstanding for each writer and envelope. */
#ifndef TERN_PML_SLOTS_SLOTS_H
#define TERN_PML_SLOTS_SLOTS_H

#include "pml/base/request.h"

/* Writer and readers give a post the same name. */
struct pml_post_name {
    uint32_t context;  /* the writer's */
    uint32_t position; /* picks the slot: neighbouring posts should have neighbouring numbers */
    uint64_t serial;   /* tells it from every other post of that context */
};

/* Reader i is the source `first + i * step`, or the entry of `sources` at that index. */
struct pml_readers {
    const int *sources; /* may be null; it lasts as long as the context is in use */
    int first, step, count;
    int own; /* the writer's own number among them, which is skipped; or -1 */
};

static inline int pml_reader_at(const struct pml_readers *readers, int reader)
{
    int index = readers->first + reader * readers->step;
    return readers->sources ? readers->sources[index] : index;
}

/* Reader i gets `each` bytes from offset `i * stride`, as far as there is data. With a stride of 0,
 * all get the same. */
struct pml_parts {
    size_t stride, each;
};

static inline size_t pml_part_bytes(struct pml_parts parts, size_t total, int reader)
{
    size_t start = (size_t)reader * parts.stride;
    return start < total ? size_min(parts.each, total - start) : 0;
}

/* The engine's own: a wait for another process to change shared memory. See watch.c. */
struct pml_watch {
    struct link link;
    const struct watch_ops *ops;
    struct pml_request *request;
    uint32_t local_rank; /* of that process */
    bool has_sentinel;
    bool is_writers;
    const struct pml_group *group;
    struct pml_envelope bits;
    size_t bytes; /* for reports */
    struct pml_request sentinel;
};

/* ---- Writing ---- */

enum pml_post_mode {
    PML_MAY_LEND = 1,   /* if the data is in the heap, readers may read it there */
    PML_MAY_STREAM = 2, /* it may pass through less memory than it takes, as readers make room */
    /* Its reader will only copy it. If there is just one, and the data is in the heap, a message is
     * faster, as both processes then share that copy. */
    PML_MAY_SEND = 4,
};

struct pml_post {
    struct pml_post_name name;
    int32_t tag;
    const struct pml_group *group;
    struct pml_readers readers;
    struct dt_buffer data;
    struct pml_parts parts;
    unsigned mode; /* enum pml_post_mode */

    /* The engine's own. */
    struct slot_use *use;
    uint64_t generation;
    bool is_published;
    size_t written;
    int awaited; /* the reader */
    struct pml_watch watch;
};

enum pml_post_outcome {
    PML_POST_DONE,
    PML_POST_PENDING, /* the data is in use until the request is done, as for a send */
    /* Nothing has happened. Call again when the request is done, which is once an earlier post has
     * been read: one with this tag, or of an earlier operation of the sequence. */
    PML_POST_LATER,
    PML_POST_REFUSED, /* send each reader its part, before any other message with this envelope */
};

enum pml_post_outcome pml_post(struct pml *engine, struct pml_post *post,
                               struct pml_request *request);

/* ---- Reading ---- */

struct pml_read {
    struct pml_post_name name;
    const struct pml_group *group;
    struct pml_envelope bits;
    uint32_t process; /* the writer */
    int reader;       /* this process's number among the readers */
    size_t total;     /* the length that the post should have */
    struct pml_parts parts;
    uint32_t code_if_withdrawn; /* see pml_send_failure: for a writer that loses another reader */
    /* Optional. It is shown the whole part where it lies, under the engine's lock and in any
     * thread, instead of a copy into the buffer. It is not called if a message comes. */
    void (*consume)(struct pml_read *read, const void *part);

    /* The engine's own. */
    struct slot *slot;
    size_t taken;
    unsigned arrivals;
    struct pml_watch watch;
};

/* The request ends as a receive into `data`, which has the part's length. If the post has another
 * length, nothing is read, and the result's is as much longer or shorter. */
void pml_read_post(struct pml *engine, struct pml_read *read, struct pml_request *request,
                   const struct dt_buffer *data);

/* For a process that will read several posts: lets their misses in the cache overlap. */
void pml_prefetch_post(struct pml *engine, uint32_t process, struct pml_post_name name);

/* ---- The host ---- */

/* Whether all of this host's processes share memory. They all get the same answer. */
bool pml_host_has_slots(struct pml *engine);

/* Only if so: the same number for processes that share a cache. See opal/sys/domain.h. */
uint32_t pml_domain_of(struct pml *engine, uint32_t local_rank);

/* Shows the host that this process has reached that operation of the sequence. Posts, reads and
 * long waits do so by themselves. What is shown must never be half a cycle of tags old. */
void pml_show_progress(struct pml *engine, struct pml_envelope bits);

/* Before a context is used again: no reader will take its old posts for new ones. */
void pml_forget_posts(struct pml *engine, uint32_t context);

#endif
