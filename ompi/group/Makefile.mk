libmpi_abi_la_SOURCES += \
	ompi/group/algebra.c \
	ompi/group/group.c \
	ompi/group/group.h \
	ompi/group/handle.c \
	ompi/group/handle.h \
	ompi/group/mixed.c \
	ompi/group/pset.c \
	ompi/group/pset.h
