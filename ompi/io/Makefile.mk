libmpi_abi_la_SOURCES += \
	ompi/io/access.c \
	ompi/io/access.h \
	ompi/io/aggregator.c \
	ompi/io/calls.c \
	ompi/io/client.c \
	ompi/io/collective.c \
	ompi/io/collective.h \
	ompi/io/control.c \
	ompi/io/datarep.c \
	ompi/io/datarep.h \
	ompi/io/file.c \
	ompi/io/file.h \
	ompi/io/hints.c \
	ompi/io/hints.h \
	ompi/io/io.h \
	ompi/io/open.c \
	ompi/io/pointer.c \
	ompi/io/pointer.h \
	ompi/io/shuffle.c \
	ompi/io/shuffle.h \
	ompi/io/sieve.c \
	ompi/io/storage.c \
	ompi/io/storage.h \
	ompi/io/translate.c \
	ompi/io/view.c \
	ompi/io/view.h \
	ompi/io/window.c
