/* What MPI_INFO_ENV and MPI_Info_create_env say of this process. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "opal/accelerator/accelerator.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Joins the arguments after the command with spaces, as far as they fit. */
static void join_arguments(int argc, char *argv[], char joined[static MPI_MAX_INFO_VAL])
{
    size_t used = 0;
    for (int i = 1; i < argc && argv[i] && used < MPI_MAX_INFO_VAL; i++)
        used +=
            (size_t)snprintf(joined + used, MPI_MAX_INFO_VAL - used, i > 1 ? " %s" : "%s", argv[i]);
}

/* The same from the kernel's record, for a caller that has no argv. */
static void read_own_arguments(char joined[static MPI_MAX_INFO_VAL])
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return;
    int character;
    do
        character = fgetc(file);
    while (character > 0);
    size_t length = character == EOF ? 0 : fread(joined, 1, MPI_MAX_INFO_VAL - 1, file);
    fclose(file);
    for (size_t i = 0; i + 1 < length; i++) {
        if (!joined[i])
            joined[i] = ' ';
    }
}

int info_describe_process(int argc, char *argv[], MPI_Info *info)
{
    char command[MPI_MAX_INFO_VAL], arguments[MPI_MAX_INFO_VAL] = "", directory[MPI_MAX_INFO_VAL];
    bool given = argc > 0 && argv && argv[0];
    argument_copy_text(command, sizeof command, given ? argv[0] : program_invocation_name);
    if (given)
        join_arguments(argc, argv, arguments);
    else
        read_own_arguments(arguments);
    struct utsname system = {0};
    uname(&system);
    const struct info_pair pairs[] = {
        {"command", command},
        {"argv", *arguments ? arguments : NULL},
        {"host", system.nodename},
        {"arch", system.machine},
        {"wdir", getcwd(directory, sizeof directory)},
    };
    return info_from_pairs(pairs, LENGTH_OF(pairs), info);
}

const char *info_memory_kinds(void)
{
    return accelerator_is_present() ? "mpi,system,cuda" : "mpi,system";
}

static bool list_has(const char *list, const char *item, size_t length)
{
    for (size_t next; *list; list += next + (list[next] == ',')) {
        next = strcspn(list, ",");
        if (next == length && memcmp(list, item, length) == 0)
            return true;
    }
    return false;
}

static void grant_from(const char *list, char granted[static MPI_MAX_INFO_VAL])
{
    static const char narrower[] = "mpi:alloc_mem,mpi:win_allocate,mpi:win_allocate_shared,"
                                   "cuda:host,cuda:device,cuda:managed";
    const char *kinds = info_memory_kinds();
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        size_t kind = strcspn(list, ":, "), used = strlen(granted);
        if (list_has(kinds, list, kind) && (kind == length || list_has(narrower, list, length)) &&
            !list_has(granted, list, length))
            snprintf(granted + used, MPI_MAX_INFO_VAL - used, "%s%.*s", used ? "," : "",
                     (int)length, list);
    }
}

void info_grant_memory_kinds(const char *wanted, char granted[static MPI_MAX_INFO_VAL])
{
    *granted = '\0';
    grant_from(wanted, granted);
    grant_from(info_memory_kinds(), granted);
}

int api_info_create_env(int argc, char *argv[], MPI_Info *info)
{
    int error = info_describe_process(argc, argv, info);
    if (!error && (error = api_info_set(*info, "mpi_memory_alloc_kinds", info_memory_kinds())))
        api_info_free(info);
    return error;
}
