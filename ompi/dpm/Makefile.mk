libmpi_abi_la_SOURCES += \
	ompi/dpm/connect.c \
	ompi/dpm/connect.h \
	ompi/dpm/dpm.h \
	ompi/dpm/names.c \
	ompi/dpm/ports.c \
	ompi/dpm/spawn.c
