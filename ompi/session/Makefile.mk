libmpi_abi_la_SOURCES += \
	ompi/session/psets.c \
	ompi/session/session.c
