# What needs running only once, rather than under each of test/p2p's configurations.
mpi_tests += test/limits/arguments test/limits/resources
