if HAVE_PMIX
libengine_la_SOURCES += \
	opal/job/pmix.c \
	opal/job/pmix_board.c \
	opal/job/pmix_client.h \
	opal/job/pmix_connection.c \
	opal/job/pmix_relatives.c \
	opal/job/pmix_spawner.c
else
libengine_la_SOURCES += opal/job/no_pmix.c
endif

libengine_la_SOURCES += \
	opal/job/board.c \
	opal/job/board.h \
	opal/job/board_fence.c \
	opal/job/board_fence.h \
	opal/job/chunk.c \
	opal/job/chunk.h \
	opal/job/client.h \
	opal/job/exchange.h \
	opal/job/host_names.c \
	opal/job/host_names.h \
	opal/job/host_table.c \
	opal/job/host_table.h \
	opal/job/hosts.c \
	opal/job/hydra.c \
	opal/job/hydra.h \
	opal/job/job.c \
	opal/job/job.h \
	opal/job/lineage.c \
	opal/job/lineage.h \
	opal/job/modex.c \
	opal/job/modex.h \
	opal/job/names.c \
	opal/job/own_mpirun.c \
	opal/job/own_mpirun.h \
	opal/job/pmi1.c \
	opal/job/pmi1_kvs.c \
	opal/job/pmi1_kvs.h \
	opal/job/pmi1_socket.c \
	opal/job/pmi1_socket.h \
	opal/job/reconnect.c \
	opal/job/reconnect.h \
	opal/job/singleton.c \
	opal/job/spawn.c \
	opal/job/spawn.h \
	opal/job/spawn_mpirun.c \
	opal/job/spawn_relays.c \
	opal/job/spawn_request.c \
	opal/job/spawn_request.h \
	opal/job/wire.c \
	opal/job/wire.h

own_mpirun_objects = opal/job/own_mpirun.lo opal/job/own_mpirun.o
$(own_mpirun_objects): AM_CPPFLAGS += -DTERN_BIN_DIR='"$(bindir)"'
