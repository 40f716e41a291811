/* PRRTE lets a job go on when its parent or child has failed, and the run would then hang. But it
 * tells every process how each job ends. So a process that hears of a relative's failure exits,
 * which ends its own job in turn. */
#include "opal/job/pmix_client.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef PMIX_EVENT_JOB_END /* before PMIx 4 */
#define PMIX_EVENT_JOB_END PMIX_ERR_JOB_TERMINATED
#endif

struct relative {
    struct link link;
    pmix_nspace_t name;
};

/* PMIx's thread removes the jobs that have ended. A handler takes no argument. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link relatives = {&relatives, &relatives};

/* Returns whether it was there. A null `name` stands for all. */
static bool forget(const char *name)
{
    bool is_found = false;
    pthread_mutex_lock(&lock);
    LIST_EACH (struct relative, relative, &relatives, link)
        if (!name || strcmp(relative->name, name) == 0) {
            list_remove(&relative->link);
            free(relative);
            is_found = true;
        }
    pthread_mutex_unlock(&lock);
    return is_found;
}

static void take_end_of_job(size_t handler, pmix_status_t event, const pmix_proc_t *source,
                            pmix_info_t facts[], size_t count, pmix_info_t results[],
                            size_t result_count, pmix_event_notification_cbfunc_fn_t done,
                            void *argument)
{
    (void)handler, (void)event, (void)source, (void)results, (void)result_count;
    const char *name = "";
    pmix_status_t status = PMIX_SUCCESS;
    for (const pmix_info_t *fact = facts; fact < facts + count; fact++)
        if (strcmp(fact->key, PMIX_EVENT_AFFECTED_PROC) == 0 && fact->value.type == PMIX_PROC)
            name = fact->value.data.proc->nspace;
        else if (strcmp(fact->key, PMIX_JOB_TERM_STATUS) == 0 && fact->value.type == PMIX_STATUS)
            status = fact->value.data.status;
    if (forget(name) && status != PMIX_SUCCESS)
        _exit(wire_exit_status(status));
    if (done)
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, argument);
}

static void note_registration(pmix_status_t result, size_t handler, void *argument)
{
    (void)result, (void)handler, (void)argument;
}

void pmix_watch_relative(struct pmix *self, const char *name)
{
    static pmix_status_t event = PMIX_EVENT_JOB_END;
    struct relative *relative = malloc(sizeof *relative);
    if (!relative)
        return;
    snprintf(relative->name, sizeof relative->name, "%s", name);
    pthread_mutex_lock(&lock);
    list_append(&relatives, &relative->link);
    pthread_mutex_unlock(&lock);
    if (!self->has_relatives)
        self->register_event_handler(&event, 1, NULL, 0, take_end_of_job, note_registration, NULL);
    self->has_relatives = true;
}

void pmix_forget_relatives(void)
{
    forget(NULL);
}
