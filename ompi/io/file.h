/* MPI_File. Only collective calls change its view, hints and mode, and each first waits for the
 * collective accesses under way, so an access may rely on them. */
#ifndef TERN_OMPI_IO_FILE_H
#define TERN_OMPI_IO_FILE_H

#include "ompi/core/argument.h"
#include "ompi/core/errhandler.h"
#include "ompi/io/pointer.h"
#include "ompi/io/storage.h"
#include "ompi/io/view.h"

struct file {
    struct file_head head;
    struct comm *comm; /* a private copy */
    int amode;
    struct storage storage;
    struct hints hints;
    struct file_view view;
    bool atomic;
    bool has_holes;              /* the view of some process has */
    bool lacks_locks;            /* some process does */
    int *aggregators;            /* all ranks, spread over the hosts; the first cb_nodes serve */
    _Atomic MPI_Offset position; /* the individual pointer, in etypes */
    struct shared_pointer shared;

    /* Collective accesses run one at a time, in the order of their calls. */
    pthread_mutex_t mutex; /* guards the queue */
    struct link queue;
    atomic_int queued;
    struct summary *summaries; /* one for each process */
    int64_t verdict;
    struct request *gather, *vote; /* persistent: they fill in those two */
    MPI_Request split;             /* the split collective under way, or MPI_REQUEST_NULL */
    int split_kind;
    struct link open;
};

static inline int file_of(MPI_File handle, struct file **file)
{
    *file = object_of(handle, OBJECT_FILE);
    if (*file)
        return MPI_SUCCESS;
    error_no_file(handle);
    return MPI_ERR_FILE;
}

/* Whether writes take locks. Writing around holes rewrites them, so where one process may do that
 * all must lock. On Lustre, where a lock is a round trip, they do only while a view has holes. */
static inline bool file_locks_writes(const struct file *file)
{
    return !file->lacks_locks && (file->has_holes || file->storage.kind != STORAGE_LUSTRE) &&
           (file->hints.sieve[true] != HINT_DISABLE ||
            file->hints.sieve_in_exchange == HINT_ENABLE);
}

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

/* Whether a rank runs on this host. */
bool file_is_neighbour(const struct comm *comm, int rank);

/* ---- Agreement ---- */

/* The first error, with its words, which otherwise belong to the thread that saw it. */
struct failure {
    int error;
    char text[STATUS_TEXT_MAX];
};

static inline void failure_note(struct failure *failure, int error)
{
    if (error && !failure->error) {
        failure->error = error;
        argument_copy_text(failure->text, sizeof failure->text, status_text());
    }
}

static inline int failure_recall(const struct failure *failure)
{
    return failure->error ? error_fail(failure->error, "%s", failure->text) : MPI_SUCCESS;
}

/* Each member becomes the largest that any process gave. */
struct ballot {
    int64_t verdict, same, not_same; /* for file_vote itself */
    int64_t has_holes, lacks_locks, moved_pointer;
    struct hints hints;
};

/* Collective: returns an error in all if any process gives one, or if they differ in `same`, which
 * `what` names. No process leaves before all have come. */
int file_vote(struct file *file, int error, struct ballot *ballot, const char *what, int64_t same);

static inline int file_agree(struct file *file, int error)
{
    return file_vote(file, error, &(struct ballot){0}, "", 0);
}

/* A process's error, as a number of which all take the largest; and the error that this means. */
int64_t file_verdict(const struct file *file, int error);
int file_judge(int error, int64_t verdict);

/* Waits for the collective accesses under way. */
void file_drain(struct file *file);

/* Takes over the hints that were voted for. */
void file_adopt_hints(struct file *file, const struct hints *hints);

#endif
