/* mpirun's command line. Options that set variables act on mpirun's own environment, which the
 * ranks inherit. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H

#include <stdint.h>

struct program {
    uint32_t ranks;
    char **arguments; /* ends with a null */
};

struct options {
    struct program *programs;
    uint32_t program_count;
    uint32_t ranks;      /* of all programs */
    uint32_t processors; /* that mpirun may run on */
    const char *bind_to; /* null for no binding */
    uint32_t timeout;    /* in seconds; 0 for none */
};

/* Cuts `argv` up in place. The caller frees `programs`. */
struct options options_parse(int argc, char **argv);

#endif
