/* What mpirun does with gdb: it runs one rank under it, and prints the ranks' stacks. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_DEBUGGER_H
#define TERN_OMPI_TOOLS_LAUNCHER_DEBUGGER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

bool debugger_is_installed(void);

/* The command that runs `arguments` under gdb. It is never freed. */
char **debugger_command(char **arguments);

/* Prints the stack of each thread of these ranks, which are numbered from `first`. For a wrapper it
 * prints those of the programs below it. An entry of 0 is passed over. */
void debugger_print_stacks(const pid_t *ranks, uint32_t count, uint32_t first, FILE *to);

#endif
