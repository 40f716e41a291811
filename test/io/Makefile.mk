mpi_tests += test/io/calls test/io/faults test/io/holes test/io/memory test/io/model \
	test/io/representations test/io/threads
mpi_helpers += test/io/deaths test/io/endings test/io/hosts
