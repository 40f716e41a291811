/* MPI-IO, as MPI_Finalize sees it. */
#ifndef TERN_OMPI_IO_IO_H
#define TERN_OMPI_IO_IO_H

/* Closes the files that the program left open. For MPI_Finalize, while messages can still be sent.
 */
void io_begin_close(void);

/* The same for those whose shared pointer this process serves, once nobody can ask any more. */
void io_close(void);

#endif
