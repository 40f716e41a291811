mpi_tests += \
	test/coll/errors \
	test/coll/memory \
	test/coll/moving \
	test/coll/neighbours \
	test/coll/operations \
	test/coll/overlap \
	test/coll/reducing
mpi_test_support += test/coll/trial.c
EXTRA_DIST += test/coll/trial.h
mpi_helpers += test/coll/deaths
