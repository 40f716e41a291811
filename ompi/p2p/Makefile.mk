libmpi_abi_la_SOURCES += \
	ompi/p2p/bsend.c \
	ompi/p2p/bsend.h \
	ompi/p2p/bsend_buffer.c \
	ompi/p2p/operation.c \
	ompi/p2p/operation.h \
	ompi/p2p/pairing.c \
	ompi/p2p/pairing.h \
	ompi/p2p/partitioned.c \
	ompi/p2p/probe.c \
	ompi/p2p/receive.c \
	ompi/p2p/send.c \
	ompi/p2p/sendrecv.c
