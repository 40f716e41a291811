libmpi_abi_la_SOURCES += \
	ompi/comm/comm.h
