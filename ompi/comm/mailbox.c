#include "ompi/comm/mailbox.h"

#include "ompi/core/argument.h"

#include <pthread.h>
#include <stdlib.h>

/* Begins a message. The name follows, and then the peers or the words of the error. */
struct header {
    uint32_t purpose;
    int32_t error;
    uint64_t name_bytes;
};

struct message {
    struct link link;
    struct match_label label;
    size_t bytes; /* from `header` on */
    struct header header;
    char text[];
};

/* One thread at a time receives the messages of a label, so that they stay in order. */
struct reader {
    struct link link;
    struct match_label label;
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
static struct message *start_send(const struct mailbox_address *address, int error,
                                  struct peer_list out, struct pml_request *send)
{
    size_t name_bytes = strlen(address->name);
    const void *body = error ? status_text() : (const void *)out.peers;
    size_t body_bytes = error ? strlen(body) : (size_t)out.count * sizeof *out.peers;
    uint32_t process = address->comm->peers[out.rank].process;
    struct match_label label = comm_label(address->comm, CHANNEL_CREATION, out.rank, address->tag);
    struct message *message = message_new(sizeof(struct header) + name_bytes + body_bytes);
    if (!message) {
        pml_send_failure(runtime.engine, send, process, label, MPI_ERR_NO_MEM);
        return NULL;
    }
    message->header = (struct header){address->purpose, error, name_bytes};
    memcpy(message->text, address->name, name_bytes);
    memcpy(message->text + name_bytes, body, body_bytes);
    struct dt_buffer data = buffer_of(message);
    pml_send(runtime.engine, send, process, label, &data, PML_STANDARD);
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

static struct message *find_message(const struct mailbox_address *address, struct match_label label)
{
    for (struct link *link = messages.next; link != &messages; link = link->next) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        if (match_fits(label, message->label) && is_for(message, address))
            return message;
    }
    return NULL;
}

static bool has_reader(struct match_label label)
{
    for (struct link *link = readers.next; link != &readers; link = link->next)
        if (match_fits(label, CONTAINER_OF(link, struct reader, link)->label))
            return true;
    return false;
}

/* Waits for the next message of a label, whoever it is for. Null after an error. */
static struct message *read_message(const struct comm *comm, struct match_label label, int *error)
{
    struct pml_result found;
    struct pml_message *taken;
    enum tern_status status =
        pml_probe(runtime.engine, &comm->sources, label, true, &found, &taken);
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
    message->label = label;
    return message;
}

static struct message *take_message(const struct mailbox_address *address, int rank, int *error)
{
    struct reader reader = {.label =
                                comm_pattern(address->comm, CHANNEL_CREATION, rank, address->tag)};
    struct message *message = NULL;
    *error = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    while (!*error && !(message = find_message(address, reader.label))) {
        if (has_reader(reader.label)) {
            pthread_cond_wait(&reader_left, &mutex);
            continue;
        }
        list_append(&readers, &reader.link);
        pthread_mutex_unlock(&mutex);
        struct message *arrived = read_message(address->comm, reader.label, error);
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

static int unpack(const struct message *message, struct peer_list *in)
{
    const char *body = message->text + message->header.name_bytes;
    size_t bytes = message->bytes - sizeof(struct header) - message->header.name_bytes;
    if (message->header.error)
        return error_fail(message->header.error, "%.*s", (int)size_min(bytes, STATUS_TEXT_MAX),
                          body);
    if (bytes > (size_t)in->count * sizeof *in->peers)
        return error_fail(MPI_ERR_GROUP, "rank %d passed a different group", in->rank);
    memcpy(in->peers, body, bytes);
    in->count = (int)(bytes / sizeof *in->peers);
    return MPI_SUCCESS;
}

/* ---- Both ---- */

/* The first error keeps its words, whatever later steps say. */
struct outcome {
    int error;
    char words[STATUS_TEXT_MAX];
};

static void note(struct outcome *outcome, int error)
{
    if (outcome->error || !error)
        return;
    outcome->error = error;
    argument_copy_text(outcome->words, sizeof outcome->words, status_text());
}

int mailbox_exchange(const struct mailbox_address *address, int error, struct peer_list out,
                     struct peer_list *in)
{
    struct outcome outcome = {0};
    note(&outcome, error);
    struct pml_request send;
    struct message *sent =
        out.rank == MPI_PROC_NULL ? NULL : start_send(address, error, out, &send);
    if (in->rank != MPI_PROC_NULL) {
        struct message *received = take_message(address, in->rank, &error);
        note(&outcome, received && !outcome.error ? unpack(received, in) : error);
        free(received);
    }
    if (out.rank != MPI_PROC_NULL) {
        pml_wait(runtime.engine, &send);
        note(&outcome, sent ? result_of(&send) : error_no_memory());
        free(sent);
    }
    return outcome.error ? error_fail(outcome.error, "%s", outcome.words) : MPI_SUCCESS;
}

void mailbox_close(void)
{
    for (struct link *link = messages.next, *next; link != &messages; link = next) {
        next = link->next;
        free(CONTAINER_OF(link, struct message, link));
    }
    list_init(&messages);
}
