/* Events. The engine queues them under its lock, and the thread that lets go of the lock delivers
 * them here: in order, one callback at a time, and never from within another callback. */
#include "ompi/core/info.h"
#include "ompi/mpit/mpit.h"
#include "opal/sys/clock.h"

#include <stdlib.h>

/* ---- What there is ---- */

static const struct {
    const char *name, *help;
} kinds[PML_EVENT_KINDS] = {
    [PML_REQUEST_ACTIVATED] = {"pml_ob1_request_activated", "A send or a receive has started."},
    [PML_REQUEST_QUEUED] = {"pml_ob1_request_queued",
                            "A receive has found no message, and joined the posted queue."},
    [PML_REQUEST_DEQUEUED] = {"pml_ob1_request_dequeued", "A receive has left the posted queue."},
    [PML_REQUEST_MATCHED] = {"pml_ob1_request_matched", "A receive has been given its message."},
    [PML_TRANSFER_BEGUN] = {"pml_ob1_transfer_begun", "A request's data has begun to move."},
    [PML_TRANSFER_CONTINUED] = {"pml_ob1_transfer_continued",
                                "Another piece of a request's data has moved."},
    [PML_TRANSFER_ENDED] = {"pml_ob1_transfer_ended", "No more of a request's data will move."},
    [PML_REQUEST_COMPLETED] = {"pml_ob1_request_completed", "A send or a receive is over."},
    [PML_MESSAGE_ARRIVED] = {"pml_ob1_message_arrived", "A message's envelope has come."},
    [PML_MESSAGE_QUEUED] = {"pml_ob1_message_queued",
                            "A message has found no receive, and joined the unexpected queue."},
    [PML_MESSAGE_DEQUEUED] = {"pml_ob1_message_dequeued",
                              "A message has left the unexpected queue."},
};

struct elements {
    unsigned long long id, bytes;
    int is_send, peer, tag, is_internal;
};

const struct param event_elements = {"pml_ob1_event_elements", PARAM_CHOICE,
                                     .choices = "id,bytes,is_send,peer,tag,is_internal"};

#define AT(member) offsetof(struct elements, member)
static const size_t places[] = {AT(id), AT(bytes), AT(is_send), AT(peer), AT(tag), AT(is_internal)};

static bool is_wide(int element)
{
    return places[element] < AT(is_send);
}

const char *event_name(int index)
{
    return index >= 0 && index < PML_EVENT_KINDS ? kinds[index].name : NULL;
}

/* No hint has any effect. */
static int give_no_hints(MPI_Info *info)
{
    return info && api_info_create(info) ? MPI_T_ERR_MEMORY : MPI_SUCCESS;
}

int api_t_event_get_num(int *num_events)
{
    return mpit_get_num(event_name, num_events);
}

int api_t_event_get_index(const char *name, int *event_index)
{
    return mpit_get_index(event_name, name, event_index);
}

int api_t_event_get_info(int event_index, char *name, int *name_len, int *verbosity,
                         MPI_Datatype array_of_datatypes[], MPI_Aint array_of_displacements[],
                         int *num_elements, MPI_T_enum *enumtype, MPI_Info *info, char *desc,
                         int *desc_len, int *bind)
{
    int error = mpit_enter_at(event_name, event_index), count = LENGTH_OF(places);
    if (error)
        return mpit_leave(error);
    for (int i = 0; num_elements && i < *num_elements && i < count; i++) {
        if (array_of_datatypes)
            array_of_datatypes[i] = is_wide(i) ? MPI_UNSIGNED_LONG_LONG : MPI_INT;
        if (array_of_displacements)
            array_of_displacements[i] = (MPI_Aint)places[i];
    }
    mpit_give(count, num_elements);
    mpit_give_text(kinds[event_index].name, name, name_len);
    mpit_give_text(kinds[event_index].help, desc, desc_len);
    mpit_give(MPI_T_VERBOSITY_USER_DETAIL, verbosity);
    mpit_give_type(MPI_DATATYPE_NULL, &event_elements, NULL, enumtype);
    mpit_give(MPI_T_BIND_NO_OBJECT, bind);
    return mpit_leave(give_no_hints(info));
}

static const char *source_name(int index)
{
    return index == 0 ? "pml_ob1" : NULL;
}

int api_t_source_get_num(int *num_sources)
{
    return mpit_get_num(source_name, num_sources);
}

int api_t_source_get_info(int source_index, char *name, int *name_len, char *desc, int *desc_len,
                          MPI_T_source_order *ordering, MPI_Count *ticks_per_second,
                          MPI_Count *max_ticks, MPI_Info *info)
{
    int error = mpit_enter_at(source_name, source_index);
    if (error)
        return mpit_leave(error);
    mpit_give_text(source_name(source_index), name, name_len);
    mpit_give_text("Sends and receives, timed by the host's monotonic clock.", desc, desc_len);
    if (ordering)
        *ordering = MPI_T_SOURCE_ORDERED;
    if (ticks_per_second)
        *ticks_per_second = SECOND;
    if (max_ticks)
        *max_ticks = INT64_MAX;
    return mpit_leave(give_no_hints(info));
}

int api_t_source_get_timestamp(int source_index, MPI_Count *timestamp)
{
    int error = mpit_enter_at(source_name, source_index);
    if (error || !timestamp)
        return mpit_leave(error ? error : MPI_T_ERR_INVALID);
    *timestamp = (MPI_Count)clock_nanoseconds();
    return mpit_leave(MPI_SUCCESS);
}

/* ---- Delivery ---- */

/* A callback runs in the middle of an MPI call, so one that promises to keep to the restricted
 * calls is preferred. One with no such promise is still called, rather than have its events
 * dropped. */
static const MPI_T_cb_safety levels[] = {MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                         MPI_T_CB_REQUIRE_THREAD_SAFE,
                                         MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE, MPI_T_CB_REQUIRE_NONE};

struct callback {
    MPI_T_event_cb_function *function;
    void *user_data;
};

struct registration {
    struct link link;
    enum pml_event_kind kind;
    struct callback callbacks[LENGTH_OF(levels)];
    MPI_T_event_dropped_cb_function *on_dropped;
    bool freed; /* it stays in the list until no callback is running */
    MPI_T_event_free_cb_function *on_freed;
    void *freed_data;
};

struct instance {
    uint64_t time;
    struct elements elements;
};

static struct link registrations = {&registrations, &registrations};
static bool delivering;
static struct instance current; /* its time is 0 outside a callback */

/* The index in `levels` of the callback to use; past the last if there is none. */
static size_t level_of(const struct registration *registration)
{
    size_t level = 0;
    while (level < LENGTH_OF(levels) &&
           (registration->freed || !registration->callbacks[level].function))
        level++;
    return level;
}

static MPI_T_cb_safety safety_at(size_t level)
{
    return levels[level] == MPI_T_CB_REQUIRE_NONE ? MPI_T_CB_REQUIRE_NONE
                                                  : MPI_T_CB_REQUIRE_MPI_RESTRICTED;
}

unsigned events_wanted(void)
{
    unsigned wanted = 0;
    for (const struct link *link = registrations.next; link != &registrations; link = link->next) {
        const struct registration *registration = (const struct registration *)link;
        wanted |= (unsigned)(level_of(registration) < LENGTH_OF(levels)) << registration->kind;
    }
    return wanted;
}

static void tell(struct registration *registration, const struct pml_event *event, uint64_t dropped)
{
    MPI_T_event_registration handle = (MPI_T_event_registration)registration;
    size_t level = level_of(registration);
    if (level < LENGTH_OF(levels) && dropped && registration->on_dropped) {
        registration->on_dropped((MPI_Count)dropped, handle, 0, safety_at(level),
                                 registration->callbacks[level].user_data);
        level = level_of(registration);
    }
    if (level == LENGTH_OF(levels) || !event || event->kind != registration->kind)
        return;
    current = (struct instance){event->time,
                                {event->id, event->bytes, event->is_send, event->process,
                                 event->tag == MATCH_ANY ? MPI_ANY_TAG : event->tag,
                                 mpit_is_internal(event->context)}};
    struct callback callback = registration->callbacks[level];
    callback.function((MPI_T_event_instance)&current, handle, safety_at(level), callback.user_data);
    current.time = 0;
}

/* False if there was none to free. */
static bool free_one(void)
{
    for (struct link *link = registrations.next; link != &registrations; link = link->next) {
        struct registration *registration = (struct registration *)link;
        if (!registration->freed)
            continue;
        list_remove(link);
        if (registration->on_freed)
            registration->on_freed((MPI_T_event_registration)registration, MPI_T_CB_REQUIRE_NONE,
                                   registration->freed_data);
        free(registration);
        return true;
    }
    return false;
}

void events_deliver(void)
{
    mpit_enter();
    if (!delivering) {
        delivering = true;
        for (bool found = true; found || free_one();) {
            struct pml_event event;
            uint64_t dropped[PML_EVENT_KINDS] = {0};
            found = mpit_engine && pml_next_event(mpit_engine, &event, dropped);
            for (struct link *link = registrations.next; link != &registrations; link = link->next)
                tell((struct registration *)link, found ? &event : NULL,
                     // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is freed has left the list
                     dropped[((struct registration *)link)->kind]);
        }
        delivering = false;
    }
    mpit_leave(MPI_SUCCESS);
}

static int enter_instance(MPI_T_event_instance instance, const void *needed)
{
    int error = mpit_enter();
    if (error || !needed)
        return error ? error : MPI_T_ERR_INVALID;
    return (void *)instance == &current && current.time ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

static int give_from(MPI_T_event_instance instance, const void *from, size_t bytes, void *to)
{
    int error = enter_instance(instance, to);
    if (!error && !from)
        error = MPI_T_ERR_INVALID_INDEX;
    if (!error)
        memcpy(to, from, bytes);
    return mpit_leave(error);
}

int api_t_event_read(MPI_T_event_instance event_instance, int element_index, void *buffer)
{
    if ((unsigned)element_index >= LENGTH_OF(places))
        return give_from(event_instance, NULL, 0, buffer);
    return give_from(event_instance, (const char *)&current.elements + places[element_index],
                     is_wide(element_index) ? sizeof(unsigned long long) : sizeof(int), buffer);
}

int api_t_event_copy(MPI_T_event_instance event_instance, void *buffer)
{
    return give_from(event_instance, &current.elements, sizeof current.elements, buffer);
}

int api_t_event_get_timestamp(MPI_T_event_instance event_instance, MPI_Count *event_timestamp)
{
    return give_from(event_instance, &current.time, sizeof *event_timestamp, event_timestamp);
}

int api_t_event_get_source(MPI_T_event_instance event_instance, int *source_index)
{
    return give_from(event_instance, &(int){0}, sizeof *source_index, source_index);
}

/* ---- Registrations ---- */

int api_t_event_handle_alloc(int event_index, void *obj_handle, MPI_Info info,
                             MPI_T_event_registration *event_registration)
{
    (void)obj_handle;
    int error = mpit_enter_at(event_name, event_index);
    if (error || !event_registration || info_check(info))
        return mpit_leave(error ? error : MPI_T_ERR_INVALID);
    struct registration *made = calloc(1, sizeof *made);
    if (!made)
        return mpit_leave(MPI_T_ERR_MEMORY);
    made->kind = (enum pml_event_kind)event_index;
    list_append(&registrations, &made->link);
    *event_registration = (MPI_T_event_registration)made;
    return mpit_leave(MPI_SUCCESS);
}

static size_t place_of(MPI_T_cb_safety safety)
{
    size_t level = 0;
    while (level < LENGTH_OF(levels) && levels[level] != safety)
        level++;
    return level;
}

/* Events that came before a change belong to the registration as it was. */
static int enter_registration(MPI_T_event_registration handle, MPI_T_cb_safety safety,
                              MPI_Info info)
{
    int error = mpit_enter();
    if (error)
        return error;
    events_deliver();
    if (!mpit_holds(&registrations, handle) || ((struct registration *)handle)->freed)
        return MPI_T_ERR_INVALID_HANDLE;
    return place_of(safety) == LENGTH_OF(levels) || info_check(info) ? MPI_T_ERR_INVALID
                                                                     : MPI_SUCCESS;
}

int api_t_event_register_callback(MPI_T_event_registration event_registration,
                                  MPI_T_cb_safety cb_safety, MPI_Info info, void *user_data,
                                  MPI_T_event_cb_function event_cb_function)
{
    int error = enter_registration(event_registration, cb_safety, info);
    if (error)
        return mpit_leave(error);
    ((struct registration *)event_registration)->callbacks[place_of(cb_safety)] =
        (struct callback){event_cb_function, user_data};
    mpit_renew_interest();
    return mpit_leave(MPI_SUCCESS);
}

int api_t_event_set_dropped_handler(MPI_T_event_registration event_registration,
                                    MPI_T_event_dropped_cb_function dropped_cb_function)
{
    int error = enter_registration(event_registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL);
    if (!error)
        ((struct registration *)event_registration)->on_dropped = dropped_cb_function;
    return mpit_leave(error);
}

int api_t_event_callback_set_info(MPI_T_event_registration event_registration,
                                  MPI_T_cb_safety cb_safety, MPI_Info info)
{
    return mpit_leave(enter_registration(event_registration, cb_safety, info));
}

int api_t_event_callback_get_info(MPI_T_event_registration event_registration,
                                  MPI_T_cb_safety cb_safety, MPI_Info *info_used)
{
    int error = enter_registration(event_registration, cb_safety, MPI_INFO_NULL);
    if (error || !info_used)
        return mpit_leave(error ? error : MPI_T_ERR_INVALID);
    return mpit_leave(give_no_hints(info_used));
}

int api_t_event_handle_set_info(MPI_T_event_registration event_registration, MPI_Info info)
{
    return api_t_event_callback_set_info(event_registration, MPI_T_CB_REQUIRE_NONE, info);
}

int api_t_event_handle_get_info(MPI_T_event_registration event_registration, MPI_Info *info_used)
{
    return api_t_event_callback_get_info(event_registration, MPI_T_CB_REQUIRE_NONE, info_used);
}

int api_t_event_handle_free(MPI_T_event_registration event_registration, void *user_data,
                            MPI_T_event_free_cb_function free_cb_function)
{
    int error = enter_registration(event_registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL);
    if (error)
        return mpit_leave(error);
    struct registration *registration = (struct registration *)event_registration;
    registration->freed = true;
    registration->on_freed = free_cb_function;
    registration->freed_data = user_data;
    mpit_renew_interest();
    events_deliver();
    return mpit_leave(MPI_SUCCESS);
}

void events_free_registrations(void)
{
    events_deliver();
    for (struct link *link = registrations.next; link != &registrations; link = link->next)
        ((struct registration *)link)->freed = true;
    events_deliver();
}
