mpi_helpers += test/hangs/stuck test/hangs/slow test/hangs/hurried
