#include "ompi/p2p/pairing.h"

#include <pthread.h>
#include <stdlib.h>

enum { TAGS = 1 << 30 };

/* Guards these, and the private members of every pairing that has been started. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct link senders = {&senders, &senders}, abandoned = {&abandoned, &abandoned};
static uint64_t tags_given;

static bool tags_are_free(uint32_t first, uint32_t count)
{
    for (struct link *link = senders.next; link != &senders; link = link->next) {
        const struct pairing_setup *other = &CONTAINER_OF(link, struct pairing, sender_link)->setup;
        if ((first - other->first_tag) % TAGS < other->messages ||
            (other->first_tag - first) % TAGS < count)
            return false;
    }
    return true;
}

/* Tags are given out cyclically rather than reused at once, as the messages of a request that
 * has been freed may still be waiting for their receives. */
static void take_tags(struct pairing *pairing)
{
    struct pairing_setup *setup = &pairing->setup;
    pthread_mutex_lock(&mutex);
    do {
        setup->first_tag = tags_given % TAGS;
        tags_given += setup->messages;
    } while (tags_given > TAGS && !tags_are_free(setup->first_tag, setup->messages));
    list_append(&senders, &pairing->sender_link);
    pthread_mutex_unlock(&mutex);
}

int32_t pairing_tag(const struct pairing *pairing, uint32_t index)
{
    return MATCH_ANY - 1 - (int32_t)((pairing->setup.first_tag + index) % TAGS);
}

struct pairing *pairing_new(bool sends, struct pairing_setup setup)
{
    struct pairing *pairing = malloc(sizeof *pairing);
    if (!pairing)
        return NULL;
    *pairing = (struct pairing){.setup = setup, .sends = sends};
    if (sends)
        take_tags(pairing);
    return pairing;
}

static void on_setup(struct pml_request *done)
{
    struct pairing *pairing = CONTAINER_OF(done, struct pairing, pml);
    pthread_mutex_lock(&mutex);
    void (*when_made)(void *) = pairing->when_made;
    void *argument = pairing->argument;
    pairing->made = true;
    if (pairing->abandoned) {
        list_remove(&pairing->abandoned_link);
        free(pairing);
    }
    pthread_mutex_unlock(&mutex);
    if (when_made)
        when_made(argument);
}

void pairing_start(struct pairing *pairing, struct operation operation)
{
    pairing->comm = operation.comm;
    operation.data = dt_contiguous(&pairing->setup, sizeof pairing->setup);
    if (pairing->sends)
        operation_start_send(&operation, &pairing->pml, PML_CANCELLABLE);
    else
        operation_start_receive(&operation, &pairing->pml);
    if (!pml_when_done_anywhere(runtime.engine, &pairing->pml, on_setup))
        on_setup(&pairing->pml);
}

void pairing_await(struct pairing *pairing, void (*when_made)(void *), void *argument)
{
    bool made = pairing->made;
    if (!made) {
        pthread_mutex_lock(&mutex);
        made = pairing->made;
        pairing->when_made = when_made;
        pairing->argument = argument;
        pthread_mutex_unlock(&mutex);
    }
    if (made)
        when_made(argument);
}

void pairing_free(struct pairing *pairing)
{
    if (!pairing)
        return;
    pthread_mutex_lock(&mutex);
    if (pairing->sends)
        list_remove(&pairing->sender_link);
    pairing->abandoned = pairing->comm && !pairing->made;
    if (pairing->abandoned) {
        list_append(&abandoned, &pairing->abandoned_link);
        pairing->comm->on_destroy = pairing_leave_comm;
    } else {
        free(pairing);
    }
    pthread_mutex_unlock(&mutex);
}

/* A sender's setup message needs no communicator, and its receiver may still want it. */
void pairing_leave_comm(const struct comm *comm)
{
    pthread_mutex_lock(&mutex);
    for (struct link *link = abandoned.next; link != &abandoned; link = link->next) {
        struct pairing *pairing = CONTAINER_OF(link, struct pairing, abandoned_link);
        if (!pairing->sends && (!comm || pairing->comm == comm))
            pml_cancel(runtime.engine, &pairing->pml);
    }
    pthread_mutex_unlock(&mutex);
}
