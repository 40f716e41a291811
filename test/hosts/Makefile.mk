mpi_helpers += test/hosts/crowd test/hosts/spanning
EXTRA_DIST += test/hosts/slurm test/support/twohost
