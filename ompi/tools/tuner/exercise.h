/* The benchmarks that tern_tune runs, as `tern_tune --exercise NAME` in a job of two ranks. Each
 * prints one time, in microseconds. */
#ifndef TERN_OMPI_TOOLS_TUNER_EXERCISE_H
#define TERN_OMPI_TOOLS_TUNER_EXERCISE_H

/* Returns the exit status. The names:
 *   sizes    messages of 2 to 256 KiB, whose receives are posted before them and after them
 *   bulk     long contiguous messages
 *   blocks   long messages in strided blocks of 2 to 256 KiB */
int exercise_run(const char *name);

#endif
