/* MPI_File. Only collective calls change its view, hints and mode, and each first waits for the
 * accesses under way, so an access may rely on them. */
#ifndef TERN_OMPI_IO_FILE_H
#define TERN_OMPI_IO_FILE_H

#include "ompi/comm/errhandler.h"
#include "ompi/io/agreement.h"
#include "ompi/io/queue.h"
#include "ompi/io/range_lock.h"
#include "ompi/io/view.h"

/* The errors of nonblocking accesses, until a call returns them. A mutex in task.c guards it. */
struct unreported {
    struct link tasks;    /* that have failed, and whose requests still exist */
    struct failure first; /* among those whose requests the program has freed */
    bool is_closed;       /* no more calls on the file will come */
};

struct file {
    struct errhandler_holder head;
    struct comm *comm; /* a private copy */
    int amode;
    struct storage storage;
    struct hints hints;
    struct file_view view;
    bool atomic;
    bool spans_hosts;
    bool lacks_locks;            /* that hold between all its processes */
    int *aggregators;            /* all ranks, spread over the hosts; the first cb_nodes serve */
    _Atomic MPI_Offset position; /* the individual pointer, in etypes */
    struct shared_pointer shared;
    struct access_queue independent;
    struct unreported unreported;

    /* Collective accesses run one at a time, in the order of their calls. */
    pthread_mutex_t mutex; /* guards the queue */
    struct link queue;
    atomic_int queued, queued_ordered;
    struct agreement agreement;
    struct shuffle *refused; /* see shuffle_refuse */
    MPI_Request split;       /* the split collective under way, or MPI_REQUEST_NULL */
    int split_kind;
    bool closed; /* but kept, as this process has withdrawn */
    struct link open;
};

static inline int file_of(MPI_File handle, struct file **file)
{
    *file = object_of(handle, OBJECT_FILE);
    if (!*file) {
        error_no_file(handle);
        return MPI_ERR_FILE;
    }
    /* Rank 0 may be watching the file for what another rank writes by the shared pointer, and have
     * no progress thread to answer for it. */
    if ((*file)->shared.serving)
        pml_progress(runtime.engine);
    return MPI_SUCCESS;
}

/* Whether a write may read the holes between its blocks and write them back. That undoes whatever
 * another writer puts there meanwhile, unless that one locks too, so the user has to ask for it.
 * Locks must also be known to work. */
bool file_may_fill_holes(const struct file *file, int64_t hint);

/* The lock for a read, or for a write that fills no holes, outside atomic mode. */
enum range_mode file_lock_mode(const struct file *file, bool writes);

static inline int file_check_seekable(const struct file *file)
{
    if (file->amode & MPI_MODE_SEQUENTIAL)
        return error_fail(MPI_ERR_UNSUPPORTED_OPERATION,
                          "with MPI_MODE_SEQUENTIAL, only the shared pointer can be used");
    return MPI_SUCCESS;
}

static inline int file_check_access(const struct file *file, bool writes)
{
    if (file->amode & (writes ? MPI_MODE_RDONLY : MPI_MODE_WRONLY))
        return error_fail(writes ? MPI_ERR_READ_ONLY : MPI_ERR_ACCESS,
                          "'%.300s' is open only for %s", file->storage.name,
                          writes ? "reading" : "writing");
    return MPI_SUCCESS;
}

/* Collective: returns an error in all if any process gives one, or if they differ in `same`, which
 * `what` names. Unless one has died, no process leaves before all have come. */
int file_vote(struct file *file, int error, struct ballot *ballot, const char *what, int64_t same);

static inline int file_agree(struct file *file, int error)
{
    return file_vote(file, error, &(struct ballot){0}, "", 0);
}

/* These wait for the nonblocking accesses under way. */
void file_drain_collectives(struct file *file);
void file_drain(struct file *file);

/* The size, once this process's independent writes have ended. */
int file_size(struct file *file, size_t *size);

/* pointer_advance, after any ordered access that this process has begun. */
int file_advance_shared(struct file *file, MPI_Offset step, MPI_Offset *before);

/* Takes over the hints that were voted for. */
void file_adopt_hints(struct file *file, const struct hints *hints);

/* Without those that cannot be followed. */
struct hints file_hints_in_use(const struct file *file);

#endif
