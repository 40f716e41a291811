/* Intercepts the library's file reads and writes, to record them or inject faults. Only for
 * programs that have one access under way at a time. */
#ifndef TEST_MPI_IO_SPY_H
#define TEST_MPI_IO_SPY_H

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define INTERPOSED __attribute__((visibility("default")))

static struct {
    bool stutters; /* calls are interrupted and cut short */
    int failure;   /* an errno */
    void (*on_write)(size_t offset, const char *data, size_t bytes);
    void (*before_write)(void), (*after_read)(void);
    size_t calls[2]; /* reads, and writes */
} spy;

static inline ssize_t spy_on(bool writes, int descriptor, const struct iovec *segments, int count,
                             off_t offset)
{
    struct iovec part = segments[0];
    size_t call = ++spy.calls[writes];
    int failure = spy.stutters && call % 3 == 0 ? EINTR : spy.failure;
    if (failure) {
        errno = failure;
        return -1;
    }
    if (spy.stutters && call % 2) {
        part.iov_len = part.iov_len / 2 + 1;
        segments = &part;
        count = 1;
    }
    if (writes && spy.before_write)
        spy.before_write();
    ssize_t bytes =
        syscall(writes ? SYS_pwritev : SYS_preadv, descriptor, segments, count, offset, 0L);
    if (writes && spy.on_write && bytes > 0)
        spy.on_write((size_t)offset, segments->iov_base, (size_t)bytes);
    if (!writes && spy.after_read)
        spy.after_read();
    return bytes;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)
INTERPOSED ssize_t pwritev(int descriptor, const struct iovec *segments, int count, off_t offset)
{
    return spy_on(true, descriptor, segments, count, offset);
}

INTERPOSED ssize_t preadv(int descriptor, const struct iovec *segments, int count, off_t offset)
{
    return spy_on(false, descriptor, segments, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)

#endif
