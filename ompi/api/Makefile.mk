function_table = $(srcdir)/ompi/api/generate.awk $(srcdir)/ompi/api/functions.txt \
	$(srcdir)/ompi/mpit/functions.txt
generate = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -v make=$(1) -f $^ >$@.new && mv $@.new $@
generated_api = include/mpi.h ompi/core/api.h ompi/api/entries.c

include/mpi.h: $(function_table) $(srcdir)/ompi/api/mpi.h.in
	$(call generate,header)
ompi/core/api.h: $(function_table)
	$(call generate,api)
ompi/api/entries.c: $(function_table)
	$(call generate,entries)

BUILT_SOURCES += $(generated_api)
CLEANFILES += $(generated_api)
EXTRA_DIST += ompi/api/functions.txt ompi/api/generate.awk ompi/api/mpi.h.in
include_HEADERS += ompi/api/mpi-ext.h ompi/api/mpi_compat.h
nodist_include_HEADERS = include/mpi.h
nodist_libmpi_abi_la_SOURCES = ompi/api/entries.c
libmpi_abi_la_SOURCES += ompi/api/entry.c ompi/api/entry.h ompi/api/extensions.c
