/* Error classes and codes, predefined and added by the user, and their strings.
 *
 * The library's own codes are the classes themselves. What a richer code would carry is kept per
 * thread instead: the string of the class last raised ends with the call's name and the error's
 * message. */
#ifndef TERN_OMPI_CORE_ERROR_CODE_H
#define TERN_OMPI_CORE_ERROR_CODE_H

#include <mpi.h>
#include <stdbool.h>

/* The value of the attribute MPI_LASTUSEDCODE: the largest class. */
extern int error_last_used_class;

/* The code's string without any call's message. False, with an empty string, for an unknown code.
 */
bool error_code_string(int code, char string[static MPI_MAX_ERROR_STRING]);

/* Records this thread's last error, with status_text() as its message. */
void error_code_remember(int code, const char *call);

#endif
