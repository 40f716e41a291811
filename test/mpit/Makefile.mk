mpi_tests += test/mpit/variables test/mpit/events
mpi_helpers += test/mpit/scenes
