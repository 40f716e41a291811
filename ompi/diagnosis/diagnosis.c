/* Owns the engine's watch for hangs, and delivers each report to whoever is to read it. */
#include "ompi/diagnosis/diagnosis.h"

#include "ompi/comm/comm.h"
#include "ompi/diagnosis/query_socket.h"
#include "ompi/diagnosis/view.h"
#include "ompi/request/request.h"
#include "opal/sys/process.h"
#include "opal/sys/thread.h"

#include <unistd.h>

enum { MOST_QUERIES = 16 };

static int listener = -1;
static bool finalizing;

static bool bind_listener(uint64_t pid_namespace)
{
    struct sockaddr_un address;
    socklen_t length = query_address(getpid(), pid_namespace, &address);
    return bind(listener, (struct sockaddr *)&address, length) == 0;
}

/* A rank that cannot be asked works all the same. */
static void open_listener(void)
{
    listener = query_socket();
    if (listener >= 0 && (!(bind_listener(0) || bind_listener(process_namespace())) ||
                          listen(listener, MOST_QUERIES))) {
        close(listener);
        listener = -1;
    }
}

static void answer_queries(struct pml *engine)
{
    for (int i = 0, query;
         listener >= 0 && i < MOST_QUERIES &&
         (query = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;
         i++) {
        uid_t user = query_peer(query).uid;
        if (user == geteuid() || user == 0) {
            struct view view = {0};
            view_make(engine, &view);
            send(query, view.text.bytes, view.text.length, MSG_NOSIGNAL);
        }
        close(query);
    }
}

static void attend(struct pml *engine, enum hangs_occasion occasion)
{
    if (occasion != HANGS_ROUTINE) {
        const struct hangs_settings *settings = hangs_settings_of(engine);
        struct view view = {.finalizing = finalizing};
        if (occasion == HANGS_STALLED)
            text_add(&view.text, "tern: stalled for %zu s (pml_stall_timeout):\n",
                     settings->stall_seconds);
        else if (occasion == HANGS_TIME_IS_UP)
            text_add(&view.text, "tern: still running after %zu s:\n", settings->report_seconds);
        view_make(engine, &view);
        if (occasion == HANGS_DEADLOCKED)
            deadlock_report(engine, &view);
        else
            dprintf(STDERR_FILENO, "%s", view.text.bytes);
    }
    answer_queries(engine);
}

static struct hangs_owner owner = {attend, view_name_call, &request_generalized_pending, false};

void diagnosis_begin_init(void)
{
    owner.started_all_threads = thread_is_alone();
}

int diagnosis_open(void)
{
    object_census.is_on = hangs_settings_of(runtime.engine)->shows_leaks;
    finalizing = false;
    open_listener();
    hangs_enable(runtime.engine, &owner);
    return MPI_SUCCESS;
}

void diagnosis_begin_finalize(void)
{
    finalizing = true;
    hangs_begin_leaving(runtime.engine, COMM_CHANNELS, COMM_CHANNELS); /* see comm_for_ending */
}

void diagnosis_resume(void)
{
    finalizing = false;
    hangs_begin_leaving(runtime.engine, 0, 0);
}

void diagnosis_close(void)
{
    hangs_enable(runtime.engine, NULL);
    if (listener >= 0)
        close(listener);
    if (!object_census.is_on)
        return;
    pml_stop_background(runtime.engine);
    while (pml_progress(runtime.engine))
        continue;
    struct text text = {0};
    leaks_list(runtime.engine, &text);
    if (text.length)
        dprintf(STDERR_FILENO, "tern: rank %d left these at MPI_Finalize:\n%s", comm_world.rank,
                text.bytes);
}
