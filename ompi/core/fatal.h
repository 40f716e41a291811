/* What the user sees of an error that no handler takes. */
#ifndef TERN_OMPI_CORE_FATAL_H
#define TERN_OMPI_CORE_FATAL_H

/* Prints who failed in which call, this thread's error message and a remedy, and aborts. */
_Noreturn void fatal_end_job(const char *call, int code);

#endif
