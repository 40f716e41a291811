/* Opening the engine and every other part of ompi/ in order, and closing them again. They may be
 * opened again after that. lifetime.h decides when. */
#ifndef TERN_OMPI_RUNTIME_PARTS_H
#define TERN_OMPI_RUNTIME_PARTS_H

#include <stdbool.h>

/* Joins the job, and is collective over it. After an error, nothing can be opened any more. */
int parts_open(bool threaded);

/* Makes the open parts safe for several threads at once. No other thread may be in an MPI call. */
void parts_admit_threads(void);

/* Ends what the program has left under way. The parts still work after it. */
void parts_begin_close(void);

/* Once no other process needs this one. It also leaves the job. */
void parts_close(void);

#endif
