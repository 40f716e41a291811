#include "opal/sys/watchdog.h"

#include "opal/sys/clock.h"
#include "opal/util/compiler.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHECKS = 8 };

/* The columns of /proc/net/tcp. */
enum { STATE = 3, RETRANSMITS = 6, PROBES = 8, INODE = 9, COLUMNS };

struct launcher {
    int handle;    /* a pidfd */
    int directory; /* in /proc */
};

static DIR *list(int directory, const char *name)
{
    return fdopendir(openat(directory, name, O_RDONLY | O_DIRECTORY));
}

static bool owns(struct launcher launcher, ino_t socket)
{
    bool found = false;
    DIR *descriptors = list(launcher.directory, "fd");
    if (!descriptors)
        return false;
    struct stat file;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));)
        found = fstatat(dirfd(descriptors), entry->d_name, &file, 0) == 0 &&
                S_ISSOCK(file.st_mode) && file.st_ino == socket;
    closedir(descriptors);
    return found;
}

/* The inode of the connection on this line of /proc/net/tcp, if it is retransmitting or probing;
 * else 0. */
static ino_t inode_if_unanswered(char *line)
{
    unsigned long long values[COLUMNS] = {0};
    for (size_t i = 0; i < COLUMNS; i++) {
        const char *word = strtok_r(i ? NULL : line, " ", &line);
        values[i] = word ? strtoull(word, NULL, i < PROBES ? 16 : 10) : 0;
    }
    bool is_unanswered = values[RETRANSMITS] || values[PROBES];
    return values[STATE] == TCP_ESTABLISHED && is_unanswered ? values[INODE] : 0;
}

/* One of the launcher's unanswered connections, `suspect` if that still is one; or 0. */
static ino_t find_unanswered(struct launcher launcher, ino_t suspect)
{
    static const char *const tables[] = {"net/tcp", "net/tcp6"};
    ino_t found = 0;
    for (size_t i = 0; i < LENGTH_OF(tables); i++) {
        FILE *table = fdopen(openat(launcher.directory, tables[i], O_RDONLY), "r");
        if (!table)
            continue;
        for (char line[256]; fgets(line, sizeof line, table);) {
            ino_t socket = inode_if_unanswered(line);
            if (socket && (socket == suspect || (!found && owns(launcher, socket))))
                found = socket;
        }
        fclose(table);
    }
    return found;
}

static bool waits_for_lock(int tasks, const char *thread)
{
    char path[NAME_MAX + sizeof "/wchan"], function[64] = "";
    snprintf(path, sizeof path, "%s/wchan", thread);
    int file = openat(tasks, path, O_RDONLY);
    if (file < 0)
        return false;
    bool waits = read(file, function, sizeof function - 1) > 0 && strstr(function, "futex");
    close(file);
    return waits;
}

/* A launcher that works always has a thread that waits for a descriptor. PMIx's deadlock shows once
 * the launcher is ending, and has stopped its listeners. */
static bool is_deadlocked(struct launcher launcher)
{
    DIR *tasks = list(launcher.directory, "task");
    if (!tasks)
        return false;
    bool all_wait = true;
    for (const struct dirent *entry; all_wait && (entry = readdir(tasks));)
        all_wait = *entry->d_name == '.' || waits_for_lock(dirfd(tasks), entry->d_name);
    closedir(tasks);
    return all_wait;
}

static bool ends_within(struct launcher launcher, uint64_t milliseconds)
{
    return poll(&(struct pollfd){launcher.handle, POLLIN, 0}, 1, (int)milliseconds) != 0;
}

/* Uses SIGKILL: after SIGTERM the launcher would wait for the dead host again, or crash if it is
 * already ending the job. Its ranks die with it. */
static void end_launcher(struct launcher launcher, const char *reason)
{
    /* A duplicate of the launcher's stderr shares its file offset, so nothing is overwritten. Yama
     * may refuse to give one. */
    int errors = (int)syscall(SYS_pidfd_getfd, launcher.handle, STDERR_FILENO, 0);
    if (errors < 0)
        errors = openat(launcher.directory, "fd/2", O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    if (poll(&(struct pollfd){errors, POLLOUT, 0}, 1, 0) > 0)
        dprintf(errors, "tern: ending the launcher, which %s\n", reason);
    syscall(SYS_pidfd_send_signal, launcher.handle, SIGKILL, NULL, 0);
}

static void watch(struct launcher launcher, uint64_t timeout)
{
    ino_t suspect = 0;
    unsigned checks = 0, deadlocked_checks = 0;
    while (!ends_within(launcher, timeout / CHECKS / MILLISECOND)) {
        ino_t found = find_unanswered(launcher, suspect);
        checks = found && found == suspect ? checks + 1 : 0;
        suspect = found;
        deadlocked_checks = is_deadlocked(launcher) ? deadlocked_checks + 1 : 0;
        if (checks == CHECKS || deadlocked_checks == CHECKS) {
            end_launcher(launcher, checks == CHECKS ? "waits for a host that does not answer"
                                                    : "is deadlocked");
            return;
        }
    }
}

/* Closes the inherited descriptors and leaves the session, because the launcher waits for a rank's
 * pipes to close and signals the rank's process group. */
static void detach(struct launcher keep)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    DIR *descriptors = list(AT_FDCWD, "/proc/self/fd");
    if (!descriptors)
        _exit(EXIT_FAILURE);
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor != keep.handle && descriptor != keep.directory &&
            descriptor != dirfd(descriptors))
            close(descriptor);
    }
    closedir(descriptors);
}

void watchdog_start(pid_t process, uint64_t timeout)
{
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", process);
    struct launcher launcher = {(int)syscall(SYS_pidfd_open, process, 0),
                                open(path, O_RDONLY | O_DIRECTORY)};
    if (launcher.handle >= 0 && launcher.directory >= 0) {
        detach(launcher);
        if (fork() == 0)
            watch(launcher, timeout);
    }
    _exit(EXIT_SUCCESS);
}
