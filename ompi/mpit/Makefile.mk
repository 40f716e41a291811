EXTRA_DIST += ompi/mpit/functions.txt
libmpi_abi_la_SOURCES += \
	ompi/mpit/attach.c \
	ompi/mpit/attach.h
