libmpi_abi_la_SOURCES += \
	ompi/p2p/bsend.h
