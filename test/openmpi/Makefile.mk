# check-component builds these with Open MPI's mpicc.
EXTRA_DIST += test/openmpi/build-5.0 test/openmpi/conduct.c test/openmpi/f08.f90
