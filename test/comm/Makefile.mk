mpi_tests += \
	test/comm/attributes \
	test/comm/creation \
	test/comm/environment \
	test/comm/errors \
	test/comm/groups \
	test/comm/lifetime \
	test/comm/topologies
