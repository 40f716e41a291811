/* Performance variables. Queues are measured when they are read. Traffic is counted by the engine
 * while any counter is started, and a handle adds up the intervals in which it was started. */
#include "ompi/comm/comm.h"
#include "ompi/mpit/mpit.h"
#include "opal/param/names.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- The variables ---- */

enum measure { UNEXPECTED, POSTED, POSTED_FOR_ANY, UNEXPECTED_BYTES, UNEXPECTED_MEMORY, TRAFFIC };

static const struct {
    const char *name, *help;
} gauges[TRAFFIC] = {
    {"pml_ob1_unexpected_msgq_length",
     "For each rank of a communicator, its messages that wait for a receive."},
    {"pml_ob1_posted_recvq_length",
     "For each rank of a communicator, the receives that wait for a message from it."},
    {"pml_ob1_any_source_recvq_length",
     "The receives that wait for a message from MPI_ANY_SOURCE on a communicator."},
    {"pml_ob1_unexpected_bytes", "The data held for messages that wait for a receive."},
    {"pml_ob1_unexpected_memory",
     "That data and its bookkeeping, as pml_ob1_unexpected_budget counts them."},
};

/* After the gauges, each protocol and each transport has a counter for each value of these bits. */
enum { COUNTS_BYTES = 1, COUNTS_RECEIVED = 2, COUNTERS = 4 };
enum { MOST_TRANSPORTS = 16 };

static struct param_name transports[MOST_TRANSPORTS] = {
    {"self"}, {"sm"}, {"tcp"}, {"ofi"}, {"uct"}};

static enum measure measure_of(int index)
{
    return index < TRAFFIC ? (enum measure)index : TRAFFIC;
}

struct counter {
    const char *protocol, *transport; /* one of the two; neither past the last counter */
    bool bytes, sent;
};

static struct counter counter_of(int index)
{
    int subject = (index - TRAFFIC) / COUNTERS, bits = (index - TRAFFIC) % COUNTERS;
    struct counter counter = {.bytes = bits & COUNTS_BYTES, .sent = !(bits & COUNTS_RECEIVED)};
    if (subject < PML_PROTOCOLS)
        counter.protocol = pml_protocol_names[subject];
    else if ((subject -= PML_PROTOCOLS) < MOST_TRANSPORTS && *transports[subject].text)
        counter.transport = transports[subject].text;
    return counter;
}

/* A counter's name is valid until the next call. */
const char *performance_name(int index)
{
    static char name[2 * PARAM_NAME_MAX];
    if (index < TRAFFIC)
        return index < 0 ? NULL : gauges[index].name;
    struct counter counter = counter_of(index);
    if (!counter.protocol && !counter.transport)
        return NULL;
    snprintf(name, sizeof name, "%s_%s_%s_%s", counter.protocol ? "pml_ob1" : "btl",
             counter.protocol ? counter.protocol : counter.transport,
             counter.bytes ? "bytes" : "messages", counter.sent ? "sent" : "received");
    return name;
}

void performance_attach(void)
{
    const char *name;
    for (size_t i = 0; (name = pml_transport_name(mpit_engine, i)); i++) {
        struct param_name *slot = transports;
        while (*slot->text && strcmp(slot->text, name) != 0)
            slot++;
        snprintf(slot->text, sizeof slot->text, "%s", name);
    }
}

static int class_of(int index)
{
    if (index >= TRAFFIC)
        return counter_of(index).bytes ? MPI_T_PVAR_CLASS_AGGREGATE : MPI_T_PVAR_CLASS_COUNTER;
    return index < UNEXPECTED_BYTES ? MPI_T_PVAR_CLASS_SIZE : MPI_T_PVAR_CLASS_LEVEL;
}

int api_t_pvar_get_num(int *num_pvar)
{
    return mpit_get_num(performance_name, num_pvar);
}

int api_t_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
    int error = mpit_get_index(performance_name, name, pvar_index);
    return error || class_of(*pvar_index) == var_class ? error : MPI_T_ERR_INVALID_NAME;
}

int api_t_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
                        MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *readonly, int *continuous, int *atomic)
{
    int error = mpit_enter_at(performance_name, pvar_index);
    if (error)
        return mpit_leave(error);
    bool is_queue = pvar_index < UNEXPECTED_BYTES, is_gauge = pvar_index < TRAFFIC;
    char help[2 * PARAM_NAME_MAX];
    if (!is_gauge) {
        struct counter counter = counter_of(pvar_index);
        snprintf(help, sizeof help, "The %s %s by the %s %s, those of collectives included.",
                 counter.bytes ? "bytes of messages" : "messages",
                 counter.sent ? "sent" : "received",
                 counter.protocol ? counter.protocol : counter.transport,
                 counter.protocol ? "protocol" : "transport");
    }
    mpit_give_text(performance_name(pvar_index), name, name_len);
    mpit_give_text(is_gauge ? gauges[pvar_index].help : help, desc, desc_len);
    mpit_give(MPI_T_VERBOSITY_USER_BASIC, verbosity);
    mpit_give(class_of(pvar_index), var_class);
    mpit_give_type(is_queue ? MPI_UNSIGNED : MPI_UNSIGNED_LONG_LONG, NULL, datatype, enumtype);
    mpit_give(is_queue ? MPI_T_BIND_MPI_COMM : MPI_T_BIND_NO_OBJECT, bind);
    mpit_give(is_gauge, readonly);
    mpit_give(is_gauge, continuous);
    mpit_give(!is_gauge, atomic);
    return mpit_leave(MPI_SUCCESS);
}

/* ---- Sessions and handles ---- */

struct pvar_session {
    struct link link, handles;
};

struct handle {
    struct link link;
    int index, count;
    uint32_t context; /* of its communicator, which need not outlive it */
    bool started;
    uint64_t value, seen; /* a counter's value when the engine's count was `seen` */
};

static struct link sessions = {&sessions, &sessions};
static size_t counters_started;

bool performance_counts(void)
{
    return counters_started > 0;
}

static void update(struct handle *handle)
{
    if (handle->index < TRAFFIC || !mpit_engine)
        return;
    struct counter counter = counter_of(handle->index);
    struct pml_tally tally =
        pml_traffic(mpit_engine, counter.sent, counter.transport, counter.protocol);
    uint64_t now = counter.bytes ? tally.bytes : tally.messages;
    handle->value += handle->started ? now - handle->seen : 0;
    handle->seen = now;
}

static void set_started(struct handle *handle, bool started)
{
    if (handle->index < TRAFFIC || handle->started == started)
        return;
    update(handle);
    handle->started = started;
    if (started ? counters_started++ == 0 : --counters_started == 0)
        mpit_renew_interest();
}

static void free_handle(struct handle *handle)
{
    set_started(handle, false);
    list_remove(&handle->link);
    free(handle);
}

static void for_each_handle(struct pvar_session *session, void (*action)(struct handle *))
{
    for (struct link *link = session->handles.next, *next; link != &session->handles; link = next) {
        next = link->next;
        action((struct handle *)link);
    }
}

void performance_detach(void)
{
    for (struct link *link = sessions.next; link != &sessions; link = link->next)
        for_each_handle((struct pvar_session *)link, update);
}

void performance_free_sessions(void)
{
    while (!list_is_empty(&sessions)) {
        struct pvar_session *session = (struct pvar_session *)list_take_first(&sessions);
        for_each_handle(session, free_handle);
        free(session);
    }
}

static int enter_session(MPI_T_pvar_session session, const void *needed)
{
    int error = mpit_enter();
    if (error || !needed)
        return error ? error : MPI_T_ERR_INVALID;
    return mpit_holds(&sessions, session) ? MPI_SUCCESS : MPI_T_ERR_INVALID_SESSION;
}

static int enter_handle(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *needed)
{
    int error = enter_session(session, needed);
    return error || mpit_holds(&((struct pvar_session *)session)->handles, handle)
               ? error
               : MPI_T_ERR_INVALID_HANDLE;
}

int api_t_pvar_session_create(MPI_T_pvar_session *session)
{
    int error = mpit_enter();
    if (error || !session)
        return mpit_leave(error ? error : MPI_T_ERR_INVALID);
    struct pvar_session *made = malloc(sizeof *made);
    if (!made)
        return mpit_leave(MPI_T_ERR_MEMORY);
    list_init(&made->handles);
    list_append(&sessions, &made->link);
    *session = (MPI_T_pvar_session)made;
    return mpit_leave(MPI_SUCCESS);
}

int api_t_pvar_session_free(MPI_T_pvar_session *session)
{
    int error = enter_session(session ? *session : NULL, session);
    if (error)
        return mpit_leave(error);
    for_each_handle((struct pvar_session *)*session, free_handle);
    list_remove((struct link *)*session);
    free(*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return mpit_leave(MPI_SUCCESS);
}

static int add_handle(struct pvar_session *session, int index, const MPI_Comm *object,
                      MPI_T_pvar_handle *handle, int *count)
{
    if (!performance_name(index))
        return MPI_T_ERR_INVALID_INDEX;
    bool is_queue = index < UNEXPECTED_BYTES;
    if (is_queue && !mpit_engine)
        return MPI_T_ERR_NOT_ACCESSIBLE;
    const struct comm *comm = is_queue && object ? comm_find(*object) : NULL;
    if (is_queue && !comm)
        return MPI_T_ERR_INVALID;
    struct handle *made = malloc(sizeof *made);
    if (!made)
        return MPI_T_ERR_MEMORY;
    *count = comm && index != POSTED_FOR_ANY ? comm->peer_count : 1;
    *made = (struct handle){
        .index = index, .count = *count, .context = comm ? comm->context + CHANNEL_USER : 0};
    list_append(&session->handles, &made->link);
    *handle = (MPI_T_pvar_handle)made;
    return MPI_SUCCESS;
}

int api_t_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
                            MPI_T_pvar_handle *handle, int *count)
{
    int error = enter_session(session, handle ? count : NULL);
    return mpit_leave(
        error ? error
              : add_handle((struct pvar_session *)session, pvar_index, obj_handle, handle, count));
}

int api_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    int error = enter_handle(session, handle ? *handle : NULL, handle);
    if (error)
        return mpit_leave(error);
    free_handle((struct handle *)*handle);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return mpit_leave(MPI_SUCCESS);
}

/* ---- Values ---- */

static void start(struct handle *handle)
{
    set_started(handle, true);
}

static void stop(struct handle *handle)
{
    set_started(handle, false);
}

static void reset(struct handle *handle)
{
    update(handle);
    handle->value = 0;
}

/* A gauge cannot be started, stopped or reset. That is an error for its own handle, and is ignored
 * for MPI_T_PVAR_ALL_HANDLES. */
static int act(MPI_T_pvar_session session, MPI_T_pvar_handle handle,
               void (*action)(struct handle *), int refusal)
{
    bool on_all = handle == MPI_T_PVAR_ALL_HANDLES;
    int error = on_all ? enter_session(session, "") : enter_handle(session, handle, "");
    if (error)
        return mpit_leave(error);
    if (on_all)
        for_each_handle((struct pvar_session *)session, action);
    else if (((struct handle *)handle)->index < TRAFFIC)
        error = refusal;
    else
        action((struct handle *)handle);
    return mpit_leave(error);
}

int api_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, start, MPI_T_ERR_PVAR_NO_STARTSTOP);
}

int api_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, stop, MPI_T_ERR_PVAR_NO_STARTSTOP);
}

int api_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, reset, MPI_T_ERR_PVAR_NO_WRITE);
}

/* With no engine, nothing is queued. */
static void read_value(struct handle *handle, void *buf)
{
    enum measure measure = measure_of(handle->index);
    update(handle);
    if (measure == TRAFFIC)
        *(unsigned long long *)buf = handle->value;
    else if (measure >= UNEXPECTED_BYTES)
        *(unsigned long long *)buf =
            mpit_engine ? pml_unexpected_bytes(mpit_engine, measure == UNEXPECTED_MEMORY) : 0;
    else if (!mpit_engine)
        memset(buf, 0, (size_t)handle->count * sizeof(unsigned));
    else
        pml_queue_lengths(
            mpit_engine, measure == UNEXPECTED ? PML_UNEXPECTED_MESSAGES : PML_POSTED_RECEIVES,
            handle->context, measure == POSTED_FOR_ANY ? MATCH_ANY : 0, (size_t)handle->count, buf);
}

int api_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    int error = enter_handle(session, handle, buf);
    if (!error)
        read_value((struct handle *)handle, buf);
    return mpit_leave(error);
}

/* Reads a counter into `old` unless that is null, and gives it a new value. */
static int exchange(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *old,
                    const unsigned long long *value)
{
    struct handle *counter = (struct handle *)handle;
    int error = enter_handle(session, handle, value);
    if (error || counter->index < TRAFFIC)
        return mpit_leave(error ? error : MPI_T_ERR_PVAR_NO_WRITE);
    read_value(counter, old ? old : &(unsigned long long){0});
    counter->value = *value;
    return mpit_leave(MPI_SUCCESS);
}

int api_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    return exchange(session, handle, NULL, buf);
}

int api_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return exchange(session, handle, buf, buf ? &(unsigned long long){0} : NULL);
}
