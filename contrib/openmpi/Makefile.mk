# Open MPI fixes the file's name, so each series gets a directory.
componentdir = $(moduledir)/openmpi-$(OPENMPI_SERIES)
if HAVE_OPENMPI
component_LTLIBRARIES = contrib/openmpi/mca_pml_tern.la
endif
contrib_openmpi_mca_pml_tern_la_SOURCES = \
	contrib/openmpi/adapter.h \
	contrib/openmpi/component.c \
	contrib/openmpi/exchange.c \
	contrib/openmpi/host.h \
	contrib/openmpi/jobs.c \
	contrib/openmpi/jobs.h \
	contrib/openmpi/meeting.c \
	contrib/openmpi/meeting.h \
	contrib/openmpi/params.c \
	contrib/openmpi/progress.c \
	contrib/openmpi/receive.c \
	contrib/openmpi/request.c \
	contrib/openmpi/request.h \
	contrib/openmpi/send.c \
	contrib/openmpi/types.c \
	contrib/openmpi/types.h
# Not AM_CPPFLAGS, which would find Tern's mpi.h. The two projects also share header names, such as
# ompi/request/request.h, so Tern's tree is searched last: -idirafter overrides Automake's own -I.
contrib_openmpi_mca_pml_tern_la_CPPFLAGS = -D_GNU_SOURCE $(OPENMPI_CPPFLAGS) -idirafter $(srcdir)
contrib_openmpi_mca_pml_tern_la_LIBADD = libengine.la
# Lazy: see host.h. Never unloaded: a datatype that has a layout may outlive the component.
contrib_openmpi_mca_pml_tern_la_LDFLAGS = -module -avoid-version -Wl,-z,lazy -Wl,-z,nodelete \
	-Wl,--no-as-needed $(OPENMPI_LDFLAGS)
