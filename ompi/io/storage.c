#include "ompi/io/storage.h"

#include "ompi/core/error.h"
#include "ompi/io/lustre.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LUSTRE_MAGIC = 0x0bd00bd0, ZFS_MAGIC = 0x2fc12fc1 };

/* A file system without stripes gets whole blocks that add up to this. */
enum { LEAST_STRIPE = 1 << 20 };

static int class_of(int number)
{
    switch (number) {
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case ENAMETOOLONG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
        return MPI_ERR_BAD_FILE;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_IO;
    }
}

int storage_fail(const char *verb, const char *name)
{
    int error = class_of(errno);
    return error_fail(error, "cannot %s '%.300s': %m", verb, name);
}

/* Programs written for ROMIO may name its driver. */
static const char *without_driver(const char *name)
{
    static const char *const drivers[] = {"ufs:", "nfs:", "lustre:", "gpfs:"};
    for (size_t i = 0; i < LENGTH_OF(drivers); i++)
        if (strncmp(name, drivers[i], strlen(drivers[i])) == 0)
            return name + strlen(drivers[i]);
    return name;
}

static enum storage_kind kind_of(const struct statfs *system)
{
    switch ((uint32_t)system->f_type) {
    case LUSTRE_MAGIC:
        return STORAGE_LUSTRE;
    case NFS_SUPER_MAGIC:
        return STORAGE_NFS;
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case ZFS_MAGIC:
    case TMPFS_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
        return STORAGE_LOCAL;
    default:
        return STORAGE_REMOTE;
    }
}

static const char *directory_of(const char *name, char room[static PATH_MAX])
{
    (void)snprintf(room, PATH_MAX, "%s", name);
    return dirname(room);
}

/* Of the file system on which a file of this name would be created. */
static enum storage_kind kind_at(const char *name)
{
    char room[PATH_MAX];
    struct statfs system;
    return statfs(directory_of(name, room), &system) ? STORAGE_LOCAL : kind_of(&system);
}

static int open_patiently(const char *name, int flags, mode_t mode)
{
    return (int)TEMP_FAILURE_RETRY(open(name, flags | O_CLOEXEC | O_NOCTTY, mode));
}

/* An NFS client remembers that a name was absent until it sees the directory change, or is asked to
 * create it. Elsewhere, a host that lacks the file does not share the directory, and must not make
 * a second one. */
static int open_afresh(const char *name, int flags, mode_t mode, bool may_create)
{
    int descriptor = open_patiently(name, flags, mode);
    if (descriptor >= 0 || errno != ENOENT)
        return descriptor;
    if (kind_at(name) != STORAGE_NFS) {
        errno = ENOENT;
        return -1;
    }
    char room[PATH_MAX];
    (void)statx(AT_FDCWD, directory_of(name, room), AT_STATX_FORCE_SYNC, STATX_MTIME,
                &(struct statx){0});
    return open_patiently(name, flags | (may_create ? O_CREAT : 0), mode);
}

static char *absolute_path(const char *name)
{
    char directory[PATH_MAX], *path;
    if (name[0] == '/' || !getcwd(directory, sizeof directory))
        return strdup(name);
    return asprintf(&path, "%s/%s", directory, name) < 0 ? NULL : path;
}

/* Finds out what the file system can do. */
static int examine(struct storage *storage, bool called_nfs, bool writable)
{
    const int descriptor = storage->descriptor;
    struct stat status;
    if (fstat(descriptor, &status))
        return storage_fail("open", storage->name);
    if (S_ISDIR(status.st_mode))
        return error_fail(MPI_ERR_BAD_FILE, "cannot open '%.300s': it is a directory",
                          storage->name);
    struct statfs system = {0};
    const enum storage_kind kind = fstatfs(descriptor, &system) ? STORAGE_REMOTE : kind_of(&system);
    storage->kind = called_nfs ? STORAGE_NFS : kind;
    storage->lockable = fcntl(descriptor, F_OFD_GETLK, &(struct flock){.l_type = F_RDLCK}) == 0;

    /* ZFS reserves no space when a mapped page is first changed, so it would report a full disk
     * too late. */
    storage->mappable = storage->kind == STORAGE_LOCAL && system.f_type != ZFS_MAGIC &&
                        S_ISREG(status.st_mode) && storage->readable;

    /* Without locks to keep NFS's cache right (see file_lock_mode), direct access bypasses the
     * cache. */
    if (kind == STORAGE_NFS && !storage->lockable && fcntl(descriptor, F_SETFL, O_DIRECT))
        return storage_fail("get locks or direct access on NFS for", storage->name);
    /* A layer that hides NFS may not pass direct access on, or may want it aligned. */
    if (called_nfs && kind != STORAGE_NFS && !storage->lockable && writable)
        return error_fail(MPI_ERR_UNSUPPORTED_OPERATION,
                          "cannot write '%.300s' safely: NFS needs locks, and they are refused",
                          storage->name);
    return MPI_SUCCESS;
}

int storage_open(struct storage *storage, const char *name, int amode, bool first,
                 const struct hints *hints)
{
    /* A container or a virtual machine may show NFS as some other file system. */
    const bool called_nfs = strncmp(name, "nfs:", strlen("nfs:")) == 0;
    name = without_driver(name);
    *storage = (struct storage){-1,
                                .readable = true,
                                .name = strdup(name),
                                .path = absolute_path(name),
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .unlocked = PTHREAD_COND_INITIALIZER};
    list_init(&storage->locks);
    if (!storage->name || !storage->path)
        return error_no_memory();
    const mode_t mode = hints->permissions ? hints->permissions & ACCESSPERMS : DEFFILEMODE;
    const bool creates = amode & MPI_MODE_CREATE, writable = !(amode & MPI_MODE_RDONLY);
    const bool wants_stripes = hints->striping_unit || hints->striping_factor;
    int flags = 0;
    if (first && creates &&
        !(wants_stripes && kind_at(name) == STORAGE_LUSTRE && lustre_create(name, mode, hints)))
        flags = O_CREAT | (amode & MPI_MODE_EXCL ? O_EXCL : 0);

    /* Mapping a file and filling its holes need it open for reading, where that is permitted. */
    storage->descriptor = open_afresh(name, flags | (writable ? O_RDWR : O_RDONLY), mode, creates);
    if (storage->descriptor < 0 && errno == EACCES && amode & MPI_MODE_WRONLY) {
        storage->readable = false;
        storage->descriptor = open_afresh(name, flags | O_WRONLY, mode, creates);
    }
    return storage->descriptor < 0 ? storage_fail("open", name)
                                   : examine(storage, called_nfs, writable);
}

/* The bytes that a network file system's client holds are lost with its host, and other hosts may
 * not see them. A local one's cache outlives the job, and all its readers share it. */
int storage_close(struct storage *storage)
{
    int error =
        storage->kind != STORAGE_LOCAL && storage->unsynced ? storage_sync(storage) : MPI_SUCCESS;
    if (close(storage->descriptor) && errno != EINTR && !error)
        error = storage_fail("close", storage->name);
    storage->descriptor = -1;
    return error;
}

void storage_forget(struct storage *storage)
{
    if (storage->descriptor >= 0)
        close(storage->descriptor);
    free(storage->name);
    free(storage->path);
}

int storage_delete(const char *name)
{
    return unlink(without_driver(name)) ? storage_fail("delete", name) : MPI_SUCCESS;
}

void storage_find_stripes(const struct storage *storage, struct hints *hints)
{
    if (storage->kind == STORAGE_LUSTRE)
        lustre_find_stripes(storage->descriptor, hints);
    struct stat status;
    size_t block = fstat(storage->descriptor, &status) ? 1 : size_max((size_t)status.st_blksize, 1);
    if (!hints->striping_unit)
        hints->striping_unit = (int64_t)size_round_up(LEAST_STRIPE, block);
}

/* fstat might give the size that this host last heard of. */
int storage_size(const struct storage *storage, size_t *size)
{
    struct statx status;
    if (statx(storage->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status))
        return storage_fail("get the size of", storage->name);
    *size = status.stx_size;
    return MPI_SUCCESS;
}

int storage_resize(struct storage *storage, size_t size, bool reserves)
{
    int failed;
    do
        failed = reserves ? errno = posix_fallocate(storage->descriptor, 0, (off_t)size)
                          : ftruncate(storage->descriptor, (off_t)size);
    while (failed && errno == EINTR);
    return failed ? storage_fail(reserves ? "reserve space for" : "resize", storage->name)
                  : MPI_SUCCESS;
}

int storage_sync(struct storage *storage)
{
    storage->unsynced = false;
    if (TEMP_FAILURE_RETRY(fsync(storage->descriptor)) && errno != EINVAL)
        return storage_fail("sync", storage->name);
    return MPI_SUCCESS;
}

int storage_move(struct storage *storage, bool writes, size_t offset, struct iovec *segments,
                 size_t count, size_t *moved)
{
    while (count) {
        ssize_t result = writes ? pwritev(storage->descriptor, segments, (int)count, (off_t)offset)
                                : preadv(storage->descriptor, segments, (int)count, (off_t)offset);
        if (result < 0 && errno == EINTR)
            continue;
        if (result == 0 && !writes)
            break;
        if (result <= 0) {
            int error = result ? class_of(errno) : class_of(errno = EIO);
            return error_fail(error, "cannot %s '%.300s' at byte %zu: %m",
                              writes ? "write" : "read", storage->name, offset);
        }
        if (writes)
            atomic_store_explicit(&storage->unsynced, true, memory_order_relaxed);
        size_t bytes = (size_t)result;
        offset += bytes;
        *moved += bytes;
        for (; count && bytes >= segments->iov_len; count--)
            bytes -= segments++->iov_len;
        if (count)
            *segments =
                (struct iovec){(char *)segments->iov_base + bytes, segments->iov_len - bytes};
    }
    return MPI_SUCCESS;
}

int storage_read_padded(struct storage *storage, struct span range, char *to)
{
    size_t bytes = span_bytes(range), found = 0;
    int error = storage_move(storage, false, range.begin, &(struct iovec){to, bytes}, 1, &found);
    memset(to + found, 0, bytes - found);
    return error;
}
