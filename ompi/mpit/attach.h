/* MPI_T, as MPI_Init and MPI_Finalize see it. */
#ifndef TERN_OMPI_MPIT_ATTACH_H
#define TERN_OMPI_MPIT_ATTACH_H

/* At the end of MPI_Init. */
int mpit_attach(void);

/* When a later session or MPI_Init lets threads call at once. */
void mpit_admit_threads(void);

/* In MPI_Finalize, while messages can still be sent. */
void mpit_begin_finalize(void);

/* Before the engine closes. */
void mpit_detach(void);

#endif
