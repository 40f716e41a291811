unit_tests += test/tools/unit_wire
mpi_helpers += test/tools/rank
check_PROGRAMS += test/tools/exchange
test_tools_exchange_LDADD = libengine.la
