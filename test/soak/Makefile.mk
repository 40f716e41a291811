mpi_helpers += test/soak/soak test/soak/wraps
mpi_test_support += test/soak/counters.c
EXTRA_DIST += $(wildcard $(srcdir)/test/models/*.pml)
