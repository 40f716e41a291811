libmpi_abi_la_SOURCES += \
	ompi/comm/caching.c \
	ompi/comm/cartesian.c \
	ompi/comm/comm.c \
	ompi/comm/comm.h \
	ompi/comm/context.c \
	ompi/comm/context.h \
	ompi/comm/creation.h \
	ompi/comm/dimensions.c \
	ompi/comm/distributed_graph.c \
	ompi/comm/duplicate.c \
	ompi/comm/from_group.c \
	ompi/comm/graph.c \
	ompi/comm/group.c \
	ompi/comm/group.h \
	ompi/comm/group_algebra.c \
	ompi/comm/hints.c \
	ompi/comm/inquiry.c \
	ompi/comm/mailbox.c \
	ompi/comm/mailbox.h \
	ompi/comm/split.c \
	ompi/comm/tagged.c \
	ompi/comm/tagged.h \
	ompi/comm/topology.c \
	ompi/comm/topology.h
