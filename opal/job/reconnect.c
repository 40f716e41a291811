#include "opal/job/reconnect.h"

#include "opal/job/client.h"
#include "opal/job/lineage.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* ---- Tern's mpirun: see WIRE_CALL_SIGNAL ---- */

enum { CALL_AGAIN_MILLISECONDS = 5, PATIENCE_SECONDS = 30 };

/* Binds the socket to a file that is removed at once. Returns an O_PATH descriptor of that file,
 * which is then the only way to the socket; or -1. */
static int bind_to_removed_file(int listener)
{
    static const char *const directories[] = {"/dev/shm", "/tmp"};
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return -1;
    for (size_t i = 0; i < LENGTH_OF(directories); i++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path, sizeof address.sun_path, "%s/tern-%" PRIx64, directories[i],
                 unique);
        if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0)
            continue;
        int file = open(address.sun_path, O_PATH | O_CLOEXEC);
        unlink(address.sun_path);
        return file;
    }
    return -1;
}

/* The signal is sent again and again, because those of several ranks merge into one. */
static int await_call(pid_t mpirun, int listener, int file)
{
    uintptr_t value = (uintptr_t)job_variable("PMI_RANK") << 32 | (uint32_t)file;
    uint64_t give_up_at = clock_nanoseconds() + PATIENCE_SECONDS * (uint64_t)SECOND;
    while (clock_nanoseconds() < give_up_at) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the only member of 64 bits
        if (sigqueue(mpirun, WIRE_CALL_SIGNAL, (union sigval){.sival_ptr = (void *)value}) != 0)
            return -1;
        if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, CALL_AGAIN_MILLISECONDS) > 0)
            return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    }
    errno = ETIMEDOUT;
    return -1;
}

static enum tern_status get_called(pid_t mpirun, int *connection)
{
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int file = listener < 0 ? -1 : bind_to_removed_file(listener);
    enum tern_status status = TERN_OK;
    if (file < 0 || listen(listener, 1) != 0)
        status = status_fail(TERN_FAILED, "cannot make a socket in /dev/shm or /tmp: %s",
                             strerror(errno));
    else if ((*connection = await_call(mpirun, listener, file)) < 0)
        status = status_fail(TERN_UNREACHABLE,
                             "mpirun (pid %d) cannot be reached: %s. The rank must keep mpirun's "
                             "user and PID namespace, or else that descriptor",
                             mpirun, strerror(errno));
    if (file >= 0)
        close(file);
    if (listener >= 0)
        close(listener);
    return status;
}

static enum tern_status ask_mpirun(pid_t mpirun, struct reconnection *found)
{
    int connection = -1, lifeline = -1;
    enum tern_status status = get_called(mpirun, &connection);
    if (status != TERN_OK)
        return status;
    char line[WIRE_KEY_MAX] = "";
    while (wire_receive(connection, line, sizeof line - 1, 0, &lifeline) < 0 && errno == EINTR)
        continue;
    /* The lifeline shows that this is the same mpirun, and no later one with its pid. */
    bool is_ours = job_is_lifeline(lifeline);
    if (is_ours && wire_field_is(line, "cmd", WIRE_CALL_WELCOME)) {
        *found = (struct reconnection){connection, lifeline};
        return TERN_OK;
    }
    close(connection);
    if (lifeline >= 0)
        close(lifeline);
    if (!is_ours)
        return status_fail(TERN_UNREACHABLE, "its mpirun has ended");
    return wire_field_is(line, "cmd", WIRE_CALL_ALONE)
               ? TERN_OK
               : status_fail(TERN_UNREACHABLE, "another process has joined as this rank");
}

/* ---- Other launchers: the wrapper still has the socket ---- */

/* Returns -1, with errno set, if the kernel does not allow it. */
static int copy_descriptor(pid_t process, int descriptor)
{
    int handle = (int)syscall(SYS_pidfd_open, process, 0);
    int copy = handle < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, handle, descriptor, 0);
    int error = errno;
    if (handle >= 0)
        close(handle);
    errno = error;
    return copy;
}

static enum tern_status take_from_wrapper(struct reconnection *found)
{
    int32_t descriptor = job_variable("PMI_FD");
    for (pid_t wrapper = getppid();
         lineage_shares_variable(wrapper, "PMI_FD") && lineage_shares_variable(wrapper, "PMI_RANK");
         wrapper = lineage_parent(wrapper)) {
        int copy = copy_descriptor(wrapper, descriptor);
        if (copy < 0 && errno == EBADF)
            continue;
        if (copy < 0)
            return status_fail(TERN_UNREACHABLE, "it cannot be taken from process %d: %s", wrapper,
                               strerror(errno));
        struct stat file;
        bool is_socket = fstat(copy, &file) == 0 && S_ISSOCK(file.st_mode);
        /* A process that joins marks the socket so. */
        if (is_socket && !lineage_closes_on_exec(wrapper, descriptor)) {
            found->socket = copy;
            return TERN_OK;
        }
        close(copy);
        if (is_socket)
            return status_fail(TERN_UNREACHABLE, "process %d keeps it for itself", wrapper);
    }
    return status_fail(TERN_UNREACHABLE, "no such program still has it");
}

enum tern_status reconnect(struct reconnection *found)
{
    *found = (struct reconnection){-1, -1};
    pid_t mpirun = job_variable(WIRE_MPIRUN_VARIABLE);
    return mpirun > 0 && getenv(WIRE_LIFELINE_VARIABLE) && job_variable("PMI_RANK") >= 0
               ? ask_mpirun(mpirun, found)
               : take_from_wrapper(found);
}
