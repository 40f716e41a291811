#include "btl/base/grace.h"

#include "opal/sys/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PROCESS_MADVISE = 440 }; /* on every architecture; older headers lack it */

struct awaited_thread {
    pid_t id;
    uint64_t user_time; /* at the start */
};

/* The kernel's clock of a thread's time in user mode. Unlike the figure in /proc, which is scaled,
 * it stands still throughout a system call. */
static uint64_t user_time_of(pid_t thread)
{
    enum { PER_THREAD = 4, USER_MODE = 1 };
    struct timespec time = {0};
    clock_gettime((clockid_t)(~(unsigned)thread << 3 | PER_THREAD | USER_MODE), &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* The file names the call that a thread is blocked in. For one that is not, it says "running". */
static bool is_gone_or_blocked_elsewhere(pid_t thread)
{
    char path[48], text[16] = "", *end;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", (int)thread);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        *strrchr(path, '/') = '\0';
        return access(path, F_OK) != 0 && errno == ENOENT;
    }
    bool is_read = read(file, text, sizeof text - 1) > 0;
    close(file);
    long call = strtol(text, &end, 10);
    return is_read && end != text && call != SYS_madvise && call != PROCESS_MADVISE;
}

static bool await(struct grace *grace, pid_t thread)
{
    struct awaited_thread *threads = realloc(grace->threads, (grace->count + 1) * sizeof *threads);
    if (!threads)
        return false;
    threads[grace->count++] = (struct awaited_thread){thread, user_time_of(thread)};
    grace->threads = threads;
    return true;
}

bool grace_begin(struct grace *grace, pid_t exempt)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    bool has_room = true;
    grace->count = 0;
    for (const struct dirent *entry; has_room && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread && thread != exempt && thread != syscall(SYS_gettid))
            has_room = await(grace, thread);
    }
    closedir(threads);
    return has_room;
}

bool grace_is_over(struct grace *grace)
{
    for (; grace->count; grace->count--) {
        const struct awaited_thread *last = &grace->threads[grace->count - 1];
        if (user_time_of(last->id) <= last->user_time && !is_gone_or_blocked_elsewhere(last->id))
            return false;
    }
    return true;
}

void grace_destroy(struct grace *grace)
{
    free(grace->threads);
    *grace = (struct grace){0};
}
