AM_CPPFLAGS += -DTERN_SYSCONF_DIR='"$(sysconfdir)"'

if HAVE_PMIX
libengine_la_SOURCES += opal/job_pmix.c
else
libengine_la_SOURCES += opal/job_no_pmix.c
endif

libengine_la_SOURCES += \
	opal/backoff.c \
	opal/backoff.h \
	opal/barrier.h \
	opal/clock.h \
	opal/compiler.h \
	opal/copy.h \
	opal/cpus.c \
	opal/cpus.h \
	opal/escape.c \
	opal/escape.h \
	opal/exchange.h \
	opal/ids.c \
	opal/ids.h \
	opal/job.c \
	opal/job.h \
	opal/job_bundle.c \
	opal/job_bundle.h \
	opal/job_client.h \
	opal/job_hosts.c \
	opal/job_pmi1.c \
	opal/job_singleton.c \
	opal/job_wire.c \
	opal/job_wire.h \
	opal/launcher.c \
	opal/launcher.h \
	opal/list.h \
	opal/memcheck.h \
	opal/lock.c \
	opal/lock.h \
	opal/names.h \
	opal/output.c \
	opal/output.h \
	opal/param.c \
	opal/param.h \
	opal/param_file.c \
	opal/param_file.h \
	opal/param_names.c \
	opal/param_names.h \
	opal/param_sources.c \
	opal/param_sources.h \
	opal/param_value.c \
	opal/param_value.h \
	opal/pool.c \
	opal/pool.h \
	opal/spans.c \
	opal/spans.h \
	opal/status.c \
	opal/status.h \
	opal/thread.h \
	opal/uncached.h \
	opal/watchdog.c \
	opal/watchdog.h \
	opal/text_file.c \
	opal/text_file.h
