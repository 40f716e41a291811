libmpi_abi_la_SOURCES += \
	ompi/type/array.c \
	ompi/type/build.c \
	ompi/type/build.h \
	ompi/type/count.c \
	ompi/type/create.c \
	ompi/type/fortran.c \
	ompi/type/pack.c \
	ompi/type/predefined.c \
	ompi/type/query.c \
	ompi/type/recipe.c \
	ompi/type/type.c \
	ompi/type/type.h
