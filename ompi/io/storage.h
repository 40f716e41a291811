/* One process's descriptor for a file: the system calls, and their errors as MPI's classes. */
#ifndef TERN_OMPI_IO_STORAGE_H
#define TERN_OMPI_IO_STORAGE_H

#include "ompi/io/hints.h"
#include "opal/spans.h"

#include <pthread.h>
#include <sys/uio.h>

enum storage_kind { STORAGE_LOCAL, STORAGE_REMOTE, STORAGE_LUSTRE };

struct storage {
    int descriptor; /* or -1 */
    enum storage_kind kind;
    bool readable, lockable;
    char *name;
    char *path;            /* absolute, as the program may change its directory */
    pthread_mutex_t mutex; /* held with a lock, since threads share the descriptor's locks */
};

/* Words errno. */
COLD int storage_fail(const char *verb, const char *name);

/* Only the `first` process to open a file creates it, with the hints' stripes and permissions.
 * storage_forget must follow, also after a failure. */
int storage_open(struct storage *storage, const char *name, int amode, bool first,
                 const struct hints *hints);
int storage_close(struct storage *storage);
void storage_forget(struct storage *storage);
int storage_delete(const char *name);

/* Sets the stripes that the hints leave open from the file system. */
void storage_find_stripes(const struct storage *storage, struct hints *hints);

int storage_size(const struct storage *storage, size_t *size);
int storage_sync(struct storage *storage);

/* Moves the segments, which it uses up, to or from consecutive bytes of the file, and adds their
 * number to `*moved`. Only an error, or a read at the end of the file, moves fewer than all. */
int storage_move(const struct storage *storage, bool writes, size_t offset, struct iovec *segments,
                 size_t count, size_t *moved);

/* Reads a range, with zeros for what lies beyond the end of the file. */
int storage_read_padded(const struct storage *storage, struct span range, char *to);

/* Waits for a lock on a range. Its holder never waits for another process. */
int storage_lock(struct storage *storage, struct span range, bool exclusive);
void storage_unlock(struct storage *storage);

/* Whether one call for `span` bytes beats a call for each of the blocks scattered in them. */
static inline bool storage_favours_sieving(const struct storage *storage, size_t span,
                                           size_t blocks)
{
    size_t bytes_worth_a_call = storage->kind == STORAGE_LOCAL ? 8 << 10 : 256 << 10;
    return blocks > 1 && span / blocks < bytes_worth_a_call;
}

#endif
