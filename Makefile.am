ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -DTERN_MODULE_DIR='"$(moduledir)"' \
	-I$(srcdir) -I$(builddir) -I$(builddir)/include $(PMIX_CFLAGS) $(HWLOC_CFLAGS)
AM_CFLAGS = $(TERN_CFLAGS) $(LTO_CFLAGS)

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md docs \
	.ci/run .clang-format .clang-tidy .gitignore autogen.sh pyproject.toml \
	contrib/build contrib/install-packages contrib/make-ptx contrib/pingpong contrib/debian \
	$(wildcard $(srcdir)/examples/*.c $(srcdir)/examples/*.cc $(srcdir)/examples/*.cu \
		$(srcdir)/examples/*.py)
bin_PROGRAMS =
check_PROGRAMS =
unrolled_objects =
include_HEADERS =

# The engine is everything below ompi/.
noinst_LTLIBRARIES = libengine.la
libengine_la_SOURCES =

lib_LTLIBRARIES = libmpi_abi.la
libmpi_abi_la_SOURCES =
libmpi_abi_la_LIBADD = libengine.la
# Never unloaded: the program may still hold memory of its heap.
libmpi_abi_la_LDFLAGS = -version-info 1:0:0 -Wl,-z,nodelete $(LIBRARY_LDFLAGS)

# What is loaded at run time, such as the transports tern_btl_NAME.la.
moduledir = $(libdir)/tern
module_LTLIBRARIES =

include opal/util/Makefile.mk
include opal/sys/Makefile.mk
include opal/param/Makefile.mk
include opal/heap/Makefile.mk
include opal/job/Makefile.mk
include opal/accelerator/Makefile.mk
include datatype/Makefile.mk
include btl/Makefile.mk
include btl/base/Makefile.mk
include btl/bond/Makefile.mk
include btl/ofi/Makefile.mk
include btl/uct/Makefile.mk
include btl/cuda/Makefile.mk
include bml/Makefile.mk
include pml/base/Makefile.mk
include pml/cancel/Makefile.mk
include pml/match/Makefile.mk
include pml/eager/Makefile.mk
include pml/rndv/Makefile.mk
include pml/slots/Makefile.mk
include pml/Makefile.mk
include pml/observe/Makefile.mk
include pml/runtime/Makefile.mk
include ompi/api/Makefile.mk
include ompi/core/Makefile.mk
include ompi/group/Makefile.mk
include ompi/comm/Makefile.mk
include ompi/type/Makefile.mk
include ompi/request/Makefile.mk
include ompi/p2p/Makefile.mk
include ompi/coll/Makefile.mk
include ompi/construct/Makefile.mk
include ompi/dpm/Makefile.mk
include ompi/topo/Makefile.mk
include ompi/io/Makefile.mk
include ompi/osc/Makefile.mk
include ompi/mpit/Makefile.mk
include ompi/diagnosis/Makefile.mk
include ompi/runtime/Makefile.mk
include ompi/session/Makefile.mk
include ompi/tools/Makefile.mk
include contrib/openmpi/Makefile.mk
include contrib/preload/Makefile.mk
include contrib/bench/Makefile.mk
include contrib/kit/Makefile.mk
include test/Makefile.mk

.PHONY: generated-sources
generated-sources: $(BUILT_SOURCES)

# These are too long to inline, so link-time optimisation would only compile them again for
# each program. Tracking their variables for a debugger would treble that time.
$(unrolled_objects): LTO_CFLAGS =
$(unrolled_objects): override CFLAGS := $(patsubst -g,-g1,$(CFLAGS))
