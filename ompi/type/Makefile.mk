libmpi_abi_la_SOURCES += \
	ompi/type/type.h
