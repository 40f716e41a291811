#include "ompi/diagnosis/container.h"

#include "ompi/diagnosis/query_socket.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct path {
    char text[64];
};

static struct path path_of(pid_t process, const char *directory, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s%s", process, directory, name);
    return path;
}

uint64_t container_namespace(pid_t process, const char *kind)
{
    struct stat file;
    return stat(path_of(process, "ns/", kind).text, &file) == 0 ? file.st_ino : 0;
}

/* NSpid lists the ids from the outermost namespace to the process's own. */
pid_t container_pid(pid_t process)
{
    FILE *file = fopen(path_of(process, "", "status").text, "re");
    char line[512];
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "NSpid:\t", strlen("NSpid:\t")) == 0)
            process = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
    if (file)
        fclose(file);
    return process;
}

struct visit {
    int network, user; /* namespaces */
    int socket;        /* to be replaced */
};

/* A user has the right to enter a rootless container's network only from its user namespace. */
static int replace_socket(void *argument)
{
    const struct visit *visit = argument;
    if (setns(visit->network, CLONE_NEWNET) != 0 &&
        (setns(visit->user, CLONE_NEWUSER) != 0 || setns(visit->network, CLONE_NEWNET) != 0))
        return EXIT_FAILURE;
    int inside = query_socket();
    if (inside >= 0) {
        dup3(inside, visit->socket, O_CLOEXEC);
        close(inside);
    }
    return EXIT_SUCCESS;
}

/* There is no way back from a user namespace, so a child that shares our descriptors goes in. It
 * sends no SIGCHLD, and mpirun's own waits do not see it. */
int container_query_socket(pid_t process)
{
    struct visit visit = {.socket = query_socket()};
    if (visit.socket < 0 ||
        container_namespace(process, "net") == container_namespace(getpid(), "net") ||
        (visit.network = open(path_of(process, "ns/", "net").text, O_RDONLY | O_CLOEXEC)) < 0)
        return visit.socket;
    visit.user = ioctl(visit.network, NS_GET_USERNS);
    _Alignas(64) char stack[64 << 10];
    pid_t child = clone(replace_socket, stack + sizeof stack, CLONE_FILES | CLONE_VFORK, &visit);
    if (child > 0)
        waitpid(child, NULL, __WCLONE);
    if (visit.user >= 0)
        close(visit.user);
    close(visit.network);
    return visit.socket;
}
