mpi_tests += test/flow/budget test/flow/ready
