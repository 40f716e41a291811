#include "btl/sm/sm.h"
#include "opal/sys/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define RENDEZVOUS_PREFIX "tern-rendezvous-"

enum { STALE_SECONDS = 600 };

/* The sockets that a rank is given, in order. */
enum { WAKE_UPS, SUMMONSES, HEAPS, PROBE, SHARED, SOCKETS };

/* What travels with each. */
struct parcel {
    uint64_t secret; /* the recipient's */
    struct local_socket_name name;
};

/* ---- Where two ranks can meet ---- */

static const char *directory_at(size_t index)
{
    const char *temporary = getenv("TMPDIR");
    return index == 0 ? "/dev/shm" : temporary && *temporary ? temporary : "/tmp";
}

static uint64_t identity_of(const struct stat *file)
{
    return (uint64_t)file->st_dev * 0x9e3779b97f4a7c15 + file->st_ino;
}

void sm_netns_describe(struct sm_netns *netns)
{
    struct stat file;
    netns->id = stat("/proc/self/ns/net", &file) == 0 ? file.st_ino : 0;
    for (size_t i = 0; i < SM_DIRECTORIES; i++)
        netns->directories[i] = stat(directory_at(i), &file) == 0 ? identity_of(&file) : 0;
}

static bool differ(const struct sm_netns *one, const struct sm_netns *other)
{
    return one->id && other->id && one->id != other->id;
}

/* By way of the directory's descriptor, as its own path may be too long for a socket. */
static struct sockaddr_un rendezvous_in(int directory, const struct sm_netns *netns)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path,
             "/proc/self/fd/%d/" RENDEZVOUS_PREFIX "%016" PRIx64, directory, netns->rendezvous);
    return address;
}

/* -1 unless the path leads to one of that rank's directories. */
static int open_directory_of(const struct sm_netns *netns, const char *path)
{
    struct stat file;
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    if (fstat(directory, &file) == 0)
        for (size_t i = 0; i < SM_DIRECTORIES; i++)
            if (identity_of(&file) == netns->directories[i])
                return directory;
    close(directory);
    return -1;
}

static int new_connection(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Returns poll's events, or 0 at the deadline. */
static int wait_for(int socket, uint64_t deadline)
{
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    while (poll(&watched, 1, 100) <= 0 && clock_nanoseconds() < deadline)
        continue;
    return watched.revents;
}

/* ---- The first rank ---- */

/* Those of a first rank that was killed while it had one. */
static void remove_stale_rendezvous(const char *path)
{
    DIR *directory = opendir(path);
    struct stat file;
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (strncmp(entry->d_name, RENDEZVOUS_PREFIX, strlen(RENDEZVOUS_PREFIX)) == 0 &&
            fstatat(dirfd(directory), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISSOCK(file.st_mode) && file.st_uid == geteuid() &&
            time(NULL) - file.st_mtime > STALE_SECONDS)
            unlinkat(dirfd(directory), entry->d_name, 0);
    if (directory)
        closedir(directory);
}

/* Binds in a directory that both have, or else in the other's own, if /proc gives a way in. Returns
 * that directory, or -1. */
static int bind_rendezvous(int listener, const struct sm_address *to)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root/", to->pid);
    for (size_t i = 0; i < 2 * (size_t)SM_DIRECTORIES; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s", i < SM_DIRECTORIES ? "" : root,
                 directory_at(i % SM_DIRECTORIES));
        int directory = open_directory_of(&to->netns, path);
        if (directory < 0)
            continue;
        struct sockaddr_un address = rendezvous_in(directory, &to->netns);
        if (bind(listener, (struct sockaddr *)&address, sizeof address) == 0)
            return directory;
        close(directory);
    }
    return -1;
}

static enum tern_status meet(const struct sm_address *to, uint64_t deadline, int *connection)
{
    int listener = new_connection();
    if (listener < 0)
        return status_fail(TERN_FAILED, "no socket can be opened: %s", strerror(errno));
    /* The file gets the mode that the socket has when it is bound. */
    int directory = fchmod(listener, S_IRUSR | S_IWUSR) == 0 ? bind_rendezvous(listener, to) : -1;
    if (directory >= 0) {
        if (listen(listener, 1) == 0 && wait_for(listener, deadline))
            *connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        unlink(rendezvous_in(directory, &to->netns).sun_path);
        close(directory);
    }
    close(listener);
    if (directory < 0)
        return status_fail(TERN_FAILED,
                           "the two have no writable directory in common; give the containers the "
                           "same /dev/shm, or set TMPDIR to a directory that they share");
    if (*connection < 0)
        return status_fail(TERN_FAILED, "it did not connect within btl_base_timeout: it has ended, "
                                        "is stopped, or runs as another user");
    return TERN_OK;
}

static enum tern_status send_socket(int connection, uint64_t secret, struct local_socket_name name)
{
    int made = -1;
    enum tern_status status =
        name.length ? local_socket_bind(&made, name) : local_socket_autobind(&made, &name);
    struct parcel parcel = {secret, name};
    if (status == TERN_OK && !local_socket_send(connection, (struct local_socket_name){0},
                                                (struct iovec){&parcel, sizeof parcel}, made, true))
        status = status_fail(TERN_FAILED, "a socket cannot be sent: %s", strerror(errno));
    if (made >= 0)
        close(made);
    return status;
}

static enum tern_status admit(const struct sm_address *to, uint64_t timeout)
{
    const struct local_socket_name names[SOCKETS] = {
        [WAKE_UPS] = to->socket, [SUMMONSES] = to->summons_socket, [HEAPS] = to->heap_socket};
    uint64_t deadline = clock_nanoseconds() + timeout;
    int connection = -1;
    enum tern_status status = meet(to, deadline, &connection);
    for (size_t i = 0; status == TERN_OK && i < SOCKETS; i++)
        status = send_socket(connection, to->secret, names[i]);
    /* Until it has taken them and closes, the sockets count against this user's `ulimit -n`. */
    if (status == TERN_OK)
        wait_for(connection, deadline);
    if (connection >= 0)
        close(connection);
    return status;
}

enum tern_status sm_netns_admit_all(const struct sm *sm)
{
    const struct sm_netns *own = &sm_mailbox_of(&sm->segment, sm->local_rank)->address.netns;
    const struct exchange *exchange = sm->btl.host->exchange;
    size_t swept = 0;
    local_socket_share(sm, -1, (struct local_socket_name){0});
    for (uint32_t i = sm->local_rank + 1; i < sm->segment.geometry.processes; i++) {
        const struct sm_address *to = &sm_mailbox_of(&sm->segment, i)->address;
        if (!differ(own, &to->netns))
            continue;
        while (swept < SM_DIRECTORIES)
            remove_stale_rendezvous(directory_at(swept++));
        enum tern_status status = admit(to, sm->btl.host->timeout);
        if (status != TERN_OK)
            return status_fail(status,
                               "cannot share memory with rank %" PRIu32
                               ", which is in another network namespace: %s",
                               exchange->local_ranks[i], status_text());
    }
    return TERN_OK;
}

/* ---- The others ---- */

/* No error ends this early. The first rank knows better what is wrong, and would leave its
 * rendezvous behind if this rank's failure had it killed. */
static bool find_rendezvous(int connection, const struct sm_netns *own, uint64_t deadline)
{
    int directories[SM_DIRECTORIES];
    bool is_connected = false;
    for (size_t i = 0; i < SM_DIRECTORIES; i++)
        directories[i] = open_directory_of(own, directory_at(i));
    for (size_t tries = 0; !is_connected && clock_nanoseconds() < deadline; tries++) {
        struct sockaddr_un address = rendezvous_in(directories[tries % SM_DIRECTORIES], own);
        is_connected = connect(connection, (struct sockaddr *)&address, sizeof address) == 0;
        if (!is_connected && tries % SM_DIRECTORIES == SM_DIRECTORIES - 1)
            usleep(1000);
    }
    for (size_t i = 0; i < SM_DIRECTORIES; i++)
        if (directories[i] >= 0)
            close(directories[i]);
    return is_connected;
}

static enum tern_status take_sockets(struct sm *sm, int connection, uint64_t secret,
                                     uint64_t deadline)
{
    int *const places[SHARED] = {[WAKE_UPS] = &sm->socket,
                                 [SUMMONSES] = &sm->btl.summons_socket,
                                 [HEAPS] = &sm->heaps.socket,
                                 [PROBE] = &sm->probe};
    for (size_t i = 0; i < SOCKETS; i++) {
        struct parcel parcel;
        int given = -1;
        if (!wait_for(connection, deadline) ||
            !local_socket_receive(connection, secret, (struct iovec){&parcel, sizeof parcel},
                                  &given))
            return status_fail(TERN_FAILED, "it has ended or failed");
        if (given < 0)
            return status_fail(TERN_FAILED, "no file descriptor is left; raise `ulimit -n`");
        if (i == SHARED) {
            local_socket_share(sm, given, parcel.name);
        } else if (i == HEAPS && sm->heaps.socket < 0) {
            close(given);
        } else {
            if (*places[i] >= 0)
                close(*places[i]);
            *places[i] = given;
        }
    }
    return TERN_OK;
}

enum tern_status sm_netns_join(struct sm *sm, const struct sm_netns *own,
                               const struct sm_netns *first, uint64_t secret)
{
    if (!differ(own, first)) {
        local_socket_share(sm, -1, (struct local_socket_name){0});
        return TERN_OK;
    }
    uint64_t deadline = clock_nanoseconds() + 2 * sm->btl.host->timeout;
    int connection = new_connection();
    if (connection < 0)
        return status_fail(TERN_FAILED, "shared memory needs a local socket: %s", strerror(errno));
    enum tern_status status =
        find_rendezvous(connection, own, deadline)
            ? take_sockets(sm, connection, secret, deadline)
            : status_fail(TERN_FAILED, "it has ended or is stopped, or the two share neither "
                                       "/dev/shm nor TMPDIR");
    close(connection);
    return status == TERN_OK ? TERN_OK
                             : status_fail(status,
                                           "cannot share memory with this host's first rank, which "
                                           "is in another network namespace: %s",
                                           status_text());
}
