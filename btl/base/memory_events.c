#include "btl/base/memory_events.h"

#include "opal/sys/thread.h"
#include "opal/util/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum {
    LOG_LENGTH = 1024,
    /* Older headers lack these two. */
    USER_MODE_ONLY = 1,              /* needs no privilege */
    FEATURE_EXACT_ADDRESS = 1 << 11, /* see features_of_a_sound_kernel */
};

/* It has one writer at a time, and every access is sequentially consistent. An entry is stored
 * before it is counted, and a reader checks afterwards that it has not been overwritten. */
struct log {
    _Atomic uint64_t count;
    struct {
        _Atomic uintptr_t start, end;
    } entries[LOG_LENGTH];
};

static struct {
    pthread_mutex_t lock; /* for opening, closing, subscribing and LOG_UNWATCHED */
    size_t readers;
    pthread_t thread;
    int events, stop;
    uintptr_t page;
    uint64_t first_discard; /* since the thread started */
    bool follows_forks;
    atomic_bool in_child; /* a forked child has no thread, and `events` acts on its parent */
    _Atomic uint64_t forks;

    /* Only the thread writes these, but for LOG_UNWATCHED. */
    _Atomic pid_t thread_id;
    atomic_bool pending_events_show;
    _Atomic uint64_t phase; /* odd while an event may have been read but not logged */
    struct log logs[MEMORY_LOGS];
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void append(enum memory_log which, uintptr_t start, uintptr_t end)
{
    struct log *log = &watch.logs[which];
    log->entries[log->count % LOG_LENGTH].start = start;
    log->entries[log->count % LOG_LENGTH].end = end;
    log->count++;
}

/* False if the entry has been overwritten. */
static bool read_entry(enum memory_log which, uint64_t position, struct extent *extent)
{
    const struct log *log = &watch.logs[which];
    size_t at = position % LOG_LENGTH;
    *extent = (struct extent){log->entries[at].start, log->entries[at].end};
    return log->count - position < LOG_LENGTH;
}

/* ---- Asking the kernel ---- */

/* Linux 5.13's UFFDIO_CONTINUE. */
struct continuation {
    uint64_t start, bytes, mode;
    int64_t result;
};

/* Asks to map pages from the page cache, which changes nothing, for the sake of the error. It is
 * EAGAIN while an event is pending: another thread can map an address again before the event of its
 * unmapping is queued. It is ENOENT unless one watched mapping holds the whole range. */
static enum memory_check probe(uintptr_t start, uintptr_t end)
{
    struct continuation request = {start, end - start, .mode = 1 /* wake nobody */};
    if (ioctl(watch.events, _IOWR(UFFDIO, 7, struct continuation), &request) == 0)
        return MEMORY_SETTLED;
    if (errno == EAGAIN)
        return MEMORY_CHANGING;
    bool is_watched =
        request.result == -EINVAL || request.result == -EEXIST || request.result == -EFAULT;
    return is_watched ? MEMORY_SETTLED : MEMORY_UNWATCHED;
}

/* Halves the range until each part lies in one mapping. */
static enum memory_check probe_mappings(uintptr_t start, uintptr_t end)
{
    for (uintptr_t length = end - start; start < end;) {
        enum memory_check found = probe(start, start + length);
        if (found == MEMORY_SETTLED) {
            start += length;
            length = end - start;
        } else if (found == MEMORY_UNWATCHED && length > watch.page) {
            length = length / watch.page / 2 * watch.page;
        } else {
            return found;
        }
    }
    return MEMORY_SETTLED;
}

/* An event that is no longer pending may not have been logged yet. */
static enum memory_check await_log(enum memory_check found)
{
    uint64_t phase = watch.phase;
    while (found != MEMORY_CHANGING && phase % 2 && watch.phase == phase)
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    return found;
}

enum memory_check memory_events_check(struct extent extent)
{
    uintptr_t mask = watch.page - 1;
    return watch.in_child
               ? MEMORY_CHANGING
               : await_log(probe_mappings(extent.start & ~mask, (extent.end + mask) & ~mask));
}

/* No page is ever write-protected, so this mode brings the events and no faults. */
static bool subscribe(struct extent extent)
{
    struct uffdio_register request = {.range = {extent.start, extent.end - extent.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(watch.events, UFFDIO_REGISTER, &request) == 0;
}

/* The entry comes first, so that whoever finds the mapping watched also finds the entry. */
static bool watch_mapping(struct extent mapping)
{
    pthread_mutex_lock(&watch.lock);
    if (probe(mapping.start, mapping.start + watch.page) != MEMORY_SETTLED)
        append(LOG_UNWATCHED, mapping.start, mapping.end);
    bool is_watched = subscribe(mapping);
    pthread_mutex_unlock(&watch.lock);
    return is_watched;
}

/* Watches whole mappings: watching a part would split one, and make the program's mremap fail. */
bool memory_events_watch(struct extent extent)
{
    FILE *maps =
        watch.in_child || await_log(probe(0, 0)) == MEMORY_CHANGING ? NULL : mappings_open();
    if (!maps)
        return false;
    struct mapping mapping;
    while (extent.start < extent.end && mappings_find(maps, extent.start, &mapping) &&
           mapping.is_own && watch_mapping(mapping.extent))
        extent.start = mapping.extent.end;
    fclose(maps);
    return extent.start >= extent.end;
}

/* Closing the descriptor is not enough: while a child holds a copy, munmap would wait for ever. */
static void unsubscribe_all(void)
{
    FILE *maps = mappings_open();
    if (!maps)
        return;
    for (struct mapping mapping; mappings_next(maps, &mapping);) {
        struct uffdio_range range = {mapping.extent.start,
                                     mapping.extent.end - mapping.extent.start};
        /* Subscribing fails if another userfaultfd has the mapping. */
        if (mapping.is_own && subscribe(mapping.extent))
            ioctl(watch.events, UFFDIO_UNREGISTER, &range);
    }
    fclose(maps);
}

/* ---- Reading the logs ---- */

static void skip_to_end(struct memory_events_reader *reader)
{
    for (enum memory_log log = 0; log < MEMORY_LOGS; log++)
        reader->seen[log] = watch.logs[log].count;
    reader->forks = watch.forks;
}

bool memory_events_next(struct memory_events_reader *reader, struct extent *lost)
{
    enum memory_log log = 0;
    while (log < MEMORY_LOGS && reader->seen[log] == watch.logs[log].count)
        log++;
    /* After a fork, a write may move either process to a copy of the page. */
    bool has_forked = reader->forks != watch.forks;
    if (!has_forked && log == MEMORY_LOGS)
        return false;
    if (has_forked || !read_entry(log, reader->seen[log]++, lost)) {
        skip_to_end(reader);
        *lost = (struct extent){0, UINTPTR_MAX};
    }
    return true;
}

static bool may_be_discarding(const struct memory_events_reader *reader, struct extent extent)
{
    struct extent discard;
    for (uint64_t at = reader->finished; at < reader->seen[LOG_DISCARDED]; at++)
        if (!read_entry(LOG_DISCARDED, at, &discard) ||
            (discard.start < extent.end && extent.start < discard.end))
            return true;
    return false;
}

bool memory_events_are_over(struct memory_events_reader *reader, struct extent extent)
{
    while (may_be_discarding(reader, extent)) {
        if (reader->awaited == reader->finished && grace_begin(&reader->grace, watch.thread_id))
            reader->awaited = reader->seen[LOG_DISCARDED];
        if (reader->awaited == reader->finished || !grace_is_over(&reader->grace))
            return false;
        reader->finished = reader->awaited;
    }
    return true;
}

/* ---- The thread ---- */

static void log_event(const struct uffd_msg *event)
{
    if (event->event == UFFD_EVENT_REMAP) {
        /* The watch moves with the mapping, perhaps to where an unwatched one was. */
        append(LOG_UNMAPPED, event->arg.remap.from, event->arg.remap.from + event->arg.remap.len);
        append(LOG_UNMAPPED, event->arg.remap.to, event->arg.remap.to + event->arg.remap.len);
    } else {
        append(event->event == UFFD_EVENT_REMOVE ? LOG_DISCARDED : LOG_UNMAPPED,
               event->arg.remove.start, event->arg.remove.end);
    }
}

static void *read_events(void *unused)
{
    struct pollfd ready[] = {{watch.events, POLLIN, 0}, {watch.stop, POLLIN, 0}};
    watch.thread_id = (pid_t)syscall(SYS_gettid);
    while (poll(ready, LENGTH_OF(ready), -1) < 0 || !ready[1].revents) {
        if (!watch.pending_events_show)
            watch.pending_events_show = probe(0, 0) == MEMORY_CHANGING;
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

static void after_fork_in_parent(void)
{
    watch.forks++;
}

static void after_fork_in_child(void)
{
    watch.in_child = true;
}

/* Tries what this file relies on, since kernels and sandboxes differ. The second page stays. */
static const char *try_out(char *pages)
{
    uintptr_t start = (uintptr_t)pages;
    struct extent both = {start, start + 2 * watch.page}, second = {start + watch.page, both.end};
    uint64_t unmapped = watch.logs[LOG_UNMAPPED].count;
    bool shows_unwatched = memory_events_check(both) == MEMORY_UNWATCHED;
    bool is_subscribed = subscribe(both);
    munmap(pages, watch.page);
    if (!is_subscribed)
        return "the kernel's userfaultfd has no write-protect mode";
    return shows_unwatched && memory_events_check(second) == MEMORY_SETTLED &&
                   watch.logs[LOG_UNMAPPED].count > unmapped && watch.pending_events_show
               ? NULL
               : "the kernel's userfaultfd does not report every change";
}

static void stop(void)
{
    unsubscribe_all();
    eventfd_write(watch.stop, 1);
    pthread_join(watch.thread, NULL);
    close(watch.stop);
}

/* Before Linux 5.15, the end of one event hid any other that was pending. A vendor's older kernel
 * that has a feature of 5.18 is taken to have that fix too. */
static uint64_t features_of_a_sound_kernel(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.15") >= 0 ? 0
                                                                          : FEATURE_EXACT_ADDRESS;
}

static const char *start_thread(void)
{
    watch.events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
    if (watch.events < 0)
        return errno == EINVAL ? "Linux is older than 5.15" : "userfaultfd is denied";
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                         UFFD_FEATURE_EVENT_REMAP | features_of_a_sound_kernel()};
    bool is_sound = ioctl(watch.events, UFFDIO_API, &api) == 0;
    watch.stop = is_sound ? eventfd(0, EFD_CLOEXEC) : -1;
    if (watch.stop >= 0 && thread_start(&watch.thread, read_events, NULL) == 0)
        return NULL;
    if (watch.stop >= 0)
        close(watch.stop);
    close(watch.events);
    return is_sound ? "no thread can be started to watch memory" : "Linux is older than 5.15";
}

static const char *start(void)
{
    if (!watch.follows_forks && pthread_atfork(NULL, after_fork_in_parent, after_fork_in_child))
        return "there is no memory";
    watch.follows_forks = true;
    watch.page = (uintptr_t)sysconf(_SC_PAGESIZE);
    watch.first_discard = watch.logs[LOG_DISCARDED].count;
    const char *why_not = start_thread();
    if (why_not)
        return why_not;
    char *pages =
        mmap(NULL, 2 * watch.page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    why_not = pages == MAP_FAILED ? "there is no memory" : try_out(pages);
    if (pages != MAP_FAILED)
        munmap(pages + watch.page, watch.page);
    if (why_not)
        stop();
    return why_not;
}

const char *memory_events_open(struct memory_events_reader *reader)
{
    if (watch.in_child)
        return "this process is a forked child";
    pthread_mutex_lock(&watch.lock);
    const char *why_not = watch.readers > 0 ? NULL : start();
    watch.readers += !why_not;
    *reader = (struct memory_events_reader){.finished = watch.first_discard,
                                            .awaited = watch.first_discard};
    pthread_mutex_unlock(&watch.lock);
    skip_to_end(reader);
    return why_not;
}

void memory_events_close(struct memory_events_reader *reader)
{
    grace_destroy(&reader->grace);
    if (watch.in_child)
        return;
    pthread_mutex_lock(&watch.lock);
    if (--watch.readers == 0)
        stop();
    pthread_mutex_unlock(&watch.lock);
}
