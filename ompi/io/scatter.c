/* The blocks are stored into a shared mapping of the file, which is the page cache that every other
 * writer on this host uses too. A store by the process itself would raise SIGBUS on a full disk, or
 * past an end that another process has just moved. So the kernel makes the stores, as
 * process_vm_readv from this same process, and such a fault only makes that call fall short. The
 * blocks then go by ordinary writes, which extend the file or give the true error. */
#include "ompi/io/scatter.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STAGED_BYTES = 64 << 10 };

struct scatter {
    struct storage *storage;
    char *mapping;
    struct span mapped; /* offsets in the file */
    int error;
    size_t count, bytes;          /* of the blocks that wait */
    struct iovec blocks[IOV_MAX]; /* in the mapping */
    char staged[STAGED_BYTES];
};

struct scatter *scatter_begin(struct storage *storage, struct span range)
{
    struct scatter *scatter = storage->mappable ? malloc(sizeof *scatter) : NULL;
    if (!scatter)
        return NULL;
    range.begin -= range.begin % (size_t)getpagesize();
    scatter->mapping = mmap(NULL, span_bytes(range), PROT_WRITE, MAP_SHARED, storage->descriptor,
                            (off_t)range.begin);
    if (scatter->mapping == MAP_FAILED) {
        free(scatter);
        return NULL;
    }
    scatter->storage = storage;
    scatter->mapped = range;
    scatter->error = MPI_SUCCESS;
    scatter->count = scatter->bytes = 0;
    return scatter;
}

/* Writes staged bytes to a place in the mapping by an ordinary call. */
static int write_plainly(struct scatter *scatter, struct iovec place, size_t staged_at)
{
    size_t offset = scatter->mapped.begin + (size_t)((char *)place.iov_base - scatter->mapping);
    return storage_move(scatter->storage, true, offset,
                        &(struct iovec){scatter->staged + staged_at, place.iov_len}, 1,
                        &(size_t){0});
}

/* A store does not extend the file, so the last block goes first, by an ordinary write. */
static int write_staged(struct scatter *scatter)
{
    const size_t others = scatter->count - 1;
    const size_t bytes = scatter->bytes - scatter->blocks[others].iov_len;
    int error = write_plainly(scatter, scatter->blocks[others], bytes);
    if (error || process_vm_readv(gettid(), scatter->blocks, others,
                                  &(struct iovec){scatter->staged, bytes}, 1, 0) == (ssize_t)bytes)
        return error;
    for (size_t i = 0, at = 0; i < others && !error; at += scatter->blocks[i++].iov_len)
        error = write_plainly(scatter, scatter->blocks[i], at);
    return error;
}

static void flush(struct scatter *scatter)
{
    if (scatter->count && !scatter->error)
        scatter->error = write_staged(scatter);
    scatter->count = scatter->bytes = 0;
}

void scatter_add(struct scatter *scatter, size_t offset, const char *data, size_t bytes)
{
    for (size_t done = 0, size; done < bytes; done += size) {
        size = size_min(bytes - done, STAGED_BYTES - scatter->bytes);
        memcpy(scatter->staged + scatter->bytes, data + done, size);
        scatter->blocks[scatter->count++] =
            (struct iovec){scatter->mapping + (offset + done - scatter->mapped.begin), size};
        scatter->bytes += size;
        if (scatter->count == IOV_MAX || scatter->bytes == STAGED_BYTES)
            flush(scatter);
    }
}

int scatter_end(struct scatter *scatter)
{
    flush(scatter);
    const int error = scatter->error;
    munmap(scatter->mapping, span_bytes(scatter->mapped));
    free(scatter);
    return error;
}
