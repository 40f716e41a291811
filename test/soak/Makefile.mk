mpi_helpers += test/soak/soak
EXTRA_DIST += $(wildcard $(srcdir)/test/models/*.pml)
