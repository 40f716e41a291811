libmpi_abi_la_SOURCES += \
	ompi/diagnosis/diagnosis.c \
	ompi/diagnosis/diagnosis.h
