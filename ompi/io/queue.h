/* A process's independent nonblocking accesses to one file. They run one at a time, in the order of
 * their calls. Another access may pass them unless it *conflicts* with one: they share a byte, and
 * one of the two writes. So each finds the bytes that it would if all had been blocking, though a
 * read may stop at an end of the file that an earlier write is about to move.
 *
 * Ranges are positions in the file's view, which does not change while the queue has entries. */
#ifndef TERN_OMPI_IO_QUEUE_H
#define TERN_OMPI_IO_QUEUE_H

#include "opal/util/spans.h"
#include "pml/pml.h"

#include <pthread.h>

#define ALL_POSITIONS ((struct span){0, SIZE_MAX})

/* An access, or a *fence*: a mark that is reached once all the entries before it have left. */
struct queue_entry {
    struct span positions;
    bool writes;
    struct pml_request *request;              /* finished as the entry leaves */
    void (*begin)(struct queue_entry *entry); /* null for a fence */
    bool has_begun;
    struct link link;
};

struct access_queue {
    pthread_mutex_t mutex; /* guards the list, and each entry's `has_begun` */
    struct link entries;
};

/* Its `begin` runs here, or in the thread that removes the entry before it. */
void queue_add(struct access_queue *queue, struct queue_entry *entry);

/* Begins an access ahead of its turn, unless it has begun or conflicts with an earlier one. */
void queue_promote(struct access_queue *queue, struct queue_entry *entry);

/* For an access that has ended, or a fence that is no longer needed. The entry may be freed as soon
 * as its request is done, and the queue once queue_await has found it empty. */
void queue_remove(struct access_queue *queue, struct queue_entry *entry);

/* Makes the fence's request pending if an access with its positions and direction would conflict
 * with a queued one. Otherwise it returns false, and does nothing. */
bool queue_add_fence(struct access_queue *queue, struct queue_entry *fence);

/* Waits until such an access would not conflict with any that is queued now. */
void queue_await(struct access_queue *queue, struct span positions, bool writes);

#endif
