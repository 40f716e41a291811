libmpi_abi_la_SOURCES += \
	ompi/comm/assembly.h \
	ompi/comm/caching.c \
	ompi/comm/comm.c \
	ompi/comm/comm.h \
	ompi/comm/context.c \
	ompi/comm/context.h \
	ompi/comm/errhandler.c \
	ompi/comm/errhandler.h \
	ompi/comm/hints.c \
	ompi/comm/inquiry.c \
	ompi/comm/peers.c \
	ompi/comm/raise.c \
	ompi/comm/raise.h \
	ompi/comm/topology.c \
	ompi/comm/topology.h
