/* How long the engine lives. Its *users* are the world model and each session.
 *
 * The first user opens it. A rank cannot know whether another will open one more session, so once
 * any rank has had one, the engine stays open until all of them exit. Otherwise MPI_Finalize closes
 * it, and a later session opens it again. Any thread may call these. */
#ifndef TERN_OMPI_RUNTIME_LIFETIME_H
#define TERN_OMPI_RUNTIME_LIFETIME_H

#include <stdbool.h>

/* With `threaded`, any threads may make calls at once from now on. */
int lifetime_begin_session(bool threaded);
int lifetime_begin_world(bool threaded);

void lifetime_end_session(void);

/* Collective over the job. An error has been raised already: see error_raise_early. */
int lifetime_end_world(void);

#endif
