libmpi_abi_la_SOURCES += \
	ompi/runtime/ending.c \
	ompi/runtime/ending.h \
	ompi/runtime/lifetime.c \
	ompi/runtime/lifetime.h \
	ompi/runtime/parts.c \
	ompi/runtime/parts.h \
	ompi/runtime/world.c
