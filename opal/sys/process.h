/* Whether another process of this host still runs. */
#ifndef TERN_OPAL_SYS_PROCESS_H
#define TERN_OPAL_SYS_PROCESS_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Names this process's pid namespace; 0 if that cannot be told. */
static inline uint64_t process_namespace(void)
{
    struct stat file;
    return stat("/proc/self/ns/pid", &file) == 0 ? file.st_ino : 0;
}

/* For an id of this namespace. False if it cannot be told. Unlike kill, this sees through a zombie.
 */
static inline bool process_has_exited(pid_t process)
{
    int handle = (int)syscall(SYS_pidfd_open, process, 0);
    if (handle < 0)
        return errno == ESRCH;
    bool has_exited = poll(&(struct pollfd){handle, POLLIN, 0}, 1, 0) > 0;
    close(handle);
    return has_exited;
}

#endif
