/* Attaching, flushing and detaching buffers, and finding room in them. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/p2p/bsend.h"
#include "ompi/request/request.h"

#include <stdlib.h>

struct lock bsend_lock;
static struct bsend_buffer *process_buffer;

/* Waits for the messages that were in a buffer when it began. */
struct flush {
    struct link link;
    uint64_t slots_made;
    size_t remaining;
    struct request *request; /* null for a blocking call, which waits on `done` */
    struct pml_request done;
};

/* ---- Room ---- */

static struct bsend_slot *slot_at(struct link *link)
{
    return CONTAINER_OF(link, struct bsend_slot, link);
}

/* Next fit, which finds room at once while messages leave in order. */
static bool place(struct bsend_buffer *buffer, struct bsend_slot *slot)
{
    struct link *after = buffer->newest, *ends = &buffer->placed;
    do {
        char *begin = after == ends ? buffer->base : slot_at(after)->data + slot_at(after)->bytes;
        char *end = after->next == ends ? buffer->base + buffer->size : slot_at(after->next)->data;
        if ((size_t)(end - begin) >= slot->bytes) {
            slot->data = begin;
            list_append(after->next, &slot->link);
            buffer->newest = &slot->link;
            return true;
        }
        after = after->next;
    } while (after != buffer->newest);
    return false;
}

int bsend_take_slot(const struct comm *comm, size_t bytes, struct bsend_slot *slot)
{
    struct bsend_buffer *buffer = comm->bsend_buffer            ? comm->bsend_buffer
                                  : comm->session->bsend_buffer ? comm->session->bsend_buffer
                                                                : process_buffer;
    if (!buffer)
        return error_fail(MPI_ERR_BUFFER, "no buffer is attached for a message of %zu bytes",
                          bytes);
    bool automatic = buffer->base == MPI_BUFFER_AUTOMATIC;
    if (!automatic && bytes > buffer->size - buffer->used)
        return error_fail(MPI_ERR_BUFFER,
                          "a message of %zu bytes does not fit the attached buffer, of whose %zu "
                          "bytes %zu are in use",
                          bytes, buffer->size, buffer->used);

    *slot = (struct bsend_slot){.buffer = buffer, .bytes = bytes, .number = buffer->slots_made};
    slot->on_heap = automatic || bytes == 0 || !place(buffer, slot);
    if (slot->on_heap && bytes && !(slot->data = malloc(bytes))) {
        slot->buffer = NULL;
        return error_fail(MPI_ERR_NO_MEM, "no memory to buffer a message of %zu bytes", bytes);
    }
    buffer->used += bytes;
    buffer->slot_count++;
    buffer->slots_made++;
    return MPI_SUCCESS;
}

static void finish_flush(struct flush *flush)
{
    if (flush->request)
        request_finish(flush->request, MPI_SUCCESS);
    else
        pml_finish(runtime.engine, &flush->done);
}

void bsend_release_slot(struct bsend_slot *slot)
{
    struct bsend_buffer *buffer = slot->buffer;
    if (slot->on_heap) {
        free(slot->data);
    } else {
        if (buffer->newest == &slot->link)
            buffer->newest = slot->link.previous;
        list_remove(&slot->link);
    }
    slot->buffer = NULL;
    buffer->used -= slot->bytes;
    buffer->slot_count--;

    for (struct link *link = buffer->flushes.next, *next; link != &buffer->flushes; link = next) {
        struct flush *flush = CONTAINER_OF(link, struct flush, link);
        next = link->next;
        if (slot->number < flush->slots_made && --flush->remaining == 0) {
            list_remove(link);
            finish_flush(flush);
        }
    }
}

/* ---- The calls, for whichever buffer `holder` points to ---- */

static int attach(struct bsend_buffer **holder, void *base, MPI_Count size)
{
    bool automatic = base == MPI_BUFFER_AUTOMATIC;
    if (!automatic && size < 0)
        return error_fail(MPI_ERR_ARG, "the buffer's size is negative: %lld", (long long)size);
    if (!base && size > 0)
        return error_fail(MPI_ERR_BUFFER, "the buffer of %lld bytes is a null pointer",
                          (long long)size);
    struct accelerator_memory memory;
    if (!automatic && size > 0 && accelerator_inspect(base, &memory) == TERN_OK &&
        !accelerator_host_reaches(&memory))
        return error_fail(MPI_ERR_BUFFER,
                          "the buffer at %p is on a GPU; attach host memory, which serves for "
                          "messages from a GPU too",
                          base);
    struct bsend_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return error_no_memory();
    *buffer = (struct bsend_buffer){
        .base = base, .size = automatic ? 0 : (size_t)size, .newest = &buffer->placed};
    list_init(&buffer->placed);
    list_init(&buffer->flushes);

    lock_acquire(&bsend_lock);
    bool vacant = !*holder;
    if (vacant)
        *holder = buffer;
    lock_release(&bsend_lock);
    if (vacant)
        return MPI_SUCCESS;
    free(buffer);
    return error_fail(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
}

/* With the lock held. */
static void begin_flush(struct bsend_buffer *buffer, struct flush *flush)
{
    if (!buffer || buffer->slot_count == 0) {
        finish_flush(flush);
        return;
    }
    flush->slots_made = buffer->slots_made;
    flush->remaining = buffer->slot_count;
    list_append(&buffer->flushes, &flush->link);
}

/* Returns a copy of the buffer as it was before any detaching. */
static struct bsend_buffer flush_and_wait(struct bsend_buffer **holder, bool detaches)
{
    struct flush flush = {0};
    pml_begin(&flush.done);
    lock_acquire(&bsend_lock);
    struct bsend_buffer *buffer = *holder, was = buffer ? *buffer : (struct bsend_buffer){0};
    begin_flush(buffer, &flush);
    if (detaches)
        *holder = NULL;
    lock_release(&bsend_lock);

    pml_wait(runtime.engine, &flush.done);
    lock_acquire(&bsend_lock); /* whoever finished the flush is still using the buffer till then */
    if (detaches)
        free(buffer);
    lock_release(&bsend_lock);
    return was;
}

static int detach(struct bsend_buffer **holder, void *buffer_addr, struct integers size)
{
    int error = argument_check_pointer("buffer_addr", buffer_addr);
    if (error)
        return error;
    struct bsend_buffer was = flush_and_wait(holder, true);
    memcpy(buffer_addr, &was.base, sizeof was.base);
    integers_set(size, 0, (MPI_Count)was.size);
    return MPI_SUCCESS;
}

static int start_flush(struct bsend_buffer *const *holder, struct comm *comm, MPI_Request *handle)
{
    static const struct request_class flush_class = {.destroy = request_free_state};
    struct flush *flush = malloc(sizeof *flush);
    struct request *request = flush ? request_new(&flush_class, comm) : NULL;
    if (!request) {
        free(flush);
        return error_no_memory();
    }
    request->state = flush;
    flush->request = request;
    request_begin(request);
    *handle = request_handle(request);
    lock_acquire(&bsend_lock);
    begin_flush(*holder, flush);
    lock_release(&bsend_lock);
    return MPI_SUCCESS;
}

int api_buffer_attach(void *buffer, MPI_Count size)
{
    return attach(&process_buffer, buffer, size);
}

int api_buffer_detach(void *buffer_addr, struct integers size)
{
    return detach(&process_buffer, buffer_addr, size);
}

int api_buffer_flush(void)
{
    flush_and_wait(&process_buffer, false);
    return MPI_SUCCESS;
}

int api_buffer_iflush(MPI_Request *request)
{
    return start_flush(&process_buffer, NULL, request);
}

int api_comm_attach_buffer(MPI_Comm comm, void *buffer, MPI_Count size)
{
    struct comm *found;
    int error = comm_of(comm, &found);
    return error ? error : attach(&found->bsend_buffer, buffer, size);
}

int api_comm_detach_buffer(MPI_Comm comm, void *buffer_addr, struct integers size)
{
    struct comm *found;
    int error = comm_of(comm, &found);
    return error ? error : detach(&found->bsend_buffer, buffer_addr, size);
}

int api_comm_flush_buffer(MPI_Comm comm)
{
    struct comm *found;
    int error = comm_of(comm, &found);
    if (!error)
        flush_and_wait(&found->bsend_buffer, false);
    return error;
}

int api_comm_iflush_buffer(MPI_Comm comm, MPI_Request *request)
{
    struct comm *found;
    int error = comm_of(comm, &found);
    return error ? error : start_flush(&found->bsend_buffer, found, request);
}

int api_session_attach_buffer(MPI_Session session, void *buffer, MPI_Count size)
{
    struct session *found;
    int error = session_of(session, &found);
    return error ? error : attach(&found->bsend_buffer, buffer, size);
}

int api_session_detach_buffer(MPI_Session session, void *buffer_addr, struct integers size)
{
    struct session *found;
    int error = session_of(session, &found);
    return error ? error : detach(&found->bsend_buffer, buffer_addr, size);
}

int api_session_flush_buffer(MPI_Session session)
{
    struct session *found;
    int error = session_of(session, &found);
    if (!error)
        flush_and_wait(&found->bsend_buffer, false);
    return error;
}

int api_session_iflush_buffer(MPI_Session session, MPI_Request *request)
{
    struct session *found;
    int error = session_of(session, &found);
    return error ? error : start_flush(&found->bsend_buffer, NULL, request);
}

void bsend_leave_comm(struct comm *comm)
{
    if (comm->bsend_buffer)
        flush_and_wait(&comm->bsend_buffer, true);
}

void bsend_leave_session(struct session *session)
{
    flush_and_wait(&session->bsend_buffer, true);
}

void bsend_leave_process(void)
{
    flush_and_wait(&process_buffer, true);
}

void bsend_follow_thread_level(void)
{
    bsend_lock.enabled = runtime.threaded;
}

void bsend_close(void)
{
    free(process_buffer);
    free(comm_world.bsend_buffer);
    free(comm_self.bsend_buffer);
    process_buffer = comm_world.bsend_buffer = comm_self.bsend_buffer = NULL;
}
