unit_tests += test/datatype/unit_convertor test/datatype/unit_external test/datatype/unit_kernels \
	test/datatype/unit_layout
mpi_tests += test/datatype/external32 test/datatype/limits test/datatype/objects \
	test/datatype/typemap
EXTRA_DIST += test/datatype/unit.h test/datatype/cross/cmocka.h contrib/bench/pack.c
