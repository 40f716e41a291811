EXTRA_DIST += ompi/mpit/functions.txt
libmpi_abi_la_SOURCES += \
	ompi/mpit/attach.c \
	ompi/mpit/attach.h \
	ompi/mpit/catalogue.c \
	ompi/mpit/control.c \
	ompi/mpit/events.c \
	ompi/mpit/mpit.h \
	ompi/mpit/performance.c
