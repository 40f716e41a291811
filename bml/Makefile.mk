libengine_la_SOURCES += \
	bml/adapters.c \
	bml/adapters.h \
	bml/background.c \
	bml/background.h \
	bml/backoff.c \
	bml/backoff.h \
	bml/bml.c \
	bml/bml.h \
	bml/client.h \
	bml/components.c \
	bml/components.h \
	bml/connect.c \
	bml/control.c \
	bml/devices.c \
	bml/devices.h \
	bml/failure.c \
	bml/failure.h \
	bml/fallback.c \
	bml/fallback.h \
	bml/hardware.c \
	bml/hardware.h \
	bml/helpers.h \
	bml/host_tree.h \
	bml/locality.c \
	bml/locality.h \
	bml/mapped.c \
	bml/mapped.h \
	bml/memory.c \
	bml/memory.h \
	bml/modex.c \
	bml/modex.h \
	bml/networks.c \
	bml/networks.h \
	bml/notices.c \
	bml/notices.h \
	bml/pairing.c \
	bml/pairing.h \
	bml/peer.h \
	bml/process.c \
	bml/process.h \
	bml/progress.c \
	bml/progress.h \
	bml/queue.c \
	bml/rails.c \
	bml/rails.h \
	bml/rdma.c \
	bml/rdma.h \
	bml/route.c \
	bml/route.h \
	bml/selection.c \
	bml/selection.h \
	bml/suspects.c \
	bml/suspects.h \
	bml/takeover.c \
	bml/task.h \
	bml/wait.c \
	bml/wait.h \
	bml/witness.c \
	bml/witness.h \
	bml/words.h \
	bml/workers.c
if HAVE_HWLOC
libengine_la_SOURCES += bml/host_tree.c
else
libengine_la_SOURCES += bml/no_host_tree.c
endif
