#include "btl/base/memory_events.h"
#include "opal/heap/name.h"
#include "opal/sys/thread.h"

#include "opal/util/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LOG_LENGTH = 1024,
    /* Older headers lack these two. */
    USER_MODE_ONLY = 1, /* needs no privilege */
    /* Asked for only to refuse kernels before 5.18, some of which miscount pending events. */
    FEATURE_EXACT_ADDRESS = 1 << 11,
};

static struct {
    pthread_mutex_t lock; /* for opening and closing */
    size_t readers;
    pthread_t thread;
    int events, stop;
    bool follows_forks;
    atomic_bool in_child; /* a forked child has no thread, and `events` acts on its parent */
    _Atomic uint64_t forks;

    /* Only the thread writes these. */
    atomic_bool pending_events_show;
    _Atomic uint64_t phase; /* odd while an event may have been read but not logged */
    _Atomic uint64_t changes;
    struct {
        _Atomic uintptr_t start, end;
    } log[LOG_LENGTH];
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Another thread can map an address again before the event of its unmapping is queued. While any
 * such event is pending, the kernel refuses this empty request with EAGAIN instead of EINVAL. */
static bool event_is_pending(void)
{
    struct uffdio_writeprotect nothing = {0};
    return ioctl(watch.events, UFFDIO_WRITEPROTECT, &nothing) != 0 && errno != EINVAL;
}

static void log_event(const struct uffd_msg *event)
{
    bool moved = event->event == UFFD_EVENT_REMAP;
    size_t at = watch.changes % LOG_LENGTH;
    watch.log[at].start = moved ? event->arg.remap.from : event->arg.remove.start;
    watch.log[at].end =
        moved ? event->arg.remap.from + event->arg.remap.len : event->arg.remove.end;
    watch.changes++;
}

static void *read_events(void *unused)
{
    struct pollfd ready[] = {{watch.events, POLLIN, 0}, {watch.stop, POLLIN, 0}};
    while (poll(ready, LENGTH_OF(ready), -1) < 0 || !ready[1].revents) {
        if (!watch.pending_events_show)
            watch.pending_events_show = event_is_pending();
        struct uffd_msg event;
        watch.phase++;
        if (read(watch.events, &event, sizeof event) == sizeof event)
            log_event(&event);
        watch.phase++;
    }
    /* Closed here, or an munmap during this thread's exit would wait for this thread to read it. */
    close(watch.events);
    return unused;
}

/* No page is ever write-protected, so this mode brings the events and no faults. */
static bool subscribe(struct extent extent)
{
    struct uffdio_register request = {.range = {extent.start, extent.end - extent.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(watch.events, UFFDIO_REGISTER, &request) == 0;
}

/* Steps to the next mapping of private, anonymous memory, or of this process's heap, which frees
 * pages only by madvise. Any other kind can lose its pages with no event, as when its file is
 * truncated. */
static bool next_watchable(FILE *maps, struct extent *mapping)
{
    char range[40], offset[24], device[24], rest[128], *dash;
    while (fscanf(maps, "%39s %*s %23s %23s%127[^\n]%*[^\n]", range, offset, device, rest) == 4) {
        mapping->start = strtoull(range, &dash, 16);
        mapping->end = strtoull(dash + 1, NULL, 16);
        const char *path = strchr(rest, '/');
        if (strcmp(device, "00:00") == 0 ||
            (path && heap_owns_mapping(mapping->start, strtoull(offset, NULL, 16), path)))
            return true;
    }
    return false;
}

/* Linux 6.11's PROCMAP_QUERY, which spares reading a line for every mapping below the address. */
struct mapping_query {
    uint64_t size, flags, address, start, end, protection, page_size, offset, inode;
    uint32_t device_major, device_minor, name_size, build_id_size;
    uint64_t name, build_id;
};

static bool find_watchable(FILE *maps, uintptr_t address, struct extent *mapping)
{
    char name[128] = ""; /* a longer one fails the query */
    struct mapping_query query = {.size = sizeof query,
                                  .address = address,
                                  .name_size = sizeof name,
                                  .name = (uintptr_t)name};
    if (ioctl(fileno(maps), _IOWR('f', 17, struct mapping_query), &query) == 0) {
        *mapping = (struct extent){query.start, query.end};
        return (query.device_major == 0 && query.device_minor == 0) ||
               heap_owns_mapping(query.start, query.offset, name);
    }
    while (next_watchable(maps, mapping))
        if (mapping->end > address)
            return mapping->start <= address;
    return false;
}

static FILE *open_maps(void)
{
    return fopen("/proc/thread-self/maps", "re");
}

/* Watches whole mappings: watching a part would split one, and make the program's mremap fail. */
bool memory_events_watch(struct extent extent)
{
    FILE *maps = open_maps();
    if (!maps)
        return false;
    struct extent mapping;
    while (extent.start < extent.end && find_watchable(maps, extent.start, &mapping) &&
           subscribe(mapping))
        extent.start = mapping.end;
    fclose(maps);
    return extent.start >= extent.end;
}

/* Closing the descriptor is not enough: while a child holds a copy, munmap would wait for ever. */
static void unsubscribe_all(void)
{
    FILE *maps = open_maps();
    if (!maps)
        return;
    for (struct extent mapping; next_watchable(maps, &mapping);) {
        struct uffdio_range range = {mapping.start, mapping.end - mapping.start};
        if (subscribe(mapping)) /* it fails if another userfaultfd has the mapping */
            ioctl(watch.events, UFFDIO_UNREGISTER, &range);
    }
    fclose(maps);
}

bool memory_events_settle(void)
{
    if (watch.in_child || event_is_pending())
        return false;
    for (uint64_t phase = watch.phase; phase % 2 && watch.phase == phase;)
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    return true;
}

bool memory_events_next(struct memory_events_reader *reader, struct extent *lost)
{
    if (reader->changes == watch.changes && reader->forks == watch.forks)
        return false;
    size_t at = reader->changes % LOG_LENGTH;
    *lost = (struct extent){watch.log[at].start, watch.log[at].end};
    bool overwritten = watch.changes - reader->changes++ >= LOG_LENGTH;
    /* After a fork, a write may move either process to a copy of the page. */
    if (overwritten || reader->forks != watch.forks) {
        *reader = (struct memory_events_reader){watch.changes, watch.forks};
        *lost = (struct extent){0, UINTPTR_MAX};
    }
    return true;
}

static void after_fork_in_parent(void)
{
    watch.forks++;
}

static void after_fork_in_child(void)
{
    watch.in_child = true;
}

/* Tries what this file relies on, since kernels and sandboxes differ. */
static bool kernel_reports_unmapping(void)
{
    size_t bytes = (size_t)sysconf(_SC_PAGESIZE);
    void *page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    uint64_t changes = watch.changes;
    bool subscribed = subscribe((struct extent){(uintptr_t)page, (uintptr_t)page + bytes});
    munmap(page, bytes);
    return subscribed && memory_events_settle() && watch.changes > changes &&
           watch.pending_events_show;
}

static void stop(void)
{
    unsubscribe_all();
    eventfd_write(watch.stop, 1);
    pthread_join(watch.thread, NULL);
    close(watch.stop);
}

static bool start(void)
{
    if (!watch.follows_forks && pthread_atfork(NULL, after_fork_in_parent, after_fork_in_child))
        return false;
    watch.follows_forks = true;
    watch.events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
    if (watch.events < 0)
        return false;
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                         UFFD_FEATURE_EVENT_REMAP | FEATURE_EXACT_ADDRESS};
    watch.stop = eventfd(0, EFD_CLOEXEC);
    if (watch.stop < 0 || ioctl(watch.events, UFFDIO_API, &api) != 0 ||
        thread_start(&watch.thread, read_events, NULL) != 0) {
        if (watch.stop >= 0)
            close(watch.stop);
        close(watch.events);
        return false;
    }
    if (kernel_reports_unmapping())
        return true;
    stop();
    return false;
}

bool memory_events_open(struct memory_events_reader *reader)
{
    if (watch.in_child)
        return false;
    pthread_mutex_lock(&watch.lock);
    bool watching = watch.readers > 0 || start();
    watch.readers += watching;
    pthread_mutex_unlock(&watch.lock);
    *reader = (struct memory_events_reader){watch.changes, watch.forks};
    return watching;
}

void memory_events_close(void)
{
    if (watch.in_child)
        return;
    pthread_mutex_lock(&watch.lock);
    if (--watch.readers == 0)
        stop();
    pthread_mutex_unlock(&watch.lock);
}
