/* Reports of deadlocks, stalls and leaks: what MPI_Init and MPI_Finalize call to run them. */
#ifndef TERN_OMPI_DIAGNOSIS_DIAGNOSIS_H
#define TERN_OMPI_DIAGNOSIS_DIAGNOSIS_H

/* In MPI_Init, before anything can start a thread. */
void diagnosis_begin_init(void);

/* At the end of MPI_Init. */
int diagnosis_open(void);

/* In MPI_Finalize, once no code of the program's will run. */
void diagnosis_begin_finalize(void);

/* Undoes that, if the engine stays open for sessions. */
void diagnosis_resume(void);

/* Once every message has come, and before the engine closes. */
void diagnosis_close(void);

#endif
