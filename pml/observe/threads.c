/* Whether some thread outside the engine could yet make a call. In any doubt, one could. */
#include "opal/sys/thread.h"
#include "pml/observe/hangs_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char tasks[] = "/proc/self/task";

/* 0 past the last. */
static pid_t next_thread(DIR *directory)
{
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

void hangs_note_library_threads(struct hangs *hangs)
{
    DIR *directory = opendir(tasks);
    if (!directory)
        return;
    for (pid_t thread;
         hangs->library_thread_count < MOST_LIBRARY_THREADS && (thread = next_thread(directory));)
        if (thread != thread_id())
            hangs->library_threads[hangs->library_thread_count++] = thread;
    closedir(directory);
}

static bool is_library_thread(const struct hangs *hangs, pid_t thread)
{
    for (size_t i = 0; i < hangs->library_thread_count; i++)
        if (hangs->library_threads[i] == thread)
            return true;
    return false;
}

static const struct bml_waiter *find_waiter(const struct pml *engine, unsigned long thread)
{
    struct bml_waiter *waiter = bml_next_waiter(&engine->bml, NULL);
    while (waiter && (unsigned long)waiter->thread != thread)
        waiter = bml_next_waiter(&engine->bml, waiter);
    return waiter;
}

/* pthread_join sleeps, with no timeout, on a futex that holds the other thread's id and lies near
 * the start of that thread's descriptor. Any other futex might be woken by another process. */
static bool joins_a_waiter(const struct pml *engine, pid_t thread)
{
    enum { CALL, WORD, OPERATION, VALUE, TIMEOUT, FIELDS };
    enum { NEAR = 1 << 10 };
    char text[256] = "", path[64], *at = text;
    snprintf(path, sizeof path, "%s/%d/syscall", tasks, thread);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_read = read(file, text, sizeof text - 1) > 0;
    close(file);
    unsigned long fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = strtoul(at, &at, 0);
    unsigned long operation = fields[OPERATION] & ~(unsigned long)FUTEX_CLOCK_REALTIME;
    const struct bml_waiter *joined = find_waiter(engine, fields[VALUE]);
    return is_read && fields[CALL] == SYS_futex && !fields[TIMEOUT] &&
           (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && joined &&
           fields[WORD] - (uintptr_t)joined->self < NEAR;
}

bool hangs_all_threads_wait(const struct pml *engine)
{
    DIR *directory = opendir(tasks);
    if (!directory)
        return false;
    bool all_wait = true;
    size_t count = 0;
    for (pid_t thread; all_wait && (thread = next_thread(directory)); count++)
        all_wait = is_library_thread(hangs_of(engine), thread) ||
                   bml_is_helper(&engine->bml, thread) ||
                   find_waiter(engine, (unsigned long)thread) || joins_a_waiter(engine, thread);
    closedir(directory);
    /* A listing may miss threads while others end. The count of links is taken at one moment. */
    struct stat status;
    return all_wait && stat(tasks, &status) == 0 && status.st_nlink == count + 2;
}
