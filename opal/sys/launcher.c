#include "opal/sys/launcher.h"

#include "opal/util/compiler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static pid_t launcher;
static atomic_bool admitted;

static FILE *open_about(pid_t process, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return fopen(path, "re");
}

/* The rest of the first record of a file in /proc that begins with `start`, from malloc; or null.
 */
static char *find_record(pid_t process, const char *name, char separator, const char *start)
{
    FILE *file = open_about(process, name);
    char *record = NULL, *rest = NULL;
    size_t room = 0;
    while (file && !rest && getdelim(&record, &room, separator, file) > 0)
        if (strncmp(record, start, strlen(start)) == 0)
            rest = strdup(record + strlen(start));
    free(record);
    if (file)
        fclose(file);
    return rest;
}

static pid_t parent_of(pid_t process)
{
    char *text = find_record(process, "status", '\n', "PPid:");
    pid_t parent = text ? (pid_t)strtol(text, NULL, 10) : 0;
    free(text);
    return parent;
}

static bool is_in_job(pid_t process, const char *job)
{
    char *theirs = find_record(process, "environ", '\0', "PMIX_NAMESPACE=");
    bool same = theirs && strcmp(theirs, job) == 0;
    free(theirs);
    return same;
}

/* The launcher is the nearest ancestor without the job's PMIX_NAMESPACE in its environment; those
 * in between are wrapper scripts. The session is compared to rule out a process that has adopted an
 * orphaned rank, such as a user's systemd. */
static pid_t pmix_launcher(const char *job)
{
    pid_t process = getppid(), session = getsid(0);
    for (; process > 1 && is_in_job(process, job); process = parent_of(process))
        session = getsid(process);
    return process > 1 && getsid(process) == session ? process : 0;
}

/* SO_PEERCRED on a socket pair gives the process that created it. */
static pid_t pmi_launcher(const char *socket)
{
    struct ucred maker = {0};
    getsockopt((int)strtol(socket, NULL, 10), SOL_SOCKET, SO_PEERCRED, &maker,
               &(socklen_t){sizeof maker});
    return maker.pid;
}

static void identify(void)
{
    const char *socket = getenv("PMI_FD"), *job = getenv("PMIX_NAMESPACE");
    if (socket)
        launcher = pmi_launcher(socket);
    if (!launcher && job)
        launcher = pmix_launcher(job);
}

void launcher_identify(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify);
}

pid_t launcher_of_open_mpi(void)
{
    static const char *const names[] = {"mpirun\n",          "mpiexec\n", "mpirun.openmpi\n",
                                        "mpiexec.openmpi\n", "orterun\n", "orted\n",
                                        "prterun\n",         "prted\n"};
    char *name = find_record(launcher, "comm", '\n', "");
    bool is_known = false;
    for (size_t i = 0; name && i < LENGTH_OF(names); i++)
        is_known |= strcmp(name, names[i]) == 0;
    free(name);
    return is_known ? launcher : 0;
}

void launcher_admit(void)
{
    launcher_identify();
    prctl(PR_SET_PTRACER, (unsigned long)launcher, 0UL, 0UL, 0UL);
    atomic_store(&admitted, true);
}

void launcher_dismiss(void)
{
    if (atomic_exchange(&admitted, false))
        prctl(PR_SET_PTRACER, 0UL, 0UL, 0UL, 0UL);
}
