mpi_helpers += test/tcp/bulk test/tcp/faults test/tcp/manners
