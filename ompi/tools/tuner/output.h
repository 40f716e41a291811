/* The file that tern_tune writes. */
#ifndef TERN_OMPI_TOOLS_TUNER_OUTPUT_H
#define TERN_OMPI_TOOLS_TUNER_OUTPUT_H

/* Exits unless the file can be written. It leaves an existing one as it is, so that it survives a
 * run that fails. */
void output_check(const char *path);

/* Reports errno, and exits. */
_Noreturn void output_refuse(const char *path);

#endif
