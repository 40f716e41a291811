/* What a program can ask about the library and the machine; the clock; memory. */
#include "config.h"
#include "ompi/api/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "opal/accelerator/accelerator.h"
#include "opal/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

int api_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int api_abi_get_version(int *abi_major, int *abi_minor)
{
    *abi_major = MPI_ABI_VERSION;
    *abi_minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}

int api_get_library_version(char *version, int *resultlen)
{
    *resultlen =
        snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "%s (MPI %d.%d, ABI %d.%d)",
                 PACKAGE_STRING, MPI_VERSION, MPI_SUBVERSION, MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    return MPI_SUCCESS;
}

int api_abi_get_info(MPI_Info *info)
{
    _Static_assert(sizeof(MPI_Aint) == 8, "the sizes below are those of a 64-bit machine");
    static const struct info_pair sizes[] = {
        {"mpi_aint_size", "8"}, {"mpi_count_size", "8"}, {"mpi_offset_size", "8"}};
    return info_from_pairs(sizes, LENGTH_OF(sizes), info);
}

/* The standard's answer when no Fortran compiler's properties have been set. */
int api_abi_get_fortran_info(MPI_Info *info)
{
    *info = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

/* Keys would name the parts of a host that MPI_Comm_split_type knows, and it knows none. */
int api_get_hw_resource_info(MPI_Info *hw_info)
{
    return api_info_create(hw_info);
}

int api_get_processor_name(char *name, int *resultlen)
{
    struct utsname system = {0};
    uname(&system);
    *resultlen = argument_copy_text(name, MPI_MAX_PROCESSOR_NAME, system.nodename);
    return MPI_SUCCESS;
}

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

int api_info_create_env(int argc, char *argv[], MPI_Info *info)
{
    int error = info_describe_process(argc, argv, info);
    if (!error && (error = api_info_set(*info, "mpi_memory_alloc_kinds", info_memory_kinds())))
        api_info_free(info);
    return error;
}

double api_wtime(void)
{
    return (double)clock_nanoseconds() / SECOND;
}

double api_wtick(void)
{
    struct timespec tick = {.tv_nsec = 1};
    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec / SECOND;
}

/* The call exists for profiling tools to intercept. */
int api_pcontrol(const int level)
{
    (void)level;
    return MPI_SUCCESS;
}

static int read_alignment(MPI_Info info, size_t *alignment)
{
    static const char key[] = "mpi_minimum_memory_alignment";
    char value[MPI_MAX_INFO_VAL], *end;
    *alignment = CACHE_LINE;
    if (!info_find(info, key, value))
        return MPI_SUCCESS;
    long long wanted = strtoll(value, &end, 10);
    if (end[strspn(end, " ")] || wanted <= 0 || (wanted & (wanted - 1)))
        return error_fail(MPI_ERR_INFO_VALUE, "%s is '%s', not a power of two", key, value);
    *alignment = size_max(*alignment, (size_t)wanted);
    return MPI_SUCCESS;
}

int api_alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
    if (size < 0)
        return error_fail(MPI_ERR_SIZE, "the size is negative: %lld", (long long)size);
    size_t alignment;
    int error = argument_check_pointer("baseptr", baseptr);
    if (error || (error = info_check(info)) || (error = read_alignment(info, &alignment)))
        return error;
    if (posix_memalign((void **)baseptr, alignment, size_max((size_t)size, 1)))
        return error_fail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes", (long long)size);
    return MPI_SUCCESS;
}

int api_free_mem(void *base)
{
    free(base);
    return MPI_SUCCESS;
}
