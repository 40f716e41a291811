/* An unfinished line is held back until it ends. A prompt, or a line too long to hold, is begun
 * early instead, and its inlet then has the floor: the others wait until that line ends. If they
 * have waited too long, the line is cut, and goes on after theirs. */
#include "ompi/tools/launcher/relay.h"

#include "ompi/tools/launcher/report.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    HELD_BYTES = 1 << 20, /* for each inlet */
    STDIO_BLOCK = 4096,
    PROMPT_DELAY = 50 * MILLISECOND,
    TICK_MILLISECONDS = 20,
    HURRIED_SECONDS = 2,
};

struct inlet {
    int descriptor; /* -1 after its end */
    int outliving;  /* the descriptor, if it still had a writer when the relay ended; else -1 */
    enum relay_inlet_kind kind;
    char tag[32];
    char *held;
    size_t length, room;
    size_t whole;     /* how much of it is whole lines */
    uint64_t show_at; /* when the rest counts as a prompt; 0 for never */
};

struct relay {
    int sink, bell;
    bool is_terminal, is_broken;
    int error;
    pthread_t thread;
    struct inlet *floor; /* the one whose line is begun in the sink; or null */
    uint64_t cut_at;     /* 0 while nobody waits for it */
    uint32_t count, open;
    struct pollfd *watched; /* the bell, then the inlets from the last to the first */
    size_t batched;
    char batch[READ_BYTES], input[READ_BYTES];
    struct inlet inlets[];
};

struct relay *relay_new(int sink, uint32_t most_inlets)
{
    struct relay *relay = allocate_or_exit(1, sizeof *relay + most_inlets * sizeof(struct inlet));
    relay->watched = allocate_or_exit(most_inlets + 1, sizeof *relay->watched);
    relay->sink = sink;
    relay->is_terminal = isatty(sink);
    relay->bell = eventfd(0, EFD_CLOEXEC);
    if (relay->bell < 0)
        report_fatal(EXIT_FAILURE, "cannot make an eventfd: %s", strerror(errno));
    return relay;
}

/* A program that sees a terminal flushes each line. This one changes no byte. */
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

int relay_add(struct relay *relay, enum relay_inlet_kind kind, const char *tag)
{
    int ends[2];
    if (!(relay->is_terminal && kind != RELAY_COMMENTS && open_terminal(relay->sink, ends)) &&
        pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    struct inlet *inlet = &relay->inlets[relay->count++];
    *inlet = (struct inlet){.descriptor = ends[0], .outliving = -1, .kind = kind};
    snprintf(inlet->tag, sizeof inlet->tag, "%s", tag);
    relay->open++;
    return ends[1];
}

/* ---- The sink ---- */

static void flush(struct relay *relay)
{
    for (size_t done = 0; done < relay->batched && !relay->error && !relay->is_broken;) {
        ssize_t written = write(relay->sink, relay->batch + done, relay->batched - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = relay->sink, .events = POLLOUT}, 1, -1);
        else if (errno == EPIPE)
            relay->is_broken = true;
        else if (errno != EINTR)
            relay->error = errno;
    }
    relay->batched = 0;
}

static void put(struct relay *relay, const char *text, size_t length)
{
    for (size_t part; length; text += part, length -= part) {
        if (relay->batched + length > sizeof relay->batch)
            flush(relay);
        part = size_min(length, sizeof relay->batch);
        memcpy(relay->batch + relay->batched, text, part);
        relay->batched += part;
    }
}

static void pass_on(struct relay *relay, struct inlet *inlet, size_t length)
{
    if (relay->floor && relay->floor != inlet) {
        put(relay, "\n", 1);
        relay->floor = NULL;
    }
    for (const char *at = inlet->held, *end = at + length, *next; at < end; at = next) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        next = line_end ? line_end + 1 : end;
        if (!relay->floor) {
            put(relay, inlet->tag, strlen(inlet->tag));
            relay->cut_at = 0;
        }
        put(relay, at, (size_t)(next - at));
        relay->floor = line_end ? NULL : inlet;
    }
    inlet->length -= length;
    inlet->whole = 0;
    memmove(inlet->held, inlet->held + length, inlet->length);
}

/* ---- The inlets ---- */

static void shut(struct relay *relay, struct inlet *inlet)
{
    close(inlet->descriptor);
    inlet->descriptor = -1;
    relay->open--;
}

/* Returns whether anything came. */
static bool take(struct relay *relay, struct inlet *inlet, uint64_t now)
{
    ssize_t got = read(inlet->descriptor, relay->input, sizeof relay->input);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            shut(relay, inlet);
        return false;
    }
    size_t length = (size_t)got;
    if (inlet->length + length > inlet->room) {
        inlet->room = 2 * (inlet->length + length);
        if (!(inlet->held = realloc(inlet->held, inlet->room)))
            report_fatal(EXIT_FAILURE, "out of memory");
    }
    const char *line_end = memrchr(relay->input, '\n', length);
    if (line_end)
        inlet->whole = inlet->length + (size_t)(line_end + 1 - relay->input);
    /* Whole blocks come from a buffer that filled, not from a program that wants to be seen. */
    if (inlet->kind != RELAY_PROMPTS || length % STDIO_BLOCK == 0)
        inlet->show_at = 0;
    else if (line_end || !inlet->length || !inlet->show_at)
        inlet->show_at = now + PROMPT_DELAY;
    memcpy(inlet->held + inlet->length, relay->input, length);
    inlet->length += length;
    return true;
}

/* Passes on what is due. Returns whether more will be, with no further input. */
static bool serve(struct relay *relay, struct inlet *inlet, uint64_t now)
{
    bool is_due = inlet->descriptor < 0 || inlet->length - inlet->whole >= HELD_BYTES ||
                  (inlet->show_at && inlet->show_at <= now && !inlet->whole) ||
                  (relay->floor == inlet && !inlet->whole);
    size_t length = is_due ? inlet->length : inlet->whole;
    if (length && relay->floor && relay->floor != inlet && relay->floor->descriptor >= 0) {
        if (!relay->cut_at)
            relay->cut_at = now + (uint64_t)(relay->is_terminal ? 1 : 10) * SECOND;
        if (now < relay->cut_at)
            return true;
    }
    if (length)
        pass_on(relay, inlet, length);
    return inlet->length && inlet->show_at;
}

static bool serve_all(struct relay *relay, uint64_t now)
{
    bool is_timed = relay->floor && serve(relay, relay->floor, now);
    for (uint32_t i = 0; i < relay->count; i++)
        is_timed |= serve(relay, &relay->inlets[i], now);
    flush(relay);
    return is_timed;
}

/* poll looks in order. So if it finds a comment, it finds what was written before that too. */
static struct pollfd *watch_of(struct relay *relay, uint32_t inlet)
{
    return &relay->watched[relay->count - inlet];
}

static void *run(void *argument)
{
    struct relay *relay = argument;
    uint64_t stop_at = UINT64_MAX, now = 0;
    relay->watched[0] = (struct pollfd){.fd = relay->bell, .events = POLLIN};
    for (bool is_timed = false; relay->open && !relay->is_broken && now < stop_at;) {
        for (uint32_t i = 0; i < relay->count; i++) {
            const struct inlet *inlet = &relay->inlets[i];
            *watch_of(relay, i) = (struct pollfd){
                .fd = inlet->length < HELD_BYTES ? inlet->descriptor : -1, .events = POLLIN};
        }
        poll(relay->watched, relay->count + 1,
             is_timed || stop_at != UINT64_MAX ? TICK_MILLISECONDS : -1);
        now = clock_nanoseconds();
        if (relay->watched[0].revents) {
            relay->watched[0].fd = -1;
            stop_at = now + SECOND;
        }
        for (uint32_t i = 0; i < relay->count; i++)
            if (watch_of(relay, i)->revents)
                take(relay, &relay->inlets[i], now);
        is_timed = serve_all(relay, now);
    }
    for (struct inlet *inlet = relay->inlets; inlet < relay->inlets + relay->count; inlet++) {
        size_t most = inlet->length + HELD_BYTES;
        while (inlet->descriptor >= 0 && inlet->length < most && take(relay, inlet, now))
            continue;
        /* If the sink is broken, the writers meet a broken pipe, as they would have met its. */
        if (inlet->descriptor >= 0 && relay->is_broken)
            shut(relay, inlet);
        inlet->outliving = inlet->descriptor;
        inlet->descriptor = -1;
    }
    serve_all(relay, now);
    return NULL;
}

void relay_start(struct relay *relay)
{
    int error = pthread_create(&relay->thread, NULL, run, relay);
    if (error)
        report_fatal(EXIT_FAILURE, "cannot start a thread for the output: %s", strerror(error));
}

void relay_stop(struct relay *relay)
{
    eventfd_write(relay->bell, 1);
}

/* Leaves a cat to copy the rest. Returns an errno, or 0. */
static int carry_on(int inlet, int sink)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, inlet, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, sink, STDOUT_FILENO);
    /* The end of a terminal's output is an error to its reader. */
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    fcntl(inlet, F_SETFL, 0);
    int error =
        posix_spawn(NULL, "/bin/cat", &files, &attributes, (char *[]){"cat", NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

int relay_finish(struct relay *relay, enum relay_ending ending)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += HURRIED_SECONDS;
    if (ending == RELAY_HURRY ? pthread_timedjoin_np(relay->thread, NULL, &deadline)
                              : pthread_join(relay->thread, NULL))
        return 0;
    int error = relay->error;
    for (struct inlet *inlet = relay->inlets; inlet < relay->inlets + relay->count; inlet++) {
        if (inlet->outliving >= 0 && ending == RELAY_CARRY_ON && !error)
            error = carry_on(inlet->outliving, relay->sink);
        if (inlet->outliving >= 0)
            close(inlet->outliving);
        free(inlet->held);
    }
    close(relay->bell);
    free(relay->watched);
    free(relay);
    return error;
}
