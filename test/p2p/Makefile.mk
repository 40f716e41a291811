mpi_test_support += test/p2p/message.c
mpi_tests += test/p2p/buffered test/p2p/cancel test/p2p/matching test/p2p/partitioned
mpi_tests += test/p2p/requests test/p2p/sendrecv test/p2p/threads test/p2p/traffic
mpi_tests += test/p2p/transfer
