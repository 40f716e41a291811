# Each area's fragment adds to these lists. test/run builds and runs them; by hand,
# `make install test-programs` builds them all and `make test/AREA/NAME` builds one.

# cmocka programs, linked with the engine.
unit_tests =
# MPI programs, each made from NAME.c by the installed mpicc.
mpi_tests =
# As mpi_tests, but with a main of their own, for check-* scripts to run.
mpi_helpers = test/support/deny_single_copy
# C files that those programs share. A program gets only the ones that it uses.
mpi_test_support = test/support/harness.c test/support/deny.c test/support/death.c

# The areas.
include test/comm/Makefile.mk
include test/datatype/Makefile.mk
include test/engine/Makefile.mk
include test/failure/Makefile.mk
include test/flow/Makefile.mk
include test/limits/Makefile.mk
include test/p2p/Makefile.mk
include test/coll/Makefile.mk
include test/tools/Makefile.mk
include test/tcp/Makefile.mk
include test/ofi/Makefile.mk
include test/uct/Makefile.mk
include test/hosts/Makefile.mk
include test/module/Makefile.mk
include test/cuda/Makefile.mk
include test/hangs/Makefile.mk
include test/mpit/Makefile.mk
include test/tuning/Makefile.mk
include test/io/Makefile.mk
include test/dune/Makefile.mk
include test/openmpi/Makefile.mk
include test/soak/Makefile.mk

check_PROGRAMS += $(unit_tests)
LDADD = libengine.la $(CMOCKA_LIBS) -lm

mpi_programs = $(mpi_tests) $(mpi_helpers)
mpi_support_objects = $(mpi_test_support:.c=.mpi.o)
mpi_objects = $(mpi_programs:=.mpi.o) $(mpi_support_objects)
installed_mpicc = $(bindir)/mpicc $(TERN_CFLAGS) $(CFLAGS)

$(mpi_objects): %.mpi.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(installed_mpicc) -D_GNU_SOURCE -I$(srcdir) -MMD -MP -c $< -o $@
test/libsupport.a: $(mpi_support_objects)
	$(AM_V_GEN)rm -f $@ && $(AR) crs $@ $^
$(mpi_programs): %: %.mpi.o test/libsupport.a
	$(AM_V_CCLD)$(installed_mpicc) $(LDFLAGS) $^ -lm -o $@
-include $(mpi_objects:.o=.d)

.PHONY: test-programs list-tests
test-programs: $(check_LTLIBRARIES) $(check_PROGRAMS) $(mpi_programs)
list-tests:
	@printf 'unit %s\n' $(unit_tests)
	@printf 'mpi %s\n' $(mpi_tests)
	@printf 'helper %s\n' $(mpi_helpers) $(check_LTLIBRARIES) $(filter-out $(unit_tests),$(check_PROGRAMS))

check-local:
	$(srcdir)/test/run

CLEANFILES += $(mpi_programs) $(mpi_objects) $(mpi_objects:.o=.d) test/libsupport.a
EXTRA_DIST += $(mpi_programs:=.c) $(mpi_test_support)
EXTRA_DIST += test/speed/counted.c
EXTRA_DIST += test/lint test/run $(wildcard $(addprefix $(srcdir)/test/, \
	*.py */*.h */*.py */check-* */configurations */left-out */run))
