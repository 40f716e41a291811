/* Starting and ending MPI_T, and joining it to the engine for as long as there is one. */
#include "ompi/mpit/attach.h"

#include "ompi/comm/comm.h"
#include "ompi/mpit/mpit.h"

#include <pthread.h>

struct pml *mpit_engine;

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static unsigned users;
static bool has_threads; /* any thread may call at any time, so the engine needs its lock */

int mpit_enter(void)
{
    pthread_mutex_lock(&mutex);
    return users ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}

int mpit_leave(int error)
{
    pthread_mutex_unlock(&mutex);
    return error;
}

bool mpit_holds(const struct link *list, const void *handle)
{
    const struct link *link = list->next;
    while (link != list && link != handle)
        link = link->next;
    return link != list;
}

void mpit_renew_interest(void)
{
    if (mpit_engine)
        pml_observe(mpit_engine,
                    (struct pml_interest){performance_counts(), events_wanted(), events_deliver});
}

bool mpit_is_internal(uint32_t context)
{
    return context % COMM_CHANNELS != CHANNEL_USER &&
           context % COMM_CHANNELS != CHANNEL_PARTITIONED;
}

int api_t_init_thread(int required, int *provided)
{
    if (!provided || (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
                      required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE))
        return MPI_T_ERR_INVALID;
    mpit_enter();
    users++;
    has_threads |= required == MPI_THREAD_MULTIPLE && !mpit_engine;
    *provided = required == MPI_THREAD_MULTIPLE && !has_threads ? MPI_THREAD_SERIALIZED : required;
    return mpit_leave(MPI_SUCCESS);
}

int api_t_finalize(void)
{
    int error = mpit_enter();
    if (error)
        return mpit_leave(error);
    if (users == 1) {
        events_free_registrations();
        performance_free_sessions();
        control_free_handles();
        mpit_renew_interest();
        has_threads &= mpit_engine != NULL;
    }
    users -= users > 0; /* a callback may have got there first */
    return mpit_leave(MPI_SUCCESS);
}

int mpit_attach(void)
{
    pml_report_begin(runtime.engine, mpit_is_internal);
    mpit_enter();
    mpit_engine = runtime.engine;
    if (has_threads && !runtime.threaded)
        pml_admit_tool_threads(mpit_engine);
    has_threads |= runtime.threaded;
    performance_attach();
    mpit_renew_interest();
    return mpit_leave(MPI_SUCCESS);
}

void mpit_admit_threads(void)
{
    mpit_enter();
    has_threads = true;
    replace_coll_rules = NULL;
    mpit_leave(MPI_SUCCESS);
}

void mpit_begin_finalize(void)
{
    pml_report_stop(runtime.engine);
}

void mpit_detach(void)
{
    mpit_enter();
    events_deliver();
    performance_detach();
    pml_observe(mpit_engine, (struct pml_interest){0});
    mpit_engine = NULL;
    mpit_leave(MPI_SUCCESS);
    pml_report_end(runtime.engine);
}
