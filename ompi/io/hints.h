/* A file's hints, under ROMIO's names. Once agreed, they are the same in every process. */
#ifndef TERN_OMPI_IO_HINTS_H
#define TERN_OMPI_IO_HINTS_H

#include <mpi.h>
#include <stdint.h>

enum hint_switch { HINT_AUTOMATIC, HINT_ENABLE, HINT_DISABLE };

/* Only integers of one type, so that a reduction can merge them. A size of 0 is not chosen yet. */
struct hints {
    int64_t striping_unit, striping_factor, cb_nodes, cb_buffer_size;
    int64_t sieve_bytes[2]; /* these are indexed by whether the access writes */
    int64_t exchange[2], sieve[2];
    int64_t sieve_in_exchange;
    int64_t permissions;
};

/* Changes the hints for which `info` has a valid value. */
int hints_read(struct hints *hints, MPI_Info info);

int hints_report(const struct hints *hints, const char *filename, const char *memory_kinds,
                 MPI_Info *info);

#endif
