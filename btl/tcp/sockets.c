#include "btl/tcp/sockets.h"

#include "opal/util/compiler.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_LIMIT = 64 };

/* Held from a socket's creation until it is listed, and across a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t follows_forks = PTHREAD_ONCE_INIT;

/* Our sockets' inodes, by descriptor. They tell a socket from a later file with its number. */
static ino_t *inodes;
static size_t inode_count;

/* ---- The limit ---- */

/* Doubling leaves the program about as many descriptors as are in use. The hard limit is not taken
 * at once, as programs that the rank starts may close every descriptor up to the soft one. */
static bool raise_limit_above(size_t descriptor)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || descriptor < limit.rlim_cur / 2 ||
        limit.rlim_cur >= limit.rlim_max)
        return false;
    limit.rlim_cur = size_min(size_max(2 * limit.rlim_cur, LEAST_LIMIT), limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static bool is_worth_repeating(int result)
{
    return result < 0 && errno == EMFILE && raise_limit_above(SIZE_MAX);
}

void sockets_make_room(void)
{
    int lowest_free = eventfd(0, EFD_CLOEXEC);
    raise_limit_above(lowest_free < 0 ? SIZE_MAX : (size_t)lowest_free);
    if (lowest_free >= 0)
        close(lowest_free);
}

struct sockets_advice sockets_explain(int error)
{
    struct sockets_advice advice;
    struct rlimit limit;
    if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        snprintf(advice.text, sizeof advice.text,
                 "this rank has used all its %ju descriptors; raise the hard limit, `ulimit -Hn`",
                 (uintmax_t)limit.rlim_cur);
    else
        snprintf(advice.text, sizeof advice.text, "%s", strerror(error));
    return advice;
}

/* ---- Forks ---- */

static ino_t inode_of(int socket)
{
    struct stat file;
    return fstat(socket, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void close_in_child(void)
{
    for (size_t socket = 0; socket < inode_count; socket++)
        if (inodes[socket] && inodes[socket] == inode_of((int)socket))
            close((int)socket);
    release_lock();
}

static void follow_forks(void)
{
    pthread_atfork(take_lock, release_lock, close_in_child);
}

/* ---- New sockets ---- */

static bool grow_list(size_t count)
{
    ino_t *grown = reallocarray(inodes, count, sizeof *grown);
    if (!grown)
        return false;
    memset(grown + inode_count, 0, (count - inode_count) * sizeof *grown);
    inodes = grown;
    inode_count = count;
    return true;
}

static void begin_creating(void)
{
    pthread_once(&follows_forks, follow_forks);
    take_lock();
}

static int end_creating(int socket)
{
    if (socket >= 0 && (size_t)socket >= inode_count && !grow_list(2 * (size_t)socket + 1)) {
        close(socket);
        socket = -1;
        errno = ENOMEM;
    }
    if (socket >= 0) {
        inodes[socket] = inode_of(socket);
        raise_limit_above((size_t)socket);
    }
    release_lock();
    return socket;
}

int sockets_open(int domain, int type, int protocol)
{
    int made;
    begin_creating();
    do
        made = socket(domain, type | SOCK_CLOEXEC, protocol);
    while (is_worth_repeating(made));
    return end_creating(made);
}

int sockets_accept(int listener, struct sockaddr *address, socklen_t *length, int flags)
{
    int made;
    begin_creating();
    do
        made = accept4(listener, address, length, flags | SOCK_CLOEXEC);
    while (is_worth_repeating(made));
    return end_creating(made);
}
