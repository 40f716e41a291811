/* What a program can ask about the library and the machine, the time included. */
#include "config.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "opal/sys/clock.h"

#include <stdio.h>
#include <sys/utsname.h>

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

int api_get_processor_name(char *name, int *resultlen)
{
    struct utsname system = {0};
    uname(&system);
    *resultlen = argument_copy_text(name, MPI_MAX_PROCESSOR_NAME, system.nodename);
    return MPI_SUCCESS;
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
