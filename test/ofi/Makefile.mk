mpi_helpers += test/ofi/conduct
