#include "ompi/io/queue.h"

#include "ompi/core/state.h"

/* Bounds the cost of a call. Beyond this many entries, a conflict is assumed. */
enum { MOST_COMPARED = 1024 };

/* With any entry before `end`. */
static bool conflicts(const struct access_queue *queue, const struct link *end,
                      const struct queue_entry *entry)
{
    size_t compared = 0;
    for (struct link *link = queue->entries.next; link != end; link = link->next) {
        const struct queue_entry *other = CONTAINER_OF(link, struct queue_entry, link);
        if (compared++ == MOST_COMPARED || (other->begin && (other->writes || entry->writes) &&
                                            other->positions.begin < entry->positions.end &&
                                            entry->positions.begin < other->positions.end))
            return true;
    }
    return false;
}

void queue_add(struct access_queue *queue, struct queue_entry *entry)
{
    pthread_mutex_lock(&queue->mutex);
    const bool is_first = entry->has_begun = list_is_empty(&queue->entries);
    list_append(&queue->entries, &entry->link);
    pthread_mutex_unlock(&queue->mutex);
    if (is_first)
        entry->begin(entry);
}

void queue_promote(struct access_queue *queue, struct queue_entry *entry)
{
    pthread_mutex_lock(&queue->mutex);
    const bool begins = !entry->has_begun && !conflicts(queue, &entry->link, entry);
    entry->has_begun |= begins;
    pthread_mutex_unlock(&queue->mutex);
    if (begins)
        entry->begin(entry);
}

static void release(struct queue_entry *entry)
{
    list_remove(&entry->link);
    pml_finish(runtime.engine, entry->request);
}

/* Releases the fences at the front. Gives the access behind them, unless it has begun. */
static struct queue_entry *advance(struct access_queue *queue)
{
    LIST_EACH (struct queue_entry, first, &queue->entries, link) {
        if (first->has_begun)
            break;
        if (first->begin) {
            first->has_begun = true;
            return first;
        }
        release(first);
    }
    return NULL;
}

/* Requests are finished under the mutex, so that whoever finds the queue empty finds them done. */
void queue_remove(struct access_queue *queue, struct queue_entry *entry)
{
    pthread_mutex_lock(&queue->mutex);
    if (!pml_is_done(entry->request))
        release(entry);
    struct queue_entry *next = advance(queue);
    pthread_mutex_unlock(&queue->mutex);
    if (next)
        next->begin(next);
}

bool queue_add_fence(struct access_queue *queue, struct queue_entry *fence)
{
    pthread_mutex_lock(&queue->mutex);
    const bool is_needed = conflicts(queue, &queue->entries, fence);
    if (is_needed) {
        pml_begin(fence->request);
        list_append(&queue->entries, &fence->link);
    }
    pthread_mutex_unlock(&queue->mutex);
    return is_needed;
}

void queue_await(struct access_queue *queue, struct span positions, bool writes)
{
    struct pml_request reached;
    struct queue_entry fence = {positions, writes, .request = &reached};
    if (!queue_add_fence(queue, &fence))
        return;
    pml_wait(runtime.engine, &reached);
    /* The thread that released the fence may still hold the mutex. */
    pthread_mutex_lock(&queue->mutex);
    pthread_mutex_unlock(&queue->mutex);
}
