#include "ompi/io/storage.h"

#include "ompi/core/error.h"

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
#include <sys/xattr.h>
#include <unistd.h>

enum { LUSTRE_MAGIC = 0x0bd00bd0, ZFS_MAGIC = 0x2fc12fc1 };

/* A file system without stripes gets whole blocks that add up to this. */
enum { LEAST_STRIPE = 1 << 20 };

/* How the attribute that holds a Lustre file's layout begins, unless that has several parts. */
static const char layout_attribute[] = "lustre.lov";
enum { LAYOUT_PLAIN = 0x0bd10bd0, LAYOUT_POOLED = 0x0bd30bd0, LAYOUT_STRIPED = 1 };
struct lustre_layout {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_size;
    uint16_t stripe_count, first_server;
};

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

/* Lustre gives a file its layout when it is first opened, so this makes one without opening it. */
static bool create_striped(const char *name, mode_t mode, const struct hints *hints)
{
    char folder[PATH_MAX];
    struct statfs system;
    (void)snprintf(folder, sizeof folder, "%s", name);
    if ((!hints->striping_unit && !hints->striping_factor) || statfs(dirname(folder), &system) ||
        kind_of(&system) != STORAGE_LUSTRE || mknod(name, S_IFREG | mode, 0))
        return false;
    struct lustre_layout layout = {
        LAYOUT_PLAIN, LAYOUT_STRIPED, .stripe_size = (uint32_t)hints->striping_unit,
        .stripe_count = (uint16_t)size_min((size_t)hints->striping_factor, UINT16_MAX),
        .first_server = UINT16_MAX};
    (void)setxattr(name, layout_attribute, &layout, sizeof layout, 0);
    return true;
}

static int open_patiently(const char *name, int flags, mode_t mode)
{
    return (int)TEMP_FAILURE_RETRY(open(name, flags | O_CLOEXEC | O_NOCTTY, mode));
}

static char *absolute_path(const char *name)
{
    char folder[PATH_MAX], *path;
    if (name[0] == '/' || !getcwd(folder, sizeof folder))
        return strdup(name);
    return asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path;
}

int storage_open(struct storage *storage, const char *name, int amode, bool first,
                 const struct hints *hints)
{
    name = without_driver(name);
    *storage = (struct storage){-1, .readable = true, .name = strdup(name),
                                .path = absolute_path(name), .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (!storage->name || !storage->path)
        return error_no_memory();
    mode_t mode = hints->permissions ? hints->permissions & ACCESSPERMS : DEFFILEMODE;
    int flags = 0;
    if (first && amode & MPI_MODE_CREATE && !create_striped(name, mode, hints))
        flags = O_CREAT | (amode & MPI_MODE_EXCL ? O_EXCL : 0);

    /* Writing around holes reads them, where that is permitted. */
    int descriptor =
        open_patiently(name, flags | (amode & MPI_MODE_RDONLY ? O_RDONLY : O_RDWR), mode);
    if (descriptor < 0 && errno == EACCES && amode & MPI_MODE_WRONLY) {
        storage->readable = false;
        descriptor = open_patiently(name, flags | O_WRONLY, mode);
    }
    storage->descriptor = descriptor;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return storage_fail("open", name);
    if (S_ISDIR(status.st_mode))
        return error_fail(MPI_ERR_BAD_FILE, "cannot open '%.300s': it is a directory", name);
    struct statfs system;
    storage->kind = fstatfs(descriptor, &system) ? STORAGE_REMOTE : kind_of(&system);
    storage->lockable = fcntl(descriptor, F_OFD_GETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
    return MPI_SUCCESS;
}

int storage_close(struct storage *storage)
{
    bool failed = storage->descriptor >= 0 && close(storage->descriptor) && errno != EINTR;
    storage->descriptor = -1;
    return failed ? storage_fail("close", storage->name) : MPI_SUCCESS;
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
    struct stat status;
    size_t block = fstat(storage->descriptor, &status) ? 1 : size_max((size_t)status.st_blksize, 1);
    size_t unit = size_round_up(LEAST_STRIPE, block), factor = 0;
    struct lustre_layout *layout = storage->kind == STORAGE_LUSTRE ? malloc(XATTR_SIZE_MAX) : NULL;
    if (layout &&
        fgetxattr(storage->descriptor, layout_attribute, layout, XATTR_SIZE_MAX) >=
            (ssize_t)sizeof *layout &&
        (layout->magic == LAYOUT_PLAIN || layout->magic == LAYOUT_POOLED) && layout->stripe_size) {
        unit = layout->stripe_size;
        factor = layout->stripe_count;
        hints->striping_unit = hints->striping_factor = 0; /* real stripes outrank wishes */
    }
    free(layout);
    if (!hints->striping_unit)
        hints->striping_unit = (int64_t)unit;
    if (!hints->striping_factor)
        hints->striping_factor = (int64_t)factor;
}

int storage_size(const struct storage *storage, size_t *size)
{
    struct stat status;
    if (fstat(storage->descriptor, &status))
        return storage_fail("get the size of", storage->name);
    *size = (size_t)status.st_size;
    return MPI_SUCCESS;
}

int storage_sync(struct storage *storage)
{
    if (TEMP_FAILURE_RETRY(fsync(storage->descriptor)) && errno != EINVAL)
        return storage_fail("sync", storage->name);
    /* NFS drops what it has cached of other hosts' bytes when a lock is taken. */
    if (storage->kind == STORAGE_REMOTE && storage->lockable &&
        !storage_lock(storage, (struct span){0, 1}, false))
        storage_unlock(storage);
    return MPI_SUCCESS;
}

int storage_move(const struct storage *storage, bool writes, size_t offset, struct iovec *segments,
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

int storage_read_padded(const struct storage *storage, struct span range, char *to)
{
    size_t bytes = span_bytes(range), found = 0;
    int error = storage_move(storage, false, range.begin, &(struct iovec){to, bytes}, 1, &found);
    memset(to + found, 0, bytes - found);
    return error;
}

int storage_lock(struct storage *storage, struct span range, bool exclusive)
{
    struct flock lock = {.l_type = exclusive || !storage->readable ? F_WRLCK : F_RDLCK,
                         .l_start = (off_t)range.begin,
                         .l_len = (off_t)span_bytes(range)};
    pthread_mutex_lock(&storage->mutex);
    if (TEMP_FAILURE_RETRY(fcntl(storage->descriptor, F_OFD_SETLKW, &lock)) == 0)
        return MPI_SUCCESS;
    int error = storage_fail("lock", storage->name);
    pthread_mutex_unlock(&storage->mutex);
    return error;
}

void storage_unlock(struct storage *storage)
{
    (void)TEMP_FAILURE_RETRY(
        fcntl(storage->descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}));
    pthread_mutex_unlock(&storage->mutex);
}
