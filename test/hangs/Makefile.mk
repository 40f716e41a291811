mpi_helpers += test/hangs/stuck
