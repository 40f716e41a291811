#ifndef TERN_OMPI_IO_IO_H
#define TERN_OMPI_IO_IO_H

/* In MPI_Finalize, while messages can still be sent. */
void io_close(void);

#endif
