mpi_tests += test/io/calls test/io/faults test/io/memory test/io/model test/io/representations
mpi_helpers += test/io/endings
