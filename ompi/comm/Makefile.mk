libmpi_abi_la_SOURCES += \
	ompi/comm/comm.h \
	ompi/comm/topology.h
