/* Workers: threads for tasks that block. One is started whenever a task would otherwise wait. */
#include "bml/background.h"
#include "opal/accelerator/accelerator.h"
#include "opal/sys/thread.h"

/* Null when the workers are to end. */
static struct bml_task *await_task(struct bml_workers *workers)
{
    pthread_mutex_lock(&workers->mutex);
    while (list_is_empty(&workers->tasks) && workers->is_open)
        pthread_cond_wait(&workers->has_task, &workers->mutex);
    struct link *first = list_is_empty(&workers->tasks) ? NULL : list_take_first(&workers->tasks);
    pthread_mutex_unlock(&workers->mutex);
    return first ? CONTAINER_OF(first, struct bml_task, link) : NULL;
}

static void *work(void *argument)
{
    struct bml_helper *helper = argument;
    struct bml *bml = helper->bml;
    bml_become_helper(helper);
    /* The thread that started this one may be the progress thread, whose policy differs. */
    thread_set_haste(THREAD_ORDINARY);
    for (struct bml_task *task; (task = await_task(&bml->workers));) {
        biased_lock_await_admission(&bml->lock);
        accelerator_spare_captures();
        task->run(task);
        biased_lock_dismiss(&bml->lock);
        bml->workers.unfinished--;
    }
    return NULL;
}

bool bml_offload(struct bml *bml, struct bml_task *task)
{
    struct bml_workers *workers = &bml->workers;
    if (!atomic_load_explicit(&bml->background.is_enabled, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&workers->mutex);
    if (workers->is_open && workers->count <= workers->unfinished &&
        workers->count < BML_MAX_WORKERS) {
        struct bml_helper *helper = &workers->threads[workers->count];
        helper->bml = bml;
        workers->count += thread_start_small(&helper->handle, "tern-worker", work, helper) == 0;
    }
    bool accepts = workers->is_open && workers->count > 0;
    if (accepts) {
        workers->unfinished++;
        list_append(&workers->tasks, &task->link);
    }
    pthread_mutex_unlock(&workers->mutex);
    if (accepts)
        pthread_cond_signal(&workers->has_task);
    return accepts;
}

void bml_open_workers(struct bml *bml)
{
    struct bml_workers *workers = &bml->workers;
    pthread_mutex_init(&workers->mutex, NULL);
    pthread_cond_init(&workers->has_task, NULL);
    list_init(&workers->tasks);
    workers->is_open = true;
}

void bml_close_workers(struct bml *bml)
{
    struct bml_workers *workers = &bml->workers;
    if (!workers->is_open)
        return;
    pthread_mutex_lock(&workers->mutex);
    workers->is_open = false;
    pthread_mutex_unlock(&workers->mutex);
    pthread_cond_broadcast(&workers->has_task);
    for (size_t i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i].handle, NULL);
}
