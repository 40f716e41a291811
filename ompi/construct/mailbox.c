#include "ompi/construct/mailbox.h"

#include "ompi/core/failure.h"

#include <pthread.h>
#include <stdlib.h>

/* Begins a message. The name follows, and then the data or the error's message. */
struct header {
    uint32_t purpose;
    int32_t error;
    uint64_t name_bytes;
};

struct message {
    struct link link;
    struct pml_envelope envelope;
    size_t bytes; /* from `header` on */
    struct header header;
    char text[];
};

/* One thread at a time receives the messages with one envelope, so that they stay in order. */
struct reader {
    struct link link;
    struct pml_envelope envelope;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t reader_left = PTHREAD_COND_INITIALIZER;
static struct link messages = {&messages, &messages}, readers = {&readers, &readers};

static struct message *message_new(size_t bytes)
{
    struct message *message = calloc(1, sizeof *message + bytes);
    if (message)
        message->bytes = bytes;
    return message;
}

static struct dt_buffer buffer_of(struct message *message)
{
    return message
               ? dt_contiguous((char *)message + offsetof(struct message, header), message->bytes)
               : dt_contiguous(NULL, 0);
}

static int result_of(const struct pml_request *request)
{
    if (request->result.status == TERN_OK)
        return MPI_SUCCESS;
    pml_describe_error(runtime.engine, request);
    return request->result.status == TERN_SENDER_FAILED ? (int)request->result.bytes
                                                        : error_class_of(request->result.status);
}

/* ---- Sending ---- */

/* Returns the memory to free once `send` is done. */
static struct message *start_send(const struct mailbox_address *address, int error, struct mail out,
                                  struct pml_request *send)
{
    size_t name_bytes = strlen(address->name);
    const void *body = error ? status_text() : out.data;
    size_t body_bytes = error ? strlen(body) : out.bytes;
    struct comm_address to = comm_address(address->comm, CHANNEL_CREATION, out.rank, address->tag);
    struct message *message = message_new(sizeof(struct header) + name_bytes + body_bytes);
    if (!message) {
        pml_send_failure(runtime.engine, send, to.process, to.envelope, MPI_ERR_NO_MEM);
        return NULL;
    }
    message->header = (struct header){address->purpose, error, name_bytes};
    memcpy(message->text, address->name, name_bytes);
    memcpy(message->text + name_bytes, body, body_bytes);
    struct dt_buffer data = buffer_of(message);
    pml_send(runtime.engine, send, to.process, to.envelope, &data, PML_STANDARD);
    return message;
}

/* ---- Receiving ---- */

static bool is_for(const struct message *message, const struct mailbox_address *address)
{
    size_t name_bytes = strlen(address->name);
    return message->header.purpose == address->purpose &&
           message->header.name_bytes == name_bytes &&
           message->bytes >= sizeof(struct header) + name_bytes &&
           memcmp(message->text, address->name, name_bytes) == 0;
}

static struct message *find_message(const struct mailbox_address *address,
                                    struct pml_envelope envelope)
{
    for (struct link *link = messages.next; link != &messages; link = link->next) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        if (match_fits(envelope, message->envelope) && is_for(message, address))
            return message;
    }
    return NULL;
}

static bool has_reader(struct pml_envelope envelope)
{
    for (struct link *link = readers.next; link != &readers; link = link->next)
        if (match_fits(envelope, CONTAINER_OF(link, struct reader, link)->envelope))
            return true;
    return false;
}

/* Waits for the next message with one envelope, whoever it is for. Null after an error. */
static struct message *read_message(const struct comm *comm, struct pml_envelope envelope,
                                    int *error)
{
    struct pml_result found;
    struct pml_message *taken;
    enum tern_status status =
        pml_probe(runtime.engine, &comm->sources, envelope, true, &found, &taken);
    if (status != TERN_OK) {
        *error = error_class_of(status);
        return NULL;
    }
    struct message *message = message_new(found.bytes);
    struct dt_buffer data = buffer_of(message);
    struct pml_request receive;
    pml_receive_message(runtime.engine, &receive, taken, &data);
    pml_wait(runtime.engine, &receive);
    *error = message ? result_of(&receive) : error_no_memory();
    if (*error) {
        free(message);
        return NULL;
    }
    message->envelope = envelope;
    return message;
}

static struct message *take_message(const struct mailbox_address *address, int rank, int *error)
{
    struct reader reader = {
        .envelope = comm_match_bits(address->comm, CHANNEL_CREATION, rank, address->tag)};
    struct message *message = NULL;
    *error = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    while (!*error && !(message = find_message(address, reader.envelope))) {
        if (has_reader(reader.envelope)) {
            pthread_cond_wait(&reader_left, &mutex);
            continue;
        }
        list_append(&readers, &reader.link);
        pthread_mutex_unlock(&mutex);
        struct message *arrived = read_message(address->comm, reader.envelope, error);
        pthread_mutex_lock(&mutex);
        list_remove(&reader.link);
        if (arrived)
            list_append(&messages, &arrived->link);
        pthread_cond_broadcast(&reader_left);
    }
    if (message)
        list_remove(&message->link);
    pthread_mutex_unlock(&mutex);
    return message;
}

static int unpack(const struct message *message, struct mail *in)
{
    const char *body = message->text + message->header.name_bytes;
    size_t bytes = message->bytes - sizeof(struct header) - message->header.name_bytes;
    if (message->header.error)
        return error_fail(message->header.error, "%.*s", (int)size_min(bytes, STATUS_TEXT_MAX),
                          body);
    if (in->data && bytes > in->bytes)
        return error_fail(MPI_ERR_GROUP, "rank %d passed a different group", in->rank);
    if (!in->data && !(in->data = malloc(bytes)))
        return error_no_memory();
    memcpy(in->data, body, bytes);
    in->bytes = bytes;
    return MPI_SUCCESS;
}

/* ---- Both ---- */

int mailbox_exchange(const struct mailbox_address *address, int error, struct mail out,
                     struct mail *in)
{
    struct failure failure = {0};
    failure_note(&failure, error);
    struct pml_request send;
    struct message *sent =
        out.rank == MPI_PROC_NULL ? NULL : start_send(address, error, out, &send);
    if (in->rank != MPI_PROC_NULL) {
        struct message *received = take_message(address, in->rank, &error);
        failure_note(&failure, received && !failure.error ? unpack(received, in) : error);
        free(received);
    }
    if (out.rank != MPI_PROC_NULL) {
        pml_wait(runtime.engine, &send);
        failure_note(&failure, sent ? result_of(&send) : error_no_memory());
        free(sent);
    }
    return failure_recall(&failure);
}

void mailbox_close(void)
{
    for (struct link *link = messages.next, *next; link != &messages; link = next) {
        next = link->next;
        free(CONTAINER_OF(link, struct message, link));
    }
    list_init(&messages);
}
