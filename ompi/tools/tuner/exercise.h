/* What tern_tune does as a rank of the two-rank jobs that it starts. */
#ifndef TERN_OMPI_TOOLS_TUNER_EXERCISE_H
#define TERN_OMPI_TOOLS_TUNER_EXERCISE_H

/* The jobs run `tern_tune EXERCISE_OPTION NAME`, and print one time, in microseconds. */
#define EXERCISE_OPTION "--exercise"

/* Returns the exit status. The names:
 *   sizes    messages of 2 to 256 KiB, whose receives are posted before them and after them
 *   bulk     long contiguous messages
 *   blocks   long messages in strided blocks of 2 to 256 KiB */
int exercise_run(const char *name);

#endif
