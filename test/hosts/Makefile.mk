mpi_helpers += test/hosts/crowd test/hosts/insisting test/hosts/spanning
EXTRA_DIST += test/hosts/slurm test/support/twohost
