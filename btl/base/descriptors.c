#include "btl/base/descriptors.h"

#include "opal/util/compiler.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SETS = 64 };
/* A set is marked by giving it a signal, which is never sent. The program's own set does not have
 * the mark, even if it has the number of one that a closed instance of the transport had. */
enum { MARK = SIGURG };

/* The library's epoll sets. Their members, which /proc lists, are the only way to tell the
 * library's sockets from the program's. The count is stored last, as any thread may fork. */
static int sets[MOST_SETS];
static atomic_size_t set_count;

static const char *_Atomic withheld;
static size_t claims;

/* -1 at the end. */
static int next_descriptor(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && descriptor != dirfd(listing))
            return descriptor;
    }
    return -1;
}

struct descriptors descriptors_list(void)
{
    size_t count = 0;
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return (struct descriptors){0};
    for (int descriptor; (descriptor = next_descriptor(listing)) >= 0;)
        count = size_max(count, (size_t)descriptor + 1);
    bool *is_open = calloc(count + 1, sizeof *is_open);
    rewinddir(listing);
    for (int descriptor; is_open && (descriptor = next_descriptor(listing)) >= 0;)
        is_open[size_min((size_t)descriptor, count)] = true;
    closedir(listing);
    return (struct descriptors){count, is_open};
}

static void visit_sockets(int (*visit)(int socket))
{
    for (size_t i = 0; i < set_count; i++) {
        char line[200];
        snprintf(line, sizeof line, "/proc/self/fdinfo/%d", sets[i]);
        FILE *members = fcntl(sets[i], F_GETSIG) == MARK ? fopen(line, "re") : NULL;
        if (!members)
            continue;
        while (fgets(line, sizeof line, members)) {
            const char *inode = strstr(line, " ino:");
            int member = inode ? (int)strtol(line + strlen("tfd:"), NULL, 10) : -1;
            struct stat file;
            if (inode && fstat(member, &file) == 0 && S_ISSOCK(file.st_mode) &&
                file.st_ino == strtoull(inode + strlen(" ino:"), NULL, 16))
                visit(member);
        }
        fclose(members);
    }
}

static int close_on_exec(int descriptor)
{
    return fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

void descriptors_sweep(void)
{
    visit_sockets(close_on_exec);
}

static bool leads_to(DIR *listing, int descriptor, const char *prefix)
{
    char name[16], target[64] = "";
    snprintf(name, sizeof name, "%d", descriptor);
    return readlinkat(dirfd(listing), name, target, sizeof target - 1) > 0 &&
           strncmp(target, prefix, strlen(prefix)) == 0;
}

static void close_files(const char *prefix)
{
    DIR *listing = opendir("/proc/self/fd");
    for (int descriptor; (descriptor = next_descriptor(listing)) >= 0;)
        if (leads_to(listing, descriptor, prefix))
            close(descriptor);
    if (listing)
        closedir(listing);
}

static void unmap_files(const char *prefix)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    char *line = NULL, *rest;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        const char *path = strchr(line, '/');
        if (!path || strncmp(path, prefix, strlen(prefix)) != 0)
            continue;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        munmap((void *)start, end - start);
    }
    free(line);
    fclose(maps);
}

static void forget_all(void)
{
    withheld = NULL;
    set_count = claims = 0;
}

static void let_go_in_child(void)
{
    visit_sockets(close);
    if (withheld) {
        close_files(withheld);
        unmap_files(withheld);
    }
    forget_all();
}

static void add_fork_handler(void)
{
    pthread_atfork(NULL, NULL, let_go_in_child);
}

static void follow_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_fork_handler);
}

static void make_room(size_t sockets)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || sockets < limit.rlim_cur / 4 ||
        limit.rlim_cur >= limit.rlim_max)
        return;
    limit.rlim_cur = size_min(limit.rlim_cur + sockets, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Plain files are left alone: another thread of the program may just have opened them. */
void descriptors_claim(struct descriptors before, size_t sockets)
{
    DIR *listing = before.is_open ? opendir("/proc/self/fd") : NULL;
    for (int descriptor; (descriptor = next_descriptor(listing)) >= 0;) {
        struct stat file;
        if (((size_t)descriptor < before.count && before.is_open[descriptor]) ||
            fstat(descriptor, &file) != 0 || (S_ISREG(file.st_mode) && file.st_nlink))
            continue;
        close_on_exec(descriptor);
        if (sockets && set_count < MOST_SETS &&
            leads_to(listing, descriptor, "anon_inode:[eventpoll]")) {
            fcntl(descriptor, F_SETSIG, MARK);
            sets[set_count] = descriptor;
            set_count++;
        }
    }
    if (listing)
        closedir(listing);
    free(before.is_open);
    claims++;
    if (sockets) {
        make_room(sockets);
        follow_forks();
    }
}

void descriptors_withhold(const char *path_prefix)
{
    withheld = path_prefix;
    follow_forks();
}

void descriptors_disown(void)
{
    if (claims <= 1)
        forget_all();
    else
        claims--;
}
