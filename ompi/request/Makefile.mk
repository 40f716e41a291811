libmpi_abi_la_SOURCES += \
	ompi/request/complete.c \
	ompi/request/control.c \
	ompi/request/generalized.c \
	ompi/request/request.c \
	ompi/request/request.h \
	ompi/request/status.c
