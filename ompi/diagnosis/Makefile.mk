libmpi_abi_la_SOURCES += \
	ompi/diagnosis/deadlock.c \
	ompi/diagnosis/diagnosis.c \
	ompi/diagnosis/diagnosis.h \
	ompi/diagnosis/leaks.c \
	ompi/diagnosis/query_socket.h \
	ompi/diagnosis/view.c \
	ompi/diagnosis/view.h
