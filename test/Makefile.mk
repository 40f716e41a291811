# Test programs are found by where they are; docs/contributing/testing.md has the rules. test/run
# builds and runs them. By hand, `make install test-programs` builds all and `make test/PATH` one.

# These list only the programs that need more than those rules give them.
include test/unit/Makefile.mk
include test/transport/Makefile.mk
include test/tools/Makefile.mk
include test/stress/scale_model/Makefile.mk

test_files := $(shell cd $(srcdir) && find test -type f | LC_ALL=C sort)
# DIST_SOURCES is Automake's list of the sources that the fragments name.
unlisted_sources := $(filter-out $(DIST_SOURCES),$(filter %.c,$(test_files)))
# A C file with a header of the same name is shared code. Any other is a program.
shared_sources := $(filter $(patsubst %.h,%.c,$(filter %.h,$(test_files))),$(unlisted_sources))
found_programs := $(basename $(filter-out $(shared_sources),$(unlisted_sources)))
in_programs_directory = $(foreach path,$(1),$(if $(findstring /programs/,$(path)),$(path)))

# cmocka programs, linked with the engine.
unit_tests := $(filter test/unit/%,$(found_programs))
# MPI programs that a script or a test_*.py starts.
mpi_helpers := $(call in_programs_directory,$(filter-out $(unit_tests),$(found_programs)))
# MPI programs whose cases the runner starts.
mpi_tests := $(filter-out $(mpi_helpers),$(filter test/mpi/%,$(found_programs)))
# An archive, so that an MPI program gets only the shared code that it uses.
mpi_support_sources := $(sort $(filter test/support/% test/mpi/%,$(shared_sources)) \
	$(call in_programs_directory,$(shared_sources)))

LDADD = libengine.la $(CMOCKA_LIBS) -lm
unit_objects = $(unit_tests:=.unit.o)

$(unit_objects): %.unit.o: %.c | $(BUILT_SOURCES)
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) -MMD -MP -c $< -o $@
$(unit_tests): %: %.unit.o libengine.la
	$(AM_V_CCLD)$(LINK) $< $(LDADD) $(LIBS)

mpi_programs = $(mpi_tests) $(mpi_helpers)
mpi_support_objects = $(mpi_support_sources:.c=.mpi.o)
mpi_objects = $(mpi_programs:=.mpi.o) $(mpi_support_objects)
installed_mpicc = $(bindir)/mpicc $(TERN_CFLAGS) $(CFLAGS)

$(mpi_objects): %.mpi.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(installed_mpicc) -D_GNU_SOURCE -I$(srcdir) -MMD -MP -c $< -o $@
test/libsupport.a: $(mpi_support_objects)
	$(AM_V_GEN)rm -f $@ && $(AR) crs $@ $^
$(mpi_programs): %: %.mpi.o test/libsupport.a
	$(AM_V_CCLD)$(installed_mpicc) $(LDFLAGS) $^ -lm -o $@

test_objects = $(unit_objects) $(mpi_objects)
-include $(test_objects:.o=.d)

.PHONY: test-programs list-tests
test-programs: $(check_LTLIBRARIES) $(check_PROGRAMS) $(unit_tests) $(mpi_programs)
list-tests:
	@printf 'unit %s\n' $(sort $(unit_tests) $(filter test/unit/%,$(check_PROGRAMS)))
	@printf 'mpi %s\n' $(mpi_tests)
	@printf 'helper %s\n' $(mpi_helpers) $(check_LTLIBRARIES) $(filter-out test/unit/%,$(check_PROGRAMS))

check-local:
	$(srcdir)/test/run

CLEANFILES += $(unit_tests) $(mpi_programs) $(test_objects) $(test_objects:.o=.d) test/libsupport.a
# By name, as a build inside the source tree leaves its products among these.
EXTRA_DIST += $(filter %.c %.h %.py %.mk %.pml %.f90 %/run %/configurations,$(test_files)) \
	$(foreach path,$(test_files),$(if $(findstring /check-,$(path)),$(path))) \
	test/lint test/cuda/on-gpu test/transport/cuda/suite test/support/slurm test/support/twohost \
	test/support/soft-roce $(addprefix test/support/guest/,agent enter init serve) \
	test/external/mpich/left-out $(addprefix test/external/mpi4py/,left-out may-skip) \
	test/external/openmpi/build-5.0
