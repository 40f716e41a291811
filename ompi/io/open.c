/* A file's life from open to close. */
#include "ompi/comm/raise.h"
#include "ompi/construct/creation.h"
#include "ompi/core/api.h"
#include "ompi/core/info.h"
#include "ompi/io/datarep.h"
#include "ompi/io/io.h"
#include "ompi/io/task.h"
#include "opal/util/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FILES_PER_SLAB = 4, DEFAULT_BUFFER = 16 << 20 };

/* A local file system copies no faster for more than this many at once. */
enum { LOCAL_AGGREGATORS = 4 };

static struct {
    pthread_mutex_t mutex;
    struct pool pool; /* so that a closed handle can be recognised */
    struct link open;
} files = {PTHREAD_MUTEX_INITIALIZER, .open = {&files.open, &files.open}};

/* Takes over the communicator, unless there is no memory. */
static struct file *allocate(MPI_Comm comm, int amode)
{
    pthread_mutex_lock(&files.mutex);
    if (!files.pool.item_bytes)
        pool_init(&files.pool, sizeof(struct file), FILES_PER_SLAB);
    struct file *file = pool_take(&files.pool);
    if (file) {
        *file = (struct file){.comm = comm_find(comm),
                              .amode = amode,
                              .storage.descriptor = -1,
                              .independent.mutex = PTHREAD_MUTEX_INITIALIZER,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .split = MPI_REQUEST_NULL};
        object_init(&file->head.object, OBJECT_FILE);
        file->head.errhandler = errhandler_of_file(MPI_FILE_NULL);
        list_init(&file->independent.entries);
        list_init(&file->unreported.tasks);
        list_init(&file->queue);
        list_append(&files.open, &file->open);
    }
    pthread_mutex_unlock(&files.mutex);
    return file;
}

/* A process that has withdrawn still answers the others, from the file's memory. */
static void destroy(struct file *file)
{
    task_close_unreported(file);
    storage_forget(&file->storage);
    file_view_release(&file->view);
    errhandler_release(file->head.errhandler);
    object_end(&file->head.object);
    if ((file->closed = file->agreement.loss.error))
        return;
    pointer_destroy(&file->shared);
    agreement_close(&file->agreement);
    api_comm_free(&(MPI_Comm){comm_handle(file->comm)});
    free(file->aggregators);
    pthread_mutex_lock(&files.mutex);
    list_remove(&file->open);
    pool_give(&files.pool, file);
    pthread_mutex_unlock(&files.mutex);
}

static int check_mode(int amode)
{
    const int kinds = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY;
    const int options = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE |
                        MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND;
    const char *fault = NULL;
    if (amode & ~(kinds | options))
        fault = "has bits that mean nothing for a file";
    else if (__builtin_popcount((unsigned)(amode & kinds)) != 1)
        fault = "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY";
    else if (amode & MPI_MODE_RDONLY && amode & (MPI_MODE_CREATE | MPI_MODE_EXCL))
        fault = "cannot have MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL";
    else if (amode & MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
        fault = "cannot have MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL";
    return fault ? error_fail(MPI_ERR_AMODE, "the access mode %#x %s", (unsigned)amode, fault)
                 : MPI_SUCCESS;
}

/* The checks and allocations that need neither the other processes nor the file. */
static int prepare(struct file *file, const char *name, MPI_Info info)
{
    char title[MPI_MAX_OBJECT_NAME];
    (void)snprintf(title, sizeof title, "file %s", name);
    api_comm_set_name(comm_handle(file->comm), title);
    file->aggregators = calloc((size_t)file->comm->size, sizeof *file->aggregators);
    int error = file->aggregators ? check_mode(file->amode) : error_no_memory();
    if (error || (error = agreement_open(&file->agreement, file->comm)) ||
        (error = hints_read(&file->hints, info)))
        return error;
    return file_view_make(&file->view, 0, MPI_BYTE, MPI_BYTE, "native", false);
}

/* The first vote is on the user's communicator, as a process may have no copy of it, or no file. */
static int agree_to_open(struct comm *parent, struct file *file, int amode, int error)
{
    struct failure failure = {0};
    failure_note(&failure, error);
    struct ballot ballot = {.hints = file ? file->hints : (struct hints){0}};
    ballot_sign(&ballot, parent->rank, error, amode);
    int lost = api_allreduce(MPI_IN_PLACE, &ballot, sizeof ballot / sizeof(int64_t), MPI_INT64_T,
                             MPI_MAX, comm_handle(parent));
    if (lost)
        return file ? agreement_withdraw(&file->agreement, lost) : lost;
    if (file)
        file->hints = ballot.hints;
    return ballot_judge(&ballot, &failure, "access modes");
}

static int32_t local_rank_in(const struct comm *comm)
{
    int32_t local_rank = 0;
    const struct exchange *job = &runtime.job->exchange;
    for (uint32_t i = 0; i < job->local_count; i++) {
        int rank = group_rank(comm->peers, job->local_ranks[i]);
        local_rank += rank != MPI_UNDEFINED && rank < comm->rank;
    }
    return local_rank;
}

static int by_local_rank(const void *left, const void *right)
{
    const struct summary *a = left, *b = right;
    return a->local_rank != b->local_rank ? a->local_rank - b->local_rank : a->rank - b->rank;
}

/* Orders the aggregators so that each host gets one before any gets two. */
static int meet(struct file *file, int32_t local_rank, int64_t *hosts)
{
    const struct comm *comm = file->comm;
    struct summary *members = file->agreement.summaries;
    int error = agreement_gather(
        &file->agreement,
        (struct summary){.local_rank = local_rank, .asks_for_pointer = !file->shared.page});
    if (error)
        return error;
    qsort(members, (size_t)comm->size, sizeof *members, by_local_rank);
    bool has_askers = false, has_askers_here = false;
    for (int i = 0; i < comm->size; i++) {
        file->aggregators[i] = members[i].rank;
        *hosts += members[i].local_rank == 0;
        if (members[i].asks_for_pointer && comm->rank == 0) {
            has_askers = true;
            has_askers_here |= comm_is_on_this_host(comm, members[i].rank);
        }
    }
    if (has_askers)
        pointer_serve(&file->shared, has_askers_here);
    return MPI_SUCCESS;
}

static void complete_hints(const struct file *file, struct hints *hints, int64_t hosts)
{
    bool local = file->storage.kind == STORAGE_LOCAL;
    if (!hints->cb_nodes)
        hints->cb_nodes = hints->striping_factor ? hints->striping_factor
                          : local                ? LOCAL_AGGREGATORS
                                                 : hosts;
    if (!hints->cb_buffer_size)
        hints->cb_buffer_size = DEFAULT_BUFFER;
    for (int writes = 0; writes < 2; writes++)
        if (!hints->sieve_bytes[writes])
            hints->sieve_bytes[writes] = local || writes ? 512 << 10 : 4 << 20;
}

/* Where nothing is written, or all are on one host, it does not matter how far locks reach. */
static bool probes_locks(const struct file *file)
{
    return file->spans_hosts && !(file->amode & MPI_MODE_RDONLY);
}

/* In rank 0, which alone creates the file. Fills in what the others need to know. */
static int open_first(struct file *file, const char *name, struct ballot *news)
{
    size_t end = 0;
    int error = storage_open(&file->storage, name, file->amode, true, &file->hints);
    if (error || (file->amode & MPI_MODE_APPEND && (error = storage_size(&file->storage, &end))))
        return error;
    news->offset = (int64_t)end;
    news->hints = file->hints;
    storage_find_stripes(&file->storage, &news->hints);
    news->pointer = pointer_create(&file->shared, file->comm);
    if (probes_locks(file))
        news->probe = range_probe_set(&file->storage);
    return MPI_SUCCESS;
}

/* In all processes, once rank 0 has the file. */
static int follow_first(struct file *file, const char *name, const struct ballot *news)
{
    struct comm *comm = file->comm;
    const int32_t local_rank = local_rank_in(comm);
    struct failure failure = {0};
    struct ballot ballot = {.hints = news->hints};
    if (comm->rank != 0) {
        pointer_join(&file->shared, comm, news->pointer);
        failure_note(&failure,
                     storage_open(&file->storage, name, file->amode, false, &file->hints));
    }
    ballot.lacks_locks =
        !file->storage.lockable || (probes_locks(file) && comm->rank != 0 && local_rank == 0 &&
                                    !range_probe_is_seen(&file->storage, news->probe));
    file->position = news->offset;
    pointer_reset(&file->shared, news->offset);

    int64_t hosts = 0;
    int error = meet(file, local_rank, &hosts);
    if (error)
        return error;
    complete_hints(file, &ballot.hints, hosts);
    error = file_vote(file, failure_recall(&failure), &ballot, "", 0);
    file->lacks_locks = ballot.lacks_locks;
    file_adopt_hints(file, &ballot.hints);
    return error;
}

static int open_everywhere(struct file *file, const char *name)
{
    struct ballot own = {0};
    file->spans_hosts = comm_spans_hosts(file->comm);
    int error = file->comm->rank == 0 ? open_first(file, name, &own) : MPI_SUCCESS;
    struct ballot news = own;
    if (!(error = file_vote(file, error, &news, "", 0)))
        error = follow_first(file, name, &news);
    pointer_retract(own.pointer);
    range_probe_clear(&file->storage, own.probe);
    return error;
}

int api_file_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    *fh = MPI_FILE_NULL;
    struct comm *parent;
    int error = comm_of_intra(comm, &parent);
    if (error)
        return error;
    MPI_Comm copy;
    struct file *file = NULL;
    if (!(error = comm_private_copy(parent, &copy))) {
        if (!(file = allocate(copy, amode)))
            api_comm_free(&copy);
        error = file ? prepare(file, filename, info) : error_no_memory();
    }
    error = agree_to_open(parent, file, amode, error);
    if (!file)
        return error;
    if (error || (error = open_everywhere(file, filename)))
        destroy(file);
    else
        *fh = (MPI_File)file;
    return error;
}

static int delete_if_asked(const struct file *file)
{
    return file->amode & MPI_MODE_DELETE_ON_CLOSE && file->comm->rank == 0
               ? storage_delete(file->storage.path)
               : MPI_SUCCESS;
}

int api_file_close(MPI_File *fh)
{
    struct file *file;
    int error = file_of(*fh, &file);
    if (error)
        return error;
    file_drain(file);
    if (file->split != MPI_REQUEST_NULL)
        error = task_wait(&file->split, MPI_STATUS_IGNORE);
    int closed = storage_close(&file->storage);
    int earlier = task_take_unreported(file);
    file->agreement.is_closing = true;
    error = file_agree(file, earlier ? earlier : closed ? closed : error);
    if (file->amode & MPI_MODE_DELETE_ON_CLOSE) {
        int deleted = delete_if_asked(file);
        error = file_agree(file, error ? error : deleted);
    }
    if (error)
        error_blame_file(*fh);
    destroy(file);
    *fh = MPI_FILE_NULL;
    return error;
}

int api_file_delete(const char *filename, MPI_Info info)
{
    int error = info_check(info);
    return error ? error : storage_delete(filename);
}

/* A file that was left open is closed without the other processes. Should it still have collective
 * accesses under way, their callbacks may yet run, so everything stays. So does a closed file from
 * which this process has withdrawn. */
static void close_forgotten(bool serving)
{
    for (struct link *link = files.open.next, *next; link != &files.open; link = next) {
        struct file *file = CONTAINER_OF(link, struct file, open);
        next = link->next;
        if (file->closed)
            continue;
        queue_await(&file->independent, ALL_POSITIONS, true);
        task_close_unreported(file);
        if (file->shared.serving != serving)
            continue;
        delete_if_asked(file);
        if (file->queued)
            continue;
        if (file->split != MPI_REQUEST_NULL)
            task_wait(&file->split, MPI_STATUS_IGNORE);
        destroy(file);
    }
}

void io_begin_close(void)
{
    close_forgotten(false);
    api_file_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
}

void io_close(void)
{
    close_forgotten(true);
    if (list_is_empty(&files.open)) {
        pool_destroy(&files.pool);
        datarep_forget_all();
    }
}
