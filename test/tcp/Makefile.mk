mpi_helpers += test/tcp/bulk test/tcp/faults test/tcp/liveness test/tcp/manners
unit_tests += test/tcp/unit_pipe test/tcp/unit_transport
