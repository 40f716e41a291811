/* One process's descriptor for a file: the system calls, and their errors as MPI's classes. */
#ifndef TERN_OMPI_IO_STORAGE_H
#define TERN_OMPI_IO_STORAGE_H

#include "ompi/io/hints.h"
#include "opal/util/list.h"
#include "opal/util/spans.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/uio.h>

enum storage_kind { STORAGE_LOCAL, STORAGE_REMOTE, STORAGE_LUSTRE, STORAGE_NFS };

struct storage {
    int descriptor; /* or -1 */
    enum storage_kind kind;
    bool readable, lockable;
    bool mappable; /* for writing: see scatter.h */
    atomic_bool unsynced;
    char *name;
    char *path; /* absolute, as the program may change its directory */

    pthread_mutex_t mutex; /* guards `locks` */
    pthread_cond_t unlocked;
    struct link locks; /* the range_locks that this process holds or waits for */
};

/* Sets the error's message from errno, and returns its class. */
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

/* Sets the size or, if it `reserves`, allocates space for that many bytes. */
int storage_resize(struct storage *storage, size_t size, bool reserves);
int storage_sync(struct storage *storage);

/* Moves the segments, which it uses up, to or from consecutive bytes of the file, and adds their
 * number to `*moved`. Only an error, or a read at the end of the file, moves fewer than all. */
int storage_move(struct storage *storage, bool writes, size_t offset, struct iovec *segments,
                 size_t count, size_t *moved);

/* Reads a range, with zeros for what lies beyond the end of the file. */
int storage_read_padded(struct storage *storage, struct span range, char *to);

/* The fewest blocks in a range of `span` bytes for which one call for all of the range beats a call
 * for each. */
static inline size_t storage_least_to_sieve(const struct storage *storage, size_t span)
{
    size_t bytes_worth_a_call = storage->kind == STORAGE_LOCAL ? 8 << 10 : 256 << 10;
    return size_max(2, span / bytes_worth_a_call + 1);
}

#endif
