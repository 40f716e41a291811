check_PROGRAMS += test/tools/exchange
test_tools_exchange_LDADD = libengine.la
check_PROGRAMS += test/tools/exchange_calls
test_tools_exchange_calls_LDADD = libengine.la
check_PROGRAMS += test/tools/mpirun_without_hwloc
test_tools_mpirun_without_hwloc_SOURCES = $(launcher_sources) ompi/tools/launcher/topology_mask.c
test_tools_mpirun_without_hwloc_LDADD = libengine.la
