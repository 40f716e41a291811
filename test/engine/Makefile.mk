unit_tests += test/engine/unit_match test/engine/unit_parts test/engine/unit_ring \
	test/engine/unit_doorbell test/engine/unit_rails test/engine/unit_wire_checks \
	test/engine/unit_backoff test/engine/unit_filling
mpi_tests += test/engine/absence
mpi_helpers += test/engine/one_message

# -rpath makes libtool build a shared object, although it is never installed.
check_LTLIBRARIES = test/engine/tern_btl_chaos.la
test_engine_tern_btl_chaos_la_SOURCES = test/engine/chaos.c
test_engine_tern_btl_chaos_la_LIBADD = libengine.la
test_engine_tern_btl_chaos_la_LDFLAGS = -module -avoid-version -rpath /nowhere
