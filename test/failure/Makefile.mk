mpi_helpers += test/failure/deaths test/failure/memory
