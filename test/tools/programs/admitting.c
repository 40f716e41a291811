/* Prints whom Tern lets trace this process, in order. It overrides prctl, as most kernels that run
 * tests lack Yama. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static char admitted[256];

static unsigned long parent_of(unsigned long process)
{
    char line[256];
    unsigned long parent = 0;
    snprintf(line, sizeof line, "/proc/%lu/status", process);
    FILE *status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "PPid:", 5) == 0)
            parent = strtoul(line + 5, NULL, 10);
    if (status)
        fclose(status);
    return parent;
}

static void note(unsigned long tracer)
{
    int generation = 1;
    unsigned long ancestor = (unsigned long)getppid();
    for (; ancestor && ancestor != tracer; generation++)
        ancestor = parent_of(ancestor);
    size_t used = strlen(admitted);
    if (ancestor)
        snprintf(admitted + used, sizeof admitted - used, ", ancestor %d", generation);
    else
        snprintf(admitted + used, sizeof admitted - used, tracer ? ", others" : ", nobody");
}

__attribute__((visibility("default"))) int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (int i = 0; i < 4; i++)
        words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (option == PR_SET_PTRACER)
        note(words[0]);
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    printf("admitted:%s\n", admitted + (*admitted == ','));
    return EXIT_SUCCESS;
}
