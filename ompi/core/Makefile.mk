libmpi_abi_la_SOURCES += \
	ompi/core/argument.h \
	ompi/core/attribute.c \
	ompi/core/attribute.h \
	ompi/core/environment.c \
	ompi/core/error.c \
	ompi/core/error.h \
	ompi/core/error_code.c \
	ompi/core/error_code.h \
	ompi/core/failure.h \
	ompi/core/fatal.c \
	ompi/core/fatal.h \
	ompi/core/handle.c \
	ompi/core/hardware.c \
	ompi/core/hardware.h \
	ompi/core/info.c \
	ompi/core/info.h \
	ompi/core/info_env.c \
	ompi/core/integers.h \
	ompi/core/memory.c \
	ompi/core/memory.h \
	ompi/core/name.c \
	ompi/core/name.h \
	ompi/core/object.h \
	ompi/core/params.h \
	ompi/core/state.c \
	ompi/core/state.h \
	ompi/core/status.h
