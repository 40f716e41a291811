#include "bml/hub.h"

#include "bml/background.h"
#include "bml/wait.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { EVENTS_PER_CALL = 16 };

struct spoke {
    struct link link;
    struct btl *btl;
    int armed;  /* its descriptor in the hub's `sleep`; or -1 */
    int signal; /* the same in `signals` */
};

struct bml_hub {
    struct btl btl;
    struct link spokes;
    int sleep; /* an epoll of what the transports' `arm` gives */
    /* An epoll for the progress thread: of summons sockets, or on a network of the descriptors that
     * are to be watched. */
    int signals;
    atomic_bool has_signal;
    pthread_mutex_t mutex; /* keeps a summons socket open while that thread reads it */
};

static struct bml_hub *hub_of(struct btl *btl)
{
    return (struct bml_hub *)btl;
}

static void leave_epoll(int epoll, int *descriptor)
{
    if (*descriptor >= 0)
        epoll_ctl(epoll, EPOLL_CTL_DEL, *descriptor, NULL);
    *descriptor = -1;
}

/* ---- As a transport ---- */

static COLD void report_watches(struct bml_hub *hub)
{
    struct epoll_event events[EVENTS_PER_CALL];
    hub->has_signal = false;
    int count = epoll_wait(hub->signals, events, EVENTS_PER_CALL, 0);
    for (int i = 0; i < count; i++)
        atomic_store((atomic_bool *)events[i].data.ptr, true);
    bml_on_watch_descriptor(hub->btl.host, hub->signals, &hub->has_signal);
}

static struct btl *turn_to(const struct bml_hub *hub, const struct spoke *spoke)
{
    spoke->btl->host->in_background = hub->btl.host->in_background;
    return spoke->btl;
}

static bool hub_poll(struct btl *btl)
{
    struct bml_hub *hub = hub_of(btl);
    bool moved = false;
    if (UNLIKELY(atomic_load_explicit(&hub->has_signal, memory_order_relaxed)))
        report_watches(hub);
    LIST_EACH (struct spoke, spoke, &hub->spokes, link) {
        moved |= spoke->btl->ops->poll(turn_to(hub, spoke));
        spoke->btl->host->in_background = false;
    }
    return moved;
}

static uint64_t arm_spoke(const struct bml_hub *hub, struct spoke *spoke)
{
    if (!spoke->btl->ops->arm)
        return BML_BLIND_SLEEP;
    struct btl_sleep sleep = spoke->btl->ops->arm(turn_to(hub, spoke));
    spoke->btl->host->in_background = false;
    if (sleep.descriptor == spoke->armed)
        return sleep.nanoseconds;
    leave_epoll(hub->sleep, &spoke->armed);
    if (sleep.descriptor >= 0 && epoll_ctl(hub->sleep, EPOLL_CTL_ADD, sleep.descriptor,
                                           &(struct epoll_event){.events = EPOLLIN}) != 0)
        return size_min(sleep.nanoseconds, BML_BLIND_SLEEP);
    spoke->armed = sleep.descriptor;
    return sleep.nanoseconds;
}

static struct btl_sleep hub_arm(struct btl *btl)
{
    struct bml_hub *hub = hub_of(btl);
    struct btl_sleep sleep = {hub->sleep, UINT64_MAX};
    LIST_EACH (struct spoke, spoke, &hub->spokes, link)
        sleep.nanoseconds = size_min(sleep.nanoseconds, arm_spoke(hub, spoke));
    return sleep;
}

static void hub_close(struct btl *btl)
{
    struct bml_hub *hub = hub_of(btl);
    if (hub->sleep >= 0)
        close(hub->sleep);
    if (hub->signals >= 0)
        close(hub->signals);
    free(hub);
}

static enum tern_status cannot_watch(void)
{
    return status_fail(TERN_FAILED, "cannot watch the connections to another job: %s",
                       strerror(errno));
}

static enum tern_status open_hub(struct bml *bml, bool is_network, struct bml_hub **opened)
{
    static const struct btl_ops ops = {.poll = hub_poll, .arm = hub_arm, .close = hub_close};
    static const struct btl_component components[] = {{.scope = BTL_HOST, .name = "hub"},
                                                      {.scope = BTL_NETWORK, .name = "hub"}};
    struct bml_hub *hub = malloc(sizeof *hub);
    if (!hub)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *hub = (struct bml_hub){
        .btl = {&ops, &components[is_network], &bml->host, .eager_limit = SIZE_MAX / 2},
        .sleep = epoll_create1(EPOLL_CLOEXEC),
        .signals = epoll_create1(EPOLL_CLOEXEC),
        .has_signal = is_network,
        .mutex = PTHREAD_MUTEX_INITIALIZER};
    list_init(&hub->spokes);
    enum tern_status status = hub->sleep < 0 || hub->signals < 0 ? cannot_watch()
                              : is_network                       ? bml_expect_network(bml)
                                                                 : TERN_OK;
    if (status != TERN_OK) {
        hub_close(&hub->btl);
        return status;
    }
    bml->mesh.transports[bml->mesh.count++] = &hub->btl;
    *opened = hub;
    if (!is_network && bml->background.is_enabled) {
        bml->background.summoning_hub = hub;
        bml_wake_background(bml); /* so that it listens there too */
    }
    return TERN_OK;
}

/* ---- Coming and going ---- */

static enum tern_status add_spoke(struct bml_hub *hub, struct btl *btl)
{
    struct spoke *spoke = malloc(sizeof *spoke);
    if (!spoke)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *spoke = (struct spoke){.btl = btl, .armed = -1, .signal = -1};
    list_append(&hub->spokes, &spoke->link);
    if (!btl->summonses)
        return TERN_OK;
    spoke->signal = btl->summons_socket;
    struct epoll_event event = {.events = EPOLLIN, .data.fd = spoke->signal};
    return epoll_ctl(hub->signals, EPOLL_CTL_ADD, spoke->signal, &event) == 0 ? TERN_OK
                                                                              : cannot_watch();
}

enum tern_status hub_add_mesh(struct bml *bml, struct bml_mesh *mesh)
{
    enum tern_status status = TERN_OK;
    for (size_t i = 0; status == TERN_OK && i < mesh->count; i++) {
        bool is_network = mesh->transports[i]->component->scope == BTL_NETWORK;
        struct bml_hub **hub = &bml->junctions.hubs[is_network];
        if (*hub || (status = open_hub(bml, is_network, hub)) == TERN_OK)
            status = add_spoke(*hub, mesh->transports[i]);
    }
    return status;
}

static void remove_spokes(struct bml_hub *hub, const struct bml_mesh *mesh)
{
    pthread_mutex_lock(&hub->mutex);
    LIST_EACH (struct spoke, spoke, &hub->spokes, link)
        if (spoke->btl->host->mesh == mesh) {
            leave_epoll(hub->sleep, &spoke->armed);
            leave_epoll(hub->signals, &spoke->signal);
            list_remove(&spoke->link);
            free(spoke);
        }
    pthread_mutex_unlock(&hub->mutex);
}

void hub_remove_mesh(struct bml *bml, const struct bml_mesh *mesh)
{
    for (size_t i = 0; i < LENGTH_OF(bml->junctions.hubs); i++)
        if (bml->junctions.hubs[i])
            remove_spokes(bml->junctions.hubs[i], mesh);
}

/* ---- The progress thread ---- */

static struct spoke *find_spoke(const struct bml_hub *hub, const struct btl_host *host)
{
    LIST_EACH (struct spoke, spoke, &hub->spokes, link)
        if (spoke->btl->host == host)
            return spoke;
    return NULL;
}

/* A transport whose descriptor cannot be watched, or is its second, has to look for itself. */
void hub_watch_descriptor(struct btl_host *host, int descriptor, atomic_bool *readable)
{
    struct bml_hub *hub = host->bml->junctions.hubs[true];
    struct spoke *spoke = hub ? find_spoke(hub, host) : NULL;
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = readable};
    if (spoke && (spoke->signal < 0 || spoke->signal == descriptor) &&
        epoll_ctl(hub->signals, spoke->signal < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor,
                  &event) == 0)
        spoke->signal = descriptor;
    else
        atomic_store(readable, true);
}

bool hub_is_summoned(const struct bml_hub *hub)
{
    LIST_EACH (const struct spoke, spoke, &hub->spokes, link)
        if (spoke->btl->summonses && *spoke->btl->summonses)
            return true;
    return false;
}

int hub_summons_descriptor(const struct bml_hub *hub)
{
    return hub->signals;
}

void hub_read_summonses(struct bml_hub *hub)
{
    struct epoll_event events[EVENTS_PER_CALL];
    pthread_mutex_lock(&hub->mutex);
    int count = epoll_wait(hub->signals, events, EVENTS_PER_CALL, 0);
    for (int i = 0; i < count; i++)
        recv(events[i].data.fd, &(char){0}, 1, MSG_DONTWAIT);
    pthread_mutex_unlock(&hub->mutex);
}
