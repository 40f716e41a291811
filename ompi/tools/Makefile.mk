fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@[O]VERRIDE@|$(1)|' -e 's|@[C]OMPILER@|$(2)|' \
	-e 's|@[i]ncludedir@|$(includedir)|g' -e 's|@[l]ibdir@|$(libdir)|g' \
	-e 's|@[V]ERSION@|$(VERSION)|' $< >$@

bin_SCRIPTS = ompi/tools/mpicc ompi/tools/mpicxx
ompi/tools/mpicc: ompi/tools/wrapper.in Makefile
	$(call fill_in,TERN_CC,$(CC))
ompi/tools/mpicxx: ompi/tools/wrapper.in Makefile
	$(call fill_in,TERN_CXX,$(WRAPPER_CXX))

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = ompi/tools/mpi-c.pc ompi/tools/mpi-cxx.pc
$(pkgconfig_DATA): ompi/tools/mpi.pc.in Makefile
	$(call fill_in)

CLEANFILES += $(bin_SCRIPTS) $(pkgconfig_DATA)
EXTRA_DIST += ompi/tools/wrapper.in ompi/tools/mpi.pc.in

spawning_sources = \
	ompi/tools/launcher/callback.c \
	ompi/tools/launcher/callback.h \
	ompi/tools/launcher/child_jobs.c \
	ompi/tools/launcher/child_jobs.h \
	ompi/tools/launcher/child_start.c \
	ompi/tools/launcher/child_start.h \
	ompi/tools/launcher/rank_socket.c \
	ompi/tools/launcher/rank_socket.h \
	ompi/tools/launcher/relay.c \
	ompi/tools/launcher/relay.h \
	ompi/tools/launcher/relay_child.c \
	ompi/tools/launcher/relay_server.c \
	ompi/tools/launcher/roles.c \
	ompi/tools/launcher/roles.h \
	ompi/tools/launcher/spawned.c \
	ompi/tools/launcher/spawned.h
launcher_sources = \
	$(spawning_sources) \
	ompi/diagnosis/container.c \
	ompi/diagnosis/container.h \
	ompi/diagnosis/pending.c \
	ompi/diagnosis/pending.h \
	ompi/tools/launcher/allocation.c \
	ompi/tools/launcher/allocation.h \
	ompi/tools/launcher/appfile.c \
	ompi/tools/launcher/appfile.h \
	ompi/tools/launcher/binding.c \
	ompi/tools/launcher/binding.h \
	ompi/tools/launcher/cpu_list.c \
	ompi/tools/launcher/cpu_list.h \
	ompi/tools/launcher/debugger.c \
	ompi/tools/launcher/debugger.h \
	ompi/tools/launcher/env_blob.c \
	ompi/tools/launcher/env_blob.h \
	ompi/tools/launcher/env_forward.c \
	ompi/tools/launcher/env_forward.h \
	ompi/tools/launcher/handover.c \
	ompi/tools/launcher/handover.h \
	ompi/tools/launcher/handover_hosts.c \
	ompi/tools/launcher/handover_hosts.h \
	ompi/tools/launcher/hostfile.c \
	ompi/tools/launcher/hostfile.h \
	ompi/tools/launcher/hosts.c \
	ompi/tools/launcher/hosts.h \
	ompi/tools/launcher/iof.c \
	ompi/tools/launcher/iof.h \
	ompi/tools/launcher/launch.c \
	ompi/tools/launcher/launch.h \
	ompi/tools/launcher/main.c \
	ompi/tools/launcher/nodelist.c \
	ompi/tools/launcher/nodelist.h \
	ompi/tools/launcher/openmp.c \
	ompi/tools/launcher/openmp.h \
	ompi/tools/launcher/option_hosts.c \
	ompi/tools/launcher/option_output.c \
	ompi/tools/launcher/option_table.c \
	ompi/tools/launcher/option_table.h \
	ompi/tools/launcher/option_variables.c \
	ompi/tools/launcher/options.c \
	ompi/tools/launcher/options.h \
	ompi/tools/launcher/other_mpi.c \
	ompi/tools/launcher/other_mpi.h \
	ompi/tools/launcher/pattern.c \
	ompi/tools/launcher/pattern.h \
	ompi/tools/launcher/placement.c \
	ompi/tools/launcher/placement.h \
	ompi/tools/launcher/rank_map.c \
	ompi/tools/launcher/rank_map.h \
	ompi/tools/launcher/rank_setup.c \
	ompi/tools/launcher/rank_setup.h \
	ompi/tools/launcher/rankfile.c \
	ompi/tools/launcher/rankfile.h \
	ompi/tools/launcher/report.c \
	ompi/tools/launcher/report.h \
	ompi/tools/launcher/search_path.c \
	ompi/tools/launcher/search_path.h \
	ompi/tools/launcher/server.c \
	ompi/tools/launcher/server.h \
	ompi/tools/launcher/settings.c \
	ompi/tools/launcher/settings.h \
	ompi/tools/launcher/shim.c \
	ompi/tools/launcher/shim.h \
	ompi/tools/launcher/shim_parent.c \
	ompi/tools/launcher/shim_parent.h \
	ompi/tools/launcher/spawn.c \
	ompi/tools/launcher/spawn.h \
	ompi/tools/launcher/streams.c \
	ompi/tools/launcher/streams.h \
	ompi/tools/launcher/string_list.c \
	ompi/tools/launcher/string_list.h \
	ompi/tools/launcher/subprocess.c \
	ompi/tools/launcher/subprocess.h \
	ompi/tools/launcher/topology.c \
	ompi/tools/launcher/topology.h
bin_PROGRAMS += ompi/tools/mpirun
ompi_tools_mpirun_SOURCES = $(launcher_sources)
if HAVE_HWLOC
ompi_tools_mpirun_SOURCES += ompi/tools/launcher/topology_hwloc.c
else
ompi_tools_mpirun_SOURCES += ompi/tools/launcher/topology_mask.c
endif
ompi_tools_mpirun_LDADD = libengine.la $(HWLOC_LIBS)

# Open MPI fixes the file's name. Its programs have no sanitizer's runtime.
guarddir = $(moduledir)/guard
open_mpi_hook = ompi/tools/guard/mca_hook_tern.la
guard_LTLIBRARIES = ompi/tools/guard/mca_hook_tern.la
ompi_tools_guard_mca_hook_tern_la_SOURCES = ompi/tools/guard/open_mpi_hook.c
ompi_tools_guard_mca_hook_tern_la_CFLAGS = $(TERN_CFLAGS)
ompi_tools_guard_mca_hook_tern_la_LDFLAGS = -module -avoid-version
$(open_mpi_hook): override CFLAGS := $(filter-out -fsanitize=%,$(CFLAGS))

# Meson tries every usual name of the C++ wrapper, and would prefer another MPI's under any of them.
install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && rm -f mpiexec && $(LN_S) mpirun mpiexec
	cd '$(DESTDIR)$(bindir)' && rm -f mpic++ && $(LN_S) mpicxx mpic++
	cd '$(DESTDIR)$(bindir)' && { test -e mpiCC || $(LN_S) mpicxx mpiCC; }
uninstall-hook:
	rm -f $(foreach name,mpiexec mpic++ mpiCC,'$(DESTDIR)$(bindir)/$(name)')

bin_PROGRAMS += ompi/tools/tern_info
ompi_tools_tern_info_SOURCES = \
	bml/survey.c \
	bml/survey.h \
	ompi/tools/info/json.c \
	ompi/tools/info/json.h \
	ompi/tools/info/main.c \
	ompi/tools/info/parameters.c \
	ompi/tools/info/parameters.h \
	ompi/tools/launcher/report.c \
	ompi/tools/launcher/settings.c \
	bml/survey.h
ompi_tools_tern_info_LDADD = libengine.la

ompi/tools/info/functions.inc: $(function_table)
	$(call generate,offered)
# `make install` would otherwise compile while config.h is being remade.
BUILT_SOURCES += config.h ompi/tools/info/functions.inc
CLEANFILES += ompi/tools/info/functions.inc

bin_PROGRAMS += ompi/tools/tern_tune
ompi_tools_tern_tune_SOURCES = \
	ompi/tools/launcher/report.c \
	ompi/tools/tuner/collectives.c \
	ompi/tools/tuner/collectives.h \
	ompi/tools/tuner/exercise.c \
	ompi/tools/tuner/exercise.h \
	ompi/tools/tuner/main.c \
	ompi/tools/tuner/output.c \
	ompi/tools/tuner/output.h \
	ompi/tools/tuner/rules_file.c \
	ompi/tools/tuner/rules_file.h \
	ompi/tools/tuner/timed_call.c \
	ompi/tools/tuner/timed_call.h \
	ompi/tools/tuner/verdict.c \
	ompi/tools/tuner/verdict.h
ompi_tools_tern_tune_LDADD = libmpi_abi.la libengine.la -lm

dist_man1_MANS = \
	ompi/tools/man/mpiCC.1 \
	ompi/tools/man/mpic++.1 \
	ompi/tools/man/mpicc.1 \
	ompi/tools/man/mpicxx.1 \
	ompi/tools/man/mpiexec.1 \
	ompi/tools/man/mpirun.1 \
	ompi/tools/man/tern_bench.1 \
	ompi/tools/man/tern_info.1 \
	ompi/tools/man/tern_tune.1

# Pages of docs/ that are made from the code's own tables.
generated_docs = generated/parameters.md generated/not-offered.md
generated/parameters.md: ompi/tools/tern_info $(module_LTLIBRARIES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		TERN_MCA_btl_base_module_path=btl/ofi/.libs:btl/uct/.libs $< --markdown >$@
generated/not-offered.md: $(function_table)
	$(call generate,absent)
.PHONY: update-docs
update-docs: $(generated_docs)
	cp $^ $(srcdir)/docs
CLEANFILES += $(generated_docs)
