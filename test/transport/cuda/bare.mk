# Builds Tern and its GPU tests without autotools, in the current directory: see on-gpu.
# The lists of sources come from the Automake fragments, with every optional library left out.
ifndef srcdir
$(error set srcdir to the top of the source tree)
endif
VPATH = $(srcdir)
CFLAGS = -O2 -g
AWK = awk
NVCC = nvcc
CUDA_CFLAGS := -isystem $(dir $(realpath $(shell command -v $(NVCC))))../include
TERN_CFLAGS = -std=c11 -pthread -fvisibility=hidden
VERSION := $(shell sed -n 's/^AC_INIT..Tern., .\([0-9.]*\).*/\1/p' $(srcdir)/configure.ac)
MKDIR_P = mkdir -p
stage = $(CURDIR)/stage
bindir = $(stage)/bin
sysconfdir = $(stage)/etc
AM_CPPFLAGS = -D_GNU_SOURCE -DTERN_MODULE_DIR='"$(stage)/lib/tern"' -I$(srcdir) -I. -Iinclude
gpu_mpicc = $(CC) $(TERN_CFLAGS) $(CFLAGS) -Istage/include
gpu_mpi_libraries = -Lstage/lib -lmpi_abi -Wl,-rpath,$(stage)/lib

.PHONY: all
all: stage/bin/mpirun gpu-programs

fragments := $(addprefix $(srcdir)/,$(shell \
	sed -nE 's,^include ((opal|datatype|btl|bml|pml|ompi)/.*),\1,p' $(srcdir)/Makefile.am))
fragments.mk: $(fragments)
	sed -e 's/^if !/ifndef /' -e 's/^if /ifdef /' -e 's/^\(else\|endif\) .*/\1/' $^ >$@
include fragments.mk

config.h:
	printf '#define %s\n' 'PACKAGE_NAME "Tern"' 'PACKAGE_VERSION "$(VERSION)"' \
		'PACKAGE_STRING "Tern $(VERSION)"' 'VERSION "$(VERSION)"' >$@

objects_of = $(patsubst %.c,%.o,$(filter %.c,$(1)))
engine = $(call objects_of,$(libengine_la_SOURCES) $(libbtlbase_la_SOURCES))
library = $(call objects_of,$(libmpi_abi_la_SOURCES) $(nodist_libmpi_abi_la_SOURCES))
launcher = $(call objects_of,$(ompi_tools_mpirun_SOURCES))

$(engine) $(library) $(launcher): %.o: %.c | $(BUILT_SOURCES)
	mkdir -p $(@D) && $(CC) $(AM_CPPFLAGS) $(TERN_CFLAGS) $(CFLAGS) -fPIC -MMD -MP -c $< -o $@
-include $(patsubst %.o,%.d,$(engine) $(library) $(launcher))

libengine.a: $(engine)
	rm -f $@ && $(AR) crs $@ $^
stage/lib/libmpi_abi.so: $(library) $(engine)
	mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -pthread -shared $^ -ldl -lm -o $@
stage/bin/mpirun: $(launcher) libengine.a
	mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ -ldl -lm -o $@
stage/include/mpi.h: $(nodist_include_HEADERS) $(include_HEADERS)
	mkdir -p $(@D) && cp $^ $(@D)

include $(srcdir)/test/transport/cuda/driver/driver.mk
include $(srcdir)/test/transport/cuda/programs.mk
$(gpu_support) $(gpu_programs:=.gpu.o) test/transport/cuda/late.gpu.o: stage/include/mpi.h
$(gpu_programs) test/transport/cuda/late: | stage/lib/libmpi_abi.so
