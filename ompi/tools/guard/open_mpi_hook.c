/* A component of Open MPI's "hook" framework, which mpirun has each rank's Open MPI load, if it has
 * one. It ends the job when the rank would otherwise run as a job of its own.
 *
 * It must load into whichever Open MPI a user has, and be built where there is none. So it declares
 * the component's layout itself, which is the same in Open MPI 3 to 5. */

#include "opal/job/wire.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct version {
    int major, minor, release;
};

struct hook_component {
    struct version interface_version;
    char project[16];
    struct version project_version;
    char framework[32];
    struct version framework_version;
    char name[64];
    struct version version;
    int (*open)(void);
    void *other_functions[3];
    char flags[32], data[36];
    void *earlier_hooks[8];
    void (*after_init)(int argc, char **argv, int requested, int *provided);
    void *later_hooks[3];
};

/* As they were before Open MPI changed the environment. A launcher of Open MPI's that a rank runs
 * sets them anew. */
static long rank, size;

static long number_in(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static _Noreturn void stop_job(void)
{
    /* So that one rank speaks: the job has ended before another's turn comes. */
    if (rank > 0)
        usleep(3000000 + (useconds_t)(rank % 100) * 50000);
    dprintf(STDERR_FILENO,
            "tern: '%s' uses Open MPI, which cannot join this job: each of the %ld ranks would run "
            "alone. Rebuild the program, or the module of it that calls MPI, with Tern's mpicc; or "
            "start it with Open MPI's own mpirun\n",
            program_invocation_short_name, size);
    /* A wrapper script might hide the exit status. The pause lets Hydra pass the message on. */
    static const char request[] = "cmd=abort exitcode=1\n";
    usleep(100000);
    if (send((int)number_in("PMI_FD", -1), request, sizeof request - 1, MSG_NOSIGNAL) > 0)
        usleep(100000);
    _exit(EXIT_FAILURE);
}

static int on_open(void)
{
    rank = number_in("OMPI_COMM_WORLD_RANK", 0);
    /* A program that a rank of Tern's starts is meant to be a job of its own. */
    size = getenv(WIRE_JOINED_VARIABLE) ? 1 : number_in("OMPI_COMM_WORLD_SIZE", 1);
    /* Open MPI does not speak PMI-1. Stopping now spares the user its own, misleading warnings. */
    if (size > 1 && getenv("PMI_FD") && !getenv("PMIX_NAMESPACE"))
        stop_job();
    return 0;
}

/* Whether Open MPI joins through PMIx depends on its version and the launcher's. */
// NOLINTNEXTLINE(readability-non-const-parameter): Open MPI fixes the signature
static void after_init(int argc, char **argv, int requested, int *provided)
{
    (void)argc, (void)argv, (void)requested, (void)provided;
    /* Python loads the library with its symbols hidden, so it is found by way of the caller. */
    Dl_info caller;
    void *library = size > 1 && dladdr(__builtin_return_address(0), &caller)
                        ? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (!library)
        return;
    /* The program may hold the only copy of the communicator that is in use. */
    void *world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    int (*size_of)(void *comm, int *size), joined = 0;
    *(void **)&size_of = dlsym(library, "PMPI_Comm_size");
    if (!world)
        world = dlsym(library, "ompi_mpi_comm_world");
    if (world && size_of && size_of(world, &joined) == 0 && joined == 1)
        stop_job();
    dlclose(library);
}

/* Open MPI looks for this symbol. */
__attribute__((visibility("default"))) struct hook_component
    component __asm__("mca_hook_tern_component") = {
        .interface_version = {2, 1, 0},
        .project = "ompi",
        .framework = "hook",
        .framework_version = {1, 0, 0},
        .name = "tern",
        .open = on_open,
        .after_init = after_init,
};
