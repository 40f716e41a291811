/* A stand-in for a network file system's client, for the file `path` of files.h and a program of
 * one thread. The real file is the server, and each process is a client.
 *
 * As NFS it behaves like Linux's client. Pages and the size are cached. A write to part of a page
 * dirties all of it, unless the file has a lock. Dirty bytes go to the server at fsync, at close,
 * and when a lock is taken or dropped; taking one also empties the cache. O_DIRECT bypasses the
 * cache. A name that was absent stays so until it is created, or its directory is seen to have
 * changed. */
#ifndef TEST_MPI_IO_PROGRAMS_REMOTE_H
#define TEST_MPI_IO_PROGRAMS_REMOTE_H

#include "test/mpi/io/files.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#define INTERPOSED __attribute__((visibility("default")))

enum { BEEGFS_MAGIC = 0x19830326, PAGE = 4096, PAGES = 8 };

enum lock_reach { LOCKS_GLOBAL, LOCKS_LOCAL, LOCKS_REFUSED, LOCK_REACHES };

static struct {
    long type; /* for statfs; 0 turns the stand-in off. All but NFS are coherent */
    enum lock_reach reach;
    bool coarse_times; /* a directory does not look changed */
    bool name_is_absent;
    size_t reads, locks, syncs; /* calls */
} remote;

struct page {
    bool cached;
    size_t dirty_begin, dirty_end;
    char bytes[PAGE];
};

static struct open_file {
    int descriptor, host_locks; /* the second is a file that only this host has */
    bool direct;
    int locks_held;
    size_t size;
    struct page pages[PAGES];
} client = {.descriptor = -1};

static inline bool is_cached(int descriptor)
{
    return descriptor == client.descriptor && remote.type == NFS_SUPER_MAGIC;
}

static inline void flush_page(size_t number)
{
    struct page *page = &client.pages[number];
    const size_t bytes = page->dirty_end - page->dirty_begin;
    CHECK_EQUAL(pwrite(client.descriptor, page->bytes + page->dirty_begin, bytes,
                       (off_t)(number * PAGE + page->dirty_begin)),
                bytes);
    page->dirty_begin = page->dirty_end = 0;
}

static inline void flush_cache(void)
{
    for (size_t number = 0; number < PAGES; number++)
        if (client.pages[number].dirty_end)
            flush_page(number);
}

static inline void refresh_size(void)
{
    flush_cache();
    client.size = (size_t)lseek(client.descriptor, 0, SEEK_END);
}

static inline struct page *cached_page(size_t number)
{
    CHECK(number < PAGES, "the stand-in has no page %zu", number);
    struct page *page = &client.pages[number];
    if (!page->cached) {
        *page = (struct page){.cached = true};
        CHECK(pread(client.descriptor, page->bytes, PAGE, (off_t)(number * PAGE)) >= 0, "%m");
    }
    return page;
}

static inline void write_byte(size_t offset, char value)
{
    const size_t number = offset / PAGE, at = offset % PAGE;
    struct page *page = cached_page(number);
    if (page->dirty_end && (at < page->dirty_begin || at > page->dirty_end))
        flush_page(number);
    page->bytes[at] = value;
    client.size = offset < client.size ? client.size : offset + 1;
    if (!client.locks_held) {
        page->dirty_begin = 0;
        page->dirty_end = client.size - number * PAGE < PAGE ? client.size - number * PAGE : PAGE;
        return;
    }
    if (!page->dirty_end)
        page->dirty_begin = at;
    if (page->dirty_end <= at)
        page->dirty_end = at + 1;
}

static inline ssize_t move_bytes(bool writes, int descriptor, const struct iovec *segments,
                                 int count, off_t offset)
{
    remote.reads += !writes;
    if (!is_cached(descriptor) || client.direct)
        return syscall(writes ? SYS_pwritev : SYS_preadv, descriptor, segments, count, offset, 0L);
    size_t at = (size_t)offset;
    for (const struct iovec *segment = segments; segment < segments + count; segment++) {
        char *bytes = segment->iov_base;
        for (size_t i = 0; i < segment->iov_len && (writes || at < client.size); i++, at++)
            if (writes)
                write_byte(at, bytes[i]);
            else
                bytes[i] = cached_page(at / PAGE)->bytes[at % PAGE];
    }
    return (ssize_t)at - offset;
}

static inline int lock_range(int command, struct flock *lock)
{
    if (remote.reach == LOCKS_REFUSED) {
        errno = ENOLCK;
        return -1;
    }
    flush_cache();
    const bool takes = command != F_OFD_GETLK && lock->l_type != F_UNLCK;
    if (syscall(SYS_fcntl, remote.reach == LOCKS_LOCAL ? client.host_locks : client.descriptor,
                command, lock))
        return -1;
    if (takes) {
        remote.locks++;
        client.locks_held++;
        memset(client.pages, 0, sizeof client.pages);
        refresh_size();
    } else if (command != F_OFD_GETLK) {
        client.locks_held--;
    }
    return 0;
}

static inline int disguise(long result, struct statfs *system)
{
    if (remote.type)
        system->f_type = remote.type;
    return (int)result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)
INTERPOSED int open(const char *name, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    const bool own = remote.type && strcmp(name, path) == 0 && client.descriptor < 0;
    if (own && remote.name_is_absent && !(flags & O_CREAT)) {
        errno = ENOENT;
        return -1;
    }
    const int descriptor = openat(AT_FDCWD, name, flags, mode);
    if (!own || (remote.name_is_absent = descriptor < 0))
        return descriptor;
    client = (struct open_file){
        descriptor, .host_locks = openat(AT_FDCWD, "/dev/shm/locks", O_CREAT | O_RDWR, 0600)};
    refresh_size();
    return descriptor;
}

INTERPOSED int close(int descriptor)
{
    if (descriptor >= 0 && descriptor == client.descriptor) {
        flush_cache();
        syscall(SYS_close, client.host_locks);
        client.descriptor = -1;
    }
    return (int)syscall(SYS_close, descriptor);
}

INTERPOSED int fsync(int descriptor)
{
    remote.syncs++;
    if (is_cached(descriptor))
        flush_cache();
    return 0;
}

/* As the C library does where the server cannot reserve space: it writes each block's last zero. */
INTERPOSED int posix_fallocate(int descriptor, off_t offset, off_t bytes)
{
    if (!is_cached(descriptor))
        return fallocate(descriptor, 0, offset, bytes) ? errno : 0;
    for (off_t at = offset + (bytes - 1) % PAGE; at < offset + bytes; at += PAGE) {
        char value = 0;
        move_bytes(false, descriptor, &(struct iovec){&value, 1}, 1, at);
        if (!value)
            move_bytes(true, descriptor, &(struct iovec){&value, 1}, 1, at);
    }
    return 0;
}

INTERPOSED int fcntl(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (descriptor == client.descriptor && command >= F_OFD_GETLK && command <= F_OFD_SETLKW)
        return lock_range(command, argument);
    if (!is_cached(descriptor) || command != F_SETFL)
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    client.direct = (uintptr_t)argument & O_DIRECT;
    return 0;
}

INTERPOSED int fstat(int descriptor, struct stat *status)
{
    const int result = fstatat(descriptor, "", status, AT_EMPTY_PATH);
    if (is_cached(descriptor))
        status->st_size = (off_t)client.size;
    return result;
}

INTERPOSED int statx(int descriptor, const char *name, int flags, unsigned mask,
                     struct statx *status)
{
    const bool asks_server = flags & AT_STATX_FORCE_SYNC;
    if (asks_server && is_cached(descriptor))
        refresh_size();
    if (asks_server && strcmp(name, ".") == 0 && !remote.coarse_times)
        remote.name_is_absent = false;
    const int result = (int)syscall(SYS_statx, descriptor, name, flags, mask, status);
    if (is_cached(descriptor))
        status->stx_size = client.size;
    return result;
}

INTERPOSED int statfs(const char *name, struct statfs *system)
{
    return disguise(syscall(SYS_statfs, name, system), system);
}

INTERPOSED int fstatfs(int descriptor, struct statfs *system)
{
    return disguise(syscall(SYS_fstatfs, descriptor, system), system);
}

INTERPOSED ssize_t pwritev(int descriptor, const struct iovec *segments, int count, off_t offset)
{
    return move_bytes(true, descriptor, segments, count, offset);
}

INTERPOSED ssize_t preadv(int descriptor, const struct iovec *segments, int count, off_t offset)
{
    return move_bytes(false, descriptor, segments, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)

#endif
