libmpi_abi_la_SOURCES += \
	ompi/construct/agree.c \
	ompi/construct/agree.h \
	ompi/construct/creation.c \
	ompi/construct/creation.h \
	ompi/construct/duplicate.c \
	ompi/construct/farewell.c \
	ompi/construct/farewell.h \
	ompi/construct/free.c \
	ompi/construct/from_group.c \
	ompi/construct/inter.c \
	ompi/construct/inter.h \
	ompi/construct/mailbox.c \
	ompi/construct/mailbox.h \
	ompi/construct/split.c \
	ompi/construct/split.h \
	ompi/construct/split_type.c \
	ompi/construct/tagged.c \
	ompi/construct/tagged.h
