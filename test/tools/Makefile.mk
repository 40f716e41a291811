unit_tests += test/tools/unit_wire
unit_tests += test/tools/unit_binding
test_tools_unit_binding_SOURCES = test/tools/unit_binding.c ompi/tools/launcher/binding.c \
	ompi/tools/launcher/hosts.c ompi/tools/launcher/placement.c ompi/tools/launcher/report.c \
	ompi/tools/launcher/topology.c
mpi_helpers += test/tools/admitting test/tools/rank
check_PROGRAMS += test/tools/exchange
test_tools_exchange_LDADD = libengine.la
check_PROGRAMS += test/tools/mpirun_without_hwloc
test_tools_mpirun_without_hwloc_SOURCES = $(launcher_sources) ompi/tools/launcher/topology_mask.c
test_tools_mpirun_without_hwloc_LDADD = libengine.la
