#include "ompi/runtime/lifetime.h"

#include "ompi/comm/raise.h"
#include "ompi/construct/farewell.h"
#include "ompi/diagnosis/diagnosis.h"
#include "ompi/mpit/attach.h"
#include "ompi/p2p/bsend.h"
#include "ompi/runtime/ending.h"
#include "ompi/runtime/parts.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;
static pid_t opener; /* a forked child has no part in the job */
static bool has_had_session, has_failed_to_open, has_exit_handler;

/* ---- Beginning ---- */

static int add_user(bool threaded)
{
    if (has_failed_to_open)
        return error_fail(MPI_ERR_OTHER, "MPI failed to start in an earlier call");
    if (!runtime.engine) {
        int error = parts_open(threaded);
        has_failed_to_open = error != MPI_SUCCESS;
        if (error)
            return error;
        opener = getpid();
    } else if (opener != getpid()) {
        return error_fail(MPI_ERR_OTHER, "a forked child cannot use its parent's MPI");
    } else if (threaded && !runtime.threaded) {
        parts_admit_threads();
    }
    users++;
    runtime.phase = RUNTIME_RUNNING;
    return MPI_SUCCESS;
}

int lifetime_begin_session(bool threaded)
{
    pthread_mutex_lock(&mutex);
    int error = add_user(threaded);
    has_had_session |= !error;
    pthread_mutex_unlock(&mutex);
    return error;
}

int lifetime_begin_world(bool threaded)
{
    pthread_mutex_lock(&mutex);
    int error = add_user(threaded);
    pthread_mutex_unlock(&mutex);
    return error;
}

/* ---- Ending ---- */

static void prepare_to_close(void)
{
    parts_begin_close();
    diagnosis_begin_finalize();
    mpit_begin_finalize();
    pml_begin_ending(runtime.engine);
}

/* A failure here is another rank's death, which the launcher reports. */
static void close_with_all_ranks(int status)
{
    fflush(stdout); /* the wait may be long, and the job may be killed meanwhile */
    prepare_to_close();
    ending_watch_for_callers(status);
    farewell_start_all(NULL);
    farewell_await(false);
    int error;
    for (bool stays = false; !(error = ending_vote(&stays)) && stays; stays = false)
        ending_stay(true); /* that rank is in MPI_Finalize, which this one never called */
    ending_stop_watching();
    if (error)
        ending_await_survivors();
    ending_close(!error);
    parts_close();
}

/* Before MPI_Finalize, a rank that exits with an error may have left others waiting for it. So it
 * does not leave the job, and the launcher ends them. */
static void close_at_exit(int status, void *unused)
{
    (void)unused;
    if (opener != getpid() || pthread_mutex_trylock(&mutex) != 0)
        return;
    has_exit_handler = false;
    status &= UINT8_MAX;
    if (runtime.engine && users == 0 && (status == 0 || runtime.world == RUNTIME_FINALIZED))
        close_with_all_ranks(status);
    pthread_mutex_unlock(&mutex);
}

/* Exit handlers run newest first, even one that is registered while the process exits. So this one
 * runs before those of the libraries that the engine uses, and after any of the program's own that
 * ends the last session. */
static void remove_user(void)
{
    if (--users > 0)
        return;
    runtime.phase = RUNTIME_FINALIZED;
    if (!runtime.engine)
        return;
    bsend_leave_process();
    if (!has_exit_handler)
        has_exit_handler = on_exit(close_at_exit, NULL) == 0;
}

void lifetime_end_session(void)
{
    pthread_mutex_lock(&mutex);
    remove_user();
    pthread_mutex_unlock(&mutex);
}

static int raise_now(int error)
{
    if (error)
        error_raise_early("MPI_Finalize", error);
    return error;
}

/* A rank that has had a session knows the outcome of the vote, so its other threads can go on
 * opening and ending sessions meanwhile. */
int lifetime_end_world(void)
{
    pthread_mutex_lock(&mutex);
    bool must_stay = has_had_session, stays = must_stay;
    if (!must_stay)
        prepare_to_close();
    else if (users == 1)
        pml_begin_ending(runtime.engine);
    if (must_stay)
        pthread_mutex_unlock(&mutex);

    farewell_start_all(&world_model);
    farewell_await(true);
    int error = raise_now(ending_vote(&stays));
    if (error) {
        ending_await_survivors();
        stays = must_stay;
    }
    int later_error = stays ? ending_stay(!error) : ending_close(!error);
    if (!error)
        error = raise_now(later_error);

    if (must_stay)
        pthread_mutex_lock(&mutex);
    comm_show_world(false);
    if (!stays)
        parts_close();
    else if (!must_stay)
        diagnosis_resume();
    runtime.world = RUNTIME_FINALIZED;
    remove_user();
    pthread_mutex_unlock(&mutex);
    return error;
}
