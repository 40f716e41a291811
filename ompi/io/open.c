/* A file's life from open to close. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/core/info.h"
#include "ompi/io/collective.h"
#include "ompi/io/datarep.h"
#include "ompi/io/io.h"
#include "opal/pool.h"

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
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .split = MPI_REQUEST_NULL};
        object_init(&file->head.object, OBJECT_FILE);
        file->head.errhandler = errhandler_of_file(MPI_FILE_NULL);
        list_init(&file->queue);
        list_append(&files.open, &file->open);
    }
    pthread_mutex_unlock(&files.mutex);
    return file;
}

static void destroy(struct file *file)
{
    pointer_destroy(&file->shared);
    collective_close(file);
    storage_forget(&file->storage);
    file_view_release(&file->view);
    errhandler_release(file->head.errhandler);
    api_comm_free(&(MPI_Comm){comm_handle(file->comm)});
    free(file->aggregators);
    object_end(&file->head.object);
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

/* What a process can do alone, and all agree on before the file is touched. */
static int prepare(struct file *file, const char *name, MPI_Info info)
{
    char title[MPI_MAX_OBJECT_NAME];
    (void)snprintf(title, sizeof title, "file %s", name);
    api_comm_set_name(comm_handle(file->comm), title);
    file->aggregators = calloc((size_t)file->comm->size, sizeof *file->aggregators);
    struct ballot ballot = {0};
    int error = file->aggregators ? check_mode(file->amode) : error_no_memory();
    if (!error && !(error = collective_open(file)) && !(error = hints_read(&ballot.hints, info)))
        error = file_view_make(&file->view, 0, MPI_BYTE, MPI_BYTE, "native", false);
    error = file_vote(file, error, &ballot, "access modes", file->amode);
    file->hints = ballot.hints;
    return error;
}

/* What each process says of itself once it has tried to open the file. */
struct member {
    int32_t rank, place; /* among the file's processes on its host */
    bool asks;           /* for the shared pointer */
};

static int by_place(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->place != b->place ? a->place - b->place : a->rank - b->rank;
}

/* Orders the aggregators so that each host gets one before any gets two. */
static int meet(struct file *file, int64_t *hosts)
{
    _Static_assert(sizeof(struct member) <= sizeof(struct summary), "they borrow that memory");
    struct comm *comm = file->comm;
    struct member *members = (struct member *)file->summaries, *own = &members[comm->rank];
    own->rank = comm->rank;
    own->asks = !file->shared.value;
    for (int rank = 0; rank < comm->rank; rank++)
        own->place += file_is_neighbour(comm, rank);
    int error = api_allgather(MPI_IN_PLACE, 0, MPI_BYTE, members, sizeof *members, MPI_BYTE,
                              comm_handle(comm));
    if (error)
        return error;
    qsort(members, (size_t)comm->size, sizeof *members, by_place);
    for (int i = 0; i < comm->size; i++) {
        file->aggregators[i] = members[i].rank;
        *hosts += members[i].place == 0;
        if (members[i].asks && comm->rank == 0 && !file->shared.serving)
            pointer_serve(&file->shared);
    }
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

/* Rank 0 goes first, as only it creates the file. */
static int open_everywhere(struct file *file, const char *name)
{
    struct comm *comm = file->comm;
    struct {
        int64_t verdict;
        struct hints hints;
        size_t end;
        struct pointer_address pointer;
    } news = {.hints = file->hints, .pointer.descriptor = -1};
    int error = MPI_SUCCESS;
    if (comm->rank == 0) {
        error = storage_open(&file->storage, name, file->amode, true, &file->hints);
        if (!error && file->amode & MPI_MODE_APPEND)
            error = storage_size(&file->storage, &news.end);
        storage_find_stripes(&file->storage, &news.hints);
        news.pointer = pointer_create(&file->shared, comm);
        news.verdict = file_verdict(file, error);
    }
    int lost = api_bcast(&news, sizeof news, MPI_BYTE, 0, comm_handle(comm));
    error = lost ? lost : file_judge(error, news.verdict);
    if (!error && comm->rank != 0) {
        pointer_join(&file->shared, comm, news.pointer);
        error = storage_open(&file->storage, name, file->amode, false, &file->hints);
    }
    file->position = (MPI_Offset)news.end;
    if (file->shared.comm)
        pointer_reset(&file->shared, (MPI_Offset)news.end);

    int64_t hosts = 0;
    lost = meet(file, &hosts);
    if (comm->rank == 0 && news.pointer.descriptor >= 0)
        close(news.pointer.descriptor);
    struct ballot ballot = {.lacks_locks = !file->storage.lockable, .hints = news.hints};
    complete_hints(file, &ballot.hints, hosts);
    error = file_vote(file, error ? error : lost, &ballot, "", 0);
    file->lacks_locks = ballot.lacks_locks;
    file_adopt_hints(file, &ballot.hints);
    return error;
}

int api_file_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    *fh = MPI_FILE_NULL;
    struct comm *parent;
    MPI_Comm copy;
    int error = comm_of_intra(comm, &parent);
    if (error || (error = comm_split(parent, 0, 0, MPI_INFO_NULL, &copy)))
        return error;
    struct file *file = allocate(copy, amode);
    if (!file) {
        error = file_agree(&(struct file){.comm = comm_find(copy)}, error_no_memory());
        api_comm_free(&copy);
    } else if ((error = prepare(file, filename, info)) ||
               (error = open_everywhere(file, filename))) {
        destroy(file);
    } else {
        *fh = (MPI_File)file;
    }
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
        error = collective_wait(&file->split, MPI_STATUS_IGNORE);
    int closed = storage_close(&file->storage);
    error = file_agree(file, closed ? closed : error);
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

/* A file that was left open is closed without the other processes. Should it still have accesses
 * under way, their callbacks may yet run, so everything stays. */
void io_close(void)
{
    for (struct link *link = files.open.next, *next; link != &files.open; link = next) {
        struct file *file = CONTAINER_OF(link, struct file, open);
        next = link->next;
        delete_if_asked(file);
        if (file->queued)
            continue;
        if (file->split != MPI_REQUEST_NULL)
            collective_wait(&file->split, MPI_STATUS_IGNORE);
        destroy(file);
    }
    api_file_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    if (list_is_empty(&files.open)) {
        pool_destroy(&files.pool);
        datarep_forget_all();
    }
}
