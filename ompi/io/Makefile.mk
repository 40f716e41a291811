libmpi_abi_la_SOURCES += \
	ompi/io/io.c \
	ompi/io/io.h
