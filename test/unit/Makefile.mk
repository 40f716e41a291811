# Unit programs that need other sources, flags or libraries than the engine and cmocka.

if HAVE_OFI
check_PROGRAMS += test/unit/btl/ofi/transport
endif
test_unit_btl_ofi_transport_SOURCES = $(ofi_core_sources) \
	test/unit/btl/ofi/accesses.c \
	test/unit/btl/ofi/choice.c \
	test/unit/btl/ofi/devices.c \
	test/unit/btl/ofi/faults.c \
	test/unit/btl/ofi/mock/library.c \
	test/unit/btl/ofi/mock/memory.c \
	test/unit/btl/ofi/mock/mock.h \
	test/unit/btl/ofi/mock/objects.c \
	test/unit/btl/ofi/mock/state.h \
	test/unit/btl/ofi/mock/wire.c \
	test/unit/btl/ofi/packets.c \
	test/unit/btl/ofi/providers.c \
	test/unit/btl/ofi/ranks.c \
	test/unit/btl/ofi/ranks.h \
	test/unit/btl/ofi/transport.c
test_unit_btl_ofi_transport_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)

if HAVE_UCT
check_PROGRAMS += test/unit/btl/uct/transport test/unit/btl/uct/hardware
endif
uct_pair_sources = \
	test/unit/btl/uct/contract.c \
	test/unit/btl/uct/move.c \
	test/unit/btl/uct/pair.c
test_unit_btl_uct_hardware_SOURCES = $(uct_core_sources) $(uct_pair_sources) \
	test/unit/btl/uct/hardware.c \
	test/unit/btl/uct/hardware_choosing.c \
	test/unit/btl/uct/hardware_memory.c \
	test/unit/btl/uct/mock_domains.c \
	test/unit/btl/uct/mock_interfaces.c \
	test/unit/btl/uct/mock_wire.c
test_unit_btl_uct_hardware_CPPFLAGS = $(AM_CPPFLAGS) $(UCT_CPPFLAGS)
test_unit_btl_uct_hardware_LDFLAGS = -Wl,--wrap=uname,--wrap=getrlimit
test_unit_btl_uct_transport_SOURCES = $(uct_sources) $(uct_pair_sources) \
	test/unit/btl/uct/transport.c
test_unit_btl_uct_transport_CPPFLAGS = $(AM_CPPFLAGS) $(UCT_CPPFLAGS)

check_PROGRAMS += test/unit/ompi/tools/launcher/binding
test_unit_ompi_tools_launcher_binding_SOURCES = test/unit/ompi/tools/launcher/binding.c \
	ompi/tools/launcher/binding.c ompi/tools/launcher/hosts.c ompi/tools/launcher/placement.c \
	ompi/tools/launcher/cpu_list.c ompi/tools/launcher/openmp.c ompi/tools/launcher/string_list.c \
	ompi/tools/launcher/report.c ompi/tools/launcher/topology.c

# These take the library's own objects, whose symbols the library itself hides.
objects_in = $(filter $(addprefix ompi/,$(1)),$(libmpi_abi_la_OBJECTS))

check_PROGRAMS += test/unit/ompi/group/algebra
group_objects = $(call objects_in,group/% core/error.lo core/handle.lo core/info%.lo \
	core/session.lo core/state.lo)
test_unit_ompi_group_algebra_LDADD = $(group_objects) $(LDADD)
test_unit_ompi_group_algebra_DEPENDENCIES = $(group_objects) libengine.la

check_PROGRAMS += test/unit/ompi/construct/scale
test_unit_ompi_construct_scale_SOURCES = test/unit/ompi/construct/pretended.c \
	test/unit/ompi/construct/scale.c
scale_objects = $(call objects_in,core/% group/% comm/% type/% request/request.lo coll/% \
	construct/agree.lo construct/creation.lo construct/duplicate.lo topo/cartesian.lo topo/topo.lo)
test_unit_ompi_construct_scale_LDADD = $(scale_objects) $(LDADD)
test_unit_ompi_construct_scale_DEPENDENCIES = $(scale_objects) libengine.la

check_PROGRAMS += test/unit/ompi/osc/wire_checks
test_unit_ompi_osc_wire_checks_SOURCES = test/unit/ompi/osc/mock_peer.c \
	test/unit/ompi/osc/wire_checks.c
test_unit_ompi_osc_wire_checks_LDADD = $(libmpi_abi_la_OBJECTS) $(LDADD)
test_unit_ompi_osc_wire_checks_DEPENDENCIES = $(libmpi_abi_la_OBJECTS) libengine.la
