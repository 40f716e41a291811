#include "opal/heap/file.h"
#include "opal/heap/directory.h"
#include "opal/heap/name.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const off_t file_bytes = (off_t)1 << HEAP_ADDRESS_BITS;

static struct {
    atomic_int descriptor; /* stored after the other two */
    dev_t device;
    ino_t inode;
} file = {.descriptor = -1};

bool heap_accounting_is_strict(void)
{
    char mode = 0;
    int setting = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (setting < 0)
        return false;
    bool strict = read(setting, &mode, 1) == 1 && mode == '2';
    close(setting);
    return strict;
}

/* Passing the limit would raise SIGXFSZ. */
static bool size_is_allowed(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= (rlim_t)file_bytes;
}

/* If the program has closed a standard stream, what it prints must not land in the heap. */
static int above_standard_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

static int create(void)
{
    if (!size_is_allowed() || heap_accounting_is_strict())
        return -1;
    int descriptor =
        above_standard_streams(memfd_create(heap_name().text, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (descriptor < 0)
        return -1;
    struct stat status;
    if (ftruncate(descriptor, file_bytes) != 0 ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
        fstat(descriptor, &status) != 0) {
        close(descriptor);
        return -1;
    }
    file.device = status.st_dev;
    file.inode = status.st_ino;
    file.descriptor = descriptor;
    return descriptor;
}

int heap_file_open(void)
{
    if (file.descriptor >= 0)
        return heap_file_find();
    int state; /* malloc is no cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    int descriptor = create();
    pthread_setcancelstate(state, NULL);
    return descriptor;
}

int heap_file_find(void)
{
    int descriptor = file.descriptor;
    struct stat status;
    bool same = descriptor >= 0 && fstat(descriptor, &status) == 0 &&
                status.st_dev == file.device && status.st_ino == file.inode;
    return same ? descriptor : -1;
}

void heap_file_forget(void)
{
    int descriptor = heap_file_find();
    if (descriptor >= 0)
        close(descriptor);
    file.descriptor = -1;
}

/* mincore would be simpler, but takes a page that is swapped out for a hole. */
bool heap_file_next_run(int descriptor, char *start, char *end, struct heap_run *run)
{
    *run = (struct heap_run){start, end};
    if (start >= end || descriptor < 0)
        return start < end;
    off_t from = (off_t)(uintptr_t)start, data = lseek(descriptor, from, SEEK_DATA);
    if (data < 0)
        return errno != ENXIO;
    if (data - from >= end - start)
        return false;
    run->start = start + (data - from);
    off_t hole = lseek(descriptor, data, SEEK_HOLE);
    if (hole > data && hole - from < end - start)
        run->end = start + (hole - from);
    return true;
}
