#include "opal/job/host_names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The directory, locked against the user's other processes. It exists only while it has files. */
struct registry {
    char path[48];
    int directory;
};

static enum tern_status refuse(const struct registry *registry)
{
    return status_fail(TERN_FAILED, "cannot keep published names in %s: %s", registry->path,
                       strerror(errno));
}

/* TERN_RETRY if another process has removed the directory meanwhile. */
static enum tern_status lock_registry(const struct registry *registry)
{
    struct stat file;
    if (fstat(registry->directory, &file) != 0)
        return refuse(registry);
    if (file.st_uid != geteuid() || file.st_mode & (S_IRWXG | S_IRWXO))
        return status_fail(TERN_FAILED,
                           "cannot keep published names in %s: other users have access",
                           registry->path);
    if (flock(registry->directory, LOCK_EX) != 0 || fstat(registry->directory, &file) != 0)
        return errno == EINTR ? TERN_RETRY : refuse(registry);
    return file.st_nlink ? TERN_OK : TERN_RETRY;
}

static enum tern_status open_registry(struct registry *registry, bool creates)
{
    /* Unlike TMPDIR, this is the same in all of a user's jobs, and is never shared by hosts. */
    snprintf(registry->path, sizeof registry->path, "/dev/shm/tern-names-%u", geteuid());
    for (;;) {
        if (creates && mkdir(registry->path, S_IRWXU) != 0 && errno != EEXIST)
            return refuse(registry);
        registry->directory = open(registry->path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (registry->directory < 0 && errno == ENOENT && creates)
            continue;
        if (registry->directory < 0)
            return errno == ENOENT ? TERN_NOT_FOUND : refuse(registry);
        enum tern_status status = lock_registry(registry);
        if (status != TERN_OK)
            close(registry->directory);
        if (status != TERN_RETRY)
            return status;
    }
}

static void close_registry(const struct registry *registry)
{
    rmdir(registry->path);
    flock(registry->directory, LOCK_UN); /* another thread may have forked */
    close(registry->directory);
}

enum tern_status host_names_add(const char *key, const char *port, int *file)
{
    struct registry registry;
    enum tern_status status = open_registry(&registry, true);
    if (status != TERN_OK)
        return status;
    *file = openat(registry.directory, key, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*file < 0) {
        status = refuse(&registry);
    } else if (fcntl(*file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) {
        status = errno == EAGAIN || errno == EACCES ? TERN_BAD_VALUE : refuse(&registry);
    } else if (ftruncate(*file, 0) != 0 || dprintf(*file, "%s", port) < 0) {
        status = refuse(&registry);
        unlinkat(registry.directory, key, 0);
    }
    if (status != TERN_OK && *file >= 0)
        close(*file);
    close_registry(&registry);
    return status;
}

/* Removes the file if its publisher has died. */
static enum tern_status read_port(const struct registry *registry, const char *key,
                                  char port[JOB_PORT_MAX])
{
    int file = openat(registry->directory, key, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? TERN_NOT_FOUND : refuse(registry);
    struct flock lock = {.l_type = F_WRLCK};
    ssize_t length = read(file, port, JOB_PORT_MAX - 1);
    enum tern_status status = TERN_OK;
    if (length < 0 || fcntl(file, F_GETLK, &lock) != 0) {
        status = refuse(registry);
    } else if (lock.l_type == F_UNLCK) {
        unlinkat(registry->directory, key, 0);
        status = TERN_NOT_FOUND;
    } else {
        port[length] = '\0';
    }
    close(file);
    return status;
}

enum tern_status host_names_find(const char *key, char port[JOB_PORT_MAX])
{
    struct registry registry;
    enum tern_status status = open_registry(&registry, false);
    if (status != TERN_OK)
        return status;
    status = read_port(&registry, key, port);
    close_registry(&registry);
    return status;
}

void host_names_sweep(void)
{
    struct registry registry;
    if (open_registry(&registry, false) != TERN_OK)
        return;
    DIR *list = opendir(registry.path);
    char port[JOB_PORT_MAX];
    for (const struct dirent *entry; list && (entry = readdir(list));)
        if (*entry->d_name != '.')
            read_port(&registry, entry->d_name, port);
    if (list)
        closedir(list);
    close_registry(&registry);
}

void host_names_remove(const char *key, int file)
{
    struct registry registry;
    if (open_registry(&registry, false) == TERN_OK) {
        unlinkat(registry.directory, key, 0);
        close_registry(&registry);
    }
    close(file);
}
