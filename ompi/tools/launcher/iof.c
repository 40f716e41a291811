/* Output is held until a newline comes or its source closes. A prompt, or a line too long to hold,
 * is written early instead. Its source then owns the sink's current line, and the other sources
 * wait until that line ends. If they wait too long, a newline is inserted, and the line continues
 * after theirs. */
#include "ompi/tools/launcher/iof.h"

#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/subprocess.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    HELD_BYTES = 1 << 20, /* for each source */
    STDIO_BLOCK = 4096,
    PROMPT_DELAY = 50 * MILLISECOND,
    TICK_MILLISECONDS = 20,
    CLOSE_SOON_SECONDS = 2,
};

struct source {
    int descriptor; /* -1 after its end */
    int outliving;  /* the descriptor, if it still had a writer at the end; else -1 */
    struct iof_route route;
    bool is_in_line; /* in its file */
    char *held;
    size_t length, room;
    size_t whole;     /* how much of it is whole lines */
    uint64_t show_at; /* when the rest counts as a prompt; 0 for never */
};

struct iof {
    int sink, event; /* the event follows a change to what `lock` guards */
    bool is_terminal, is_broken;
    int error, file_error;
    pthread_t thread;
    struct source *line_owner; /* the source whose partial line is in the sink; or null */
    uint64_t cut_at;           /* when to break that line; 0 while no source waits for it */
    uint32_t count, room, open;
    struct source *sources;
    struct pollfd *watched; /* the event, then the sources from last to first */
    size_t batched;
    char batch[READ_BYTES], input[READ_BYTES];
    pthread_mutex_t lock;
    int *arrivals; /* the descriptors of later sources, until the thread takes them */
    uint32_t arrival_count;
    bool must_stop, has_stopped;
};

struct iof *iof_new(int sink, uint32_t most_sources)
{
    struct iof *iof = allocate_or_exit(1, sizeof *iof);
    iof->sources = allocate_or_exit(iof->room = most_sources, sizeof *iof->sources);
    pthread_mutex_init(&iof->lock, NULL);
    iof->watched = allocate_or_exit(most_sources + 1, sizeof *iof->watched);
    iof->sink = sink;
    iof->is_terminal = isatty(sink);
    iof->event = eventfd(0, EFD_CLOEXEC);
    if (iof->event < 0)
        report_fatal(EXIT_FAILURE, "cannot make an eventfd: %s", strerror(errno));
    return iof;
}

/* Opens a raw pseudo-terminal, which changes no byte. A program that writes to a terminal flushes
 * each line. */
static bool open_terminal(int model, int ends[2])
{
    struct termios modes;
    struct winsize size;
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    if (unlockpt(ends[0]) != 0 || tcgetattr(ends[0], &modes) != 0 ||
        (ends[1] = ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
        close(ends[0]);
        return false;
    }
    cfmakeraw(&modes);
    tcsetattr(ends[1], TCSANOW, &modes);
    if (ioctl(model, TIOCGWINSZ, &size) == 0)
        ioctl(ends[1], TIOCSWINSZ, &size);
    return true;
}

static bool open_ends(const struct iof *iof, bool may_be_terminal, int ends[2])
{
    if (!(iof->is_terminal && may_be_terminal && open_terminal(iof->sink, ends)) &&
        pipe2(ends, O_CLOEXEC) != 0)
        return false;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return true;
}

int iof_add(struct iof *iof, struct iof_route route)
{
    int ends[2];
    if (!open_ends(iof, route.kind != IOF_MESSAGES && route.is_shown, ends))
        return -1;
    struct source *source = &iof->sources[iof->count++];
    *source = (struct source){.descriptor = ends[0], .outliving = -1, .route = route};
    iof->open++;
    return ends[1];
}

int iof_add_later(struct iof *iof)
{
    int ends[2];
    if (!open_ends(iof, true, ends))
        return -1;
    pthread_mutex_lock(&iof->lock);
    if (iof->has_stopped) { /* as the sink is a broken pipe */
        close(ends[0]);
    } else {
        iof->arrivals = reallocate_or_exit(iof->arrivals, iof->arrival_count + 1, sizeof(int));
        iof->arrivals[iof->arrival_count++] = ends[0];
    }
    pthread_mutex_unlock(&iof->lock);
    eventfd_write(iof->event, 1);
    return ends[1];
}

/* ---- The sink ---- */

static void flush(struct iof *iof)
{
    for (size_t done = 0; done < iof->batched && !iof->error && !iof->is_broken;) {
        ssize_t written = write(iof->sink, iof->batch + done, iof->batched - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = iof->sink, .events = POLLOUT}, 1, -1);
        else if (errno == EPIPE)
            iof->is_broken = true;
        else if (errno != EINTR)
            iof->error = errno;
    }
    iof->batched = 0;
}

static void put(struct iof *iof, const char *text, size_t length)
{
    for (size_t part; length; text += part, length -= part) {
        if (iof->batched + length > sizeof iof->batch)
            flush(iof);
        part = size_min(length, sizeof iof->batch);
        memcpy(iof->batch + iof->batched, text, part);
        iof->batched += part;
    }
}

static void show(struct iof *iof, struct source *source, size_t length, const char *prefix)
{
    if (iof->line_owner && iof->line_owner != source) {
        put(iof, "\n", 1);
        iof->line_owner = NULL;
    }
    for (const char *at = source->held, *end = at + length, *next; at < end; at = next) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        next = line_end ? line_end + 1 : end;
        if (!iof->line_owner) {
            put(iof, prefix, strlen(prefix));
            iof->cut_at = 0;
        }
        put(iof, at, (size_t)(next - at));
        iof->line_owner = line_end ? NULL : source;
    }
}

/* In one write, as other ranks may append to the same file. */
static void write_to_file(struct iof *iof, struct source *source, size_t length, const char *prefix)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *lines = open_memstream(&text, &bytes);
    for (const char *at = source->held, *end = at + length, *next; lines && at < end; at = next) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        next = line_end ? line_end + 1 : end;
        fputs(source->is_in_line ? "" : prefix, lines);
        fwrite(at, 1, (size_t)(next - at), lines);
        source->is_in_line = !line_end;
    }
    if (!lines || fclose(lines) != 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(source->route.file, text + done, bytes - done);
        if (written < 0) {
            iof->file_error = errno;
            break;
        }
        done += (size_t)written;
    }
    free(text);
}

static void forward(struct iof *iof, struct source *source, size_t length)
{
    const struct iof_route *route = &source->route;
    char *prefix = route->prefix ? pattern_expand(route->prefix, &route->values) : NULL;
    if (route->file >= 0)
        write_to_file(iof, source, length, prefix ? prefix : "");
    if (route->is_shown)
        show(iof, source, length, prefix ? prefix : "");
    free(prefix);
    source->length -= length;
    source->whole = 0;
    memmove(source->held, source->held + length, source->length);
}

/* ---- The sources ---- */

static void close_source(struct iof *iof, struct source *source)
{
    close(source->descriptor);
    source->descriptor = -1;
    iof->open--;
}

/* Returns whether anything came. */
static bool read_source(struct iof *iof, struct source *source, uint64_t now)
{
    ssize_t got = read(source->descriptor, iof->input, sizeof iof->input);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            close_source(iof, source);
        return false;
    }
    size_t length = (size_t)got;
    if (source->length + length > source->room) {
        source->room = 2 * (source->length + length);
        if (!(source->held = realloc(source->held, source->room)))
            report_fatal(EXIT_FAILURE, "out of memory");
    }
    const char *line_end = memrchr(iof->input, '\n', length);
    if (line_end)
        source->whole = source->length + (size_t)(line_end + 1 - iof->input);
    /* A multiple of stdio's block size comes from a full buffer, so it is not a prompt. */
    if (source->route.kind != IOF_PROMPTS || length % STDIO_BLOCK == 0)
        source->show_at = 0;
    else if (line_end || !source->length || !source->show_at)
        source->show_at = now + PROMPT_DELAY;
    memcpy(source->held + source->length, iof->input, length);
    source->length += length;
    return true;
}

/* Forwards what is due. Returns whether more will become due with time alone. */
static bool serve(struct iof *iof, struct source *source, uint64_t now)
{
    bool is_due = source->descriptor < 0 || source->route.kind == IOF_AT_ONCE ||
                  source->length - source->whole >= HELD_BYTES ||
                  (source->show_at && source->show_at <= now && !source->whole) ||
                  (iof->line_owner == source && !source->whole);
    size_t length = is_due ? source->length : source->whole;
    if (length && source->route.is_shown && iof->line_owner && iof->line_owner != source &&
        iof->line_owner->descriptor >= 0) {
        if (!iof->cut_at)
            iof->cut_at = now + (uint64_t)(iof->is_terminal ? 1 : 10) * SECOND;
        if (now < iof->cut_at)
            return true;
    }
    if (length)
        forward(iof, source, length);
    return source->length && source->show_at;
}

static bool serve_all(struct iof *iof, uint64_t now)
{
    bool is_timed = iof->line_owner && serve(iof, iof->line_owner, now);
    for (uint32_t i = 0; i < iof->count; i++)
        is_timed |= serve(iof, &iof->sources[i], now);
    flush(iof);
    return is_timed;
}

/* The entry of a source that is done with, or else a new one. */
static struct source *find_room(struct iof *iof)
{
    for (struct source *source = iof->sources; source < iof->sources + iof->count; source++)
        if (source->descriptor < 0 && !source->length && source->route.file < 0 &&
            source != iof->line_owner)
            return source;
    if (iof->count == iof->room) {
        ptrdiff_t owner = iof->line_owner ? iof->line_owner - iof->sources : -1;
        iof->room *= 2;
        iof->sources = reallocate_or_exit(iof->sources, iof->room, sizeof *iof->sources);
        iof->watched = reallocate_or_exit(iof->watched, iof->room + 1, sizeof *iof->watched);
        iof->line_owner = owner < 0 ? NULL : &iof->sources[owner];
    }
    iof->sources[iof->count] = (struct source){0};
    return &iof->sources[iof->count++];
}

/* Returns whether the thread is to stop. */
static bool take_arrivals(struct iof *iof, bool is_last_time)
{
    static const struct iof_route lines = {.kind = IOF_LINES, .file = -1, .is_shown = true};
    pthread_mutex_lock(&iof->lock);
    if (!iof->must_stop && !is_last_time)
        eventfd_read(iof->event, &(eventfd_t){0});
    for (; iof->arrival_count; iof->open++) {
        struct source *source = find_room(iof);
        source->descriptor = iof->arrivals[--iof->arrival_count];
        source->outliving = -1;
        source->route = lines;
        source->show_at = 0;
    }
    iof->has_stopped = is_last_time;
    bool must_stop = iof->must_stop;
    pthread_mutex_unlock(&iof->lock);
    return must_stop;
}

/* poll checks descriptors in order, and mpirun's own source comes first. So if it finds one of
 * mpirun's messages, it also finds the ranks' earlier output. */
static struct pollfd *watch_of(struct iof *iof, uint32_t source)
{
    return &iof->watched[iof->count - source];
}

static void *run(void *argument)
{
    struct iof *iof = argument;
    uint64_t stop_at = UINT64_MAX, now = 0;
    iof->watched[0] = (struct pollfd){.fd = iof->event, .events = POLLIN};
    for (bool is_timed = false;
         (iof->open || stop_at == UINT64_MAX) && !iof->is_broken && now < stop_at;) {
        for (uint32_t i = 0; i < iof->count; i++) {
            const struct source *source = &iof->sources[i];
            *watch_of(iof, i) = (struct pollfd){
                .fd = source->length < HELD_BYTES ? source->descriptor : -1, .events = POLLIN};
        }
        poll(iof->watched, iof->count + 1,
             is_timed || stop_at != UINT64_MAX ? TICK_MILLISECONDS : -1);
        now = clock_nanoseconds();
        for (uint32_t i = 0; i < iof->count; i++)
            if (watch_of(iof, i)->revents)
                read_source(iof, &iof->sources[i], now);
        if (iof->watched[0].revents && take_arrivals(iof, false)) {
            iof->watched[0].fd = -1;
            stop_at = now + SECOND;
        }
        is_timed = serve_all(iof, now);
    }
    take_arrivals(iof, true);
    for (struct source *source = iof->sources; source < iof->sources + iof->count; source++) {
        size_t most = source->length + HELD_BYTES;
        while (source->descriptor >= 0 && source->length < most && read_source(iof, source, now))
            continue;
        /* If the sink is a broken pipe, the writers get a broken pipe too. */
        if (source->descriptor >= 0 && iof->is_broken)
            close_source(iof, source);
        source->outliving = source->descriptor;
        source->descriptor = -1;
    }
    serve_all(iof, now);
    return NULL;
}

void iof_start(struct iof *iof)
{
    int error = pthread_create(&iof->thread, NULL, run, iof);
    if (error)
        report_fatal(EXIT_FAILURE, "cannot start a thread for the output: %s", strerror(error));
}

void iof_stop(struct iof *iof)
{
    pthread_mutex_lock(&iof->lock);
    iof->must_stop = true;
    pthread_mutex_unlock(&iof->lock);
    eventfd_write(iof->event, 1);
}

/* Starts a cat that copies the rest after mpirun exits. Returns an errno, or 0. */
static int spawn_cat(int source, int sink)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, source, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, sink, STDOUT_FILENO);
    /* Reading a pseudo-terminal ends with EIO, which cat would report. */
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    fcntl(source, F_SETFL, 0);
    int error = subprocess_start(NULL, "/bin/cat", (char *[]){"cat", NULL}, &files, NULL);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

int iof_finish(struct iof *iof, enum iof_ending ending)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_SOON_SECONDS;
    if (ending == IOF_CLOSE_SOON ? pthread_timedjoin_np(iof->thread, NULL, &deadline)
                                 : pthread_join(iof->thread, NULL))
        return 0;
    int error = iof->error ? iof->error : iof->file_error;
    for (struct source *source = iof->sources; source < iof->sources + iof->count; source++) {
        if (source->outliving >= 0 && ending == IOF_KEEP_FORWARDING && !error)
            error = spawn_cat(source->outliving,
                              source->route.is_shown ? iof->sink : source->route.file);
        if (source->route.file >= 0 && close(source->route.file) != 0 && !error)
            error = errno;
        if (source->outliving >= 0)
            close(source->outliving);
        free(source->held);
    }
    close(iof->event);
    free(iof->arrivals);
    free(iof->sources);
    free(iof->watched);
    free(iof);
    return error;
}
