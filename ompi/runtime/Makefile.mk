libmpi_abi_la_SOURCES += \
	ompi/runtime/runtime.c
