/* A disk that takes as long as a test wants, and ways for ranks to wait outside MPI. Any thread may
 * read or write a file. */
#ifndef TEST_MPI_IO_GATE_H
#define TEST_MPI_IO_GATE_H

#include "test/mpi/io/files.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Makes no MPI call, as a program that computes. */
#define COMPUTE_UNTIL(condition)                                                                   \
    for (int naps = 0; !(condition); usleep(200))                                                  \
    CHECK(++naps < 100000, "it never came true that %s", #condition)

typedef void gate_hook(void);

static struct {
    atomic_bool is_closed;           /* reads and writes wait */
    atomic_int failure;              /* an errno */
    atomic_int arrivals;             /* calls that have come to the gate */
    atomic_size_t moved;             /* bytes */
    gate_hook *_Atomic before_write; /* cleared as the next write calls it */
} gate;

static inline bool is_main_thread(void)
{
    return gettid() == getpid();
}

static inline ssize_t pass_gate(bool writes, int descriptor, const struct iovec *segments,
                                int count, off_t offset)
{
    gate.arrivals++;
    CHECK(!gate.is_closed || !is_main_thread(), "the program's thread uses the file");
    COMPUTE_UNTIL(!gate.is_closed);
    gate_hook *hook = writes ? atomic_exchange(&gate.before_write, NULL) : NULL;
    if (hook)
        hook();
    if (gate.failure) {
        errno = gate.failure;
        return -1;
    }
    ssize_t bytes =
        syscall(writes ? SYS_pwritev : SYS_preadv, descriptor, segments, count, offset, 0L);
    if (bytes > 0)
        gate.moved += (size_t)bytes;
    return bytes;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)
__attribute__((visibility("default"))) ssize_t pwritev(int descriptor, const struct iovec *segments,
                                                       int count, off_t offset)
{
    return pass_gate(true, descriptor, segments, count, offset);
}

__attribute__((visibility("default"))) ssize_t preadv(int descriptor, const struct iovec *segments,
                                                      int count, off_t offset)
{
    return pass_gate(false, descriptor, segments, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)

static inline void close_gate(void)
{
    gate.arrivals = 0;
    gate.moved = 0;
    gate.is_closed = true;
}

static inline const char *signal_name(char name[static sizeof path + 8])
{
    (void)snprintf(name, sizeof path + 8, "%s.signal", path);
    return name;
}

/* One rank tells another, without MPI, that it has come this far. */
static inline void give_signal(void)
{
    const int descriptor =
        open(signal_name((char[sizeof path + 8]){""}), O_CREAT | O_EXCL | O_WRONLY, 0600);
    CHECK(descriptor >= 0, "cannot give a signal: %s", strerror(errno));
    close(descriptor);
}

static inline void compute_until_signalled(void)
{
    COMPUTE_UNTIL(unlink(signal_name((char[sizeof path + 8]){""})) == 0);
}

#endif
