if HAVE_PMIX
libengine_la_SOURCES += opal/job/pmix.c
else
libengine_la_SOURCES += opal/job/no_pmix.c
endif

libengine_la_SOURCES += \
	opal/job/client.h \
	opal/job/exchange.h \
	opal/job/host_table.c \
	opal/job/host_table.h \
	opal/job/hosts.c \
	opal/job/job.c \
	opal/job/job.h \
	opal/job/modex.c \
	opal/job/modex.h \
	opal/job/pmi1.c \
	opal/job/pmi1_kvs.c \
	opal/job/pmi1_kvs.h \
	opal/job/pmi1_socket.c \
	opal/job/pmi1_socket.h \
	opal/job/singleton.c \
	opal/job/spawn.c \
	opal/job/wire.c \
	opal/job/wire.h
