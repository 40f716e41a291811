/* The groups that have processes of other jobs. The engine keeps a job's indices, and its
 * connections to that job, for as long as one of these names any of its ranks. */
#include "ompi/group/group.h"

#include <pthread.h>

static _Atomic uint32_t first_foreign = UINT32_MAX;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* taken after the engine's lock */
static struct link groups = {&groups, &groups};

static uint32_t sorted_process(const struct group *group, int index)
{
    return group_process(group, group_sorted_rank(group, index));
}

void group_set_first_foreign(uint32_t process)
{
    first_foreign = process;
}

void group_list_if_mixed(struct group *group)
{
    group->is_mixed = group->size && sorted_process(group, group->size - 1) >= first_foreign;
    if (!group->is_mixed)
        return;
    pthread_mutex_lock(&mutex);
    list_append(&groups, &group->in_mixed);
    pthread_mutex_unlock(&mutex);
}

void group_unlist(struct group *group)
{
    pthread_mutex_lock(&mutex);
    list_remove(&group->in_mixed);
    pthread_mutex_unlock(&mutex);
}

static bool has_any(const struct group *group, uint32_t first, uint32_t count)
{
    int low = 0;
    for (int high = group->size; low < high;) {
        int middle = low + (high - low) / 2;
        if (sorted_process(group, middle) < first)
            low = middle + 1;
        else
            high = middle;
    }
    return low < group->size && sorted_process(group, low) - first < count;
}

bool group_any_has(uint32_t first, uint32_t count)
{
    bool found = false;
    pthread_mutex_lock(&mutex);
    for (struct link *link = groups.next; !found && link != &groups; link = link->next)
        found = has_any(CONTAINER_OF(link, struct group, in_mixed), first, count);
    pthread_mutex_unlock(&mutex);
    return found;
}
