libmpi_abi_la_SOURCES += \
	ompi/core/attribute.h \
	ompi/core/error.h \
	ompi/core/info.h \
	ompi/core/integers.h \
	ompi/core/object.h \
	ompi/core/request.h \
	ompi/core/runtime.h \
	ompi/core/status.h
