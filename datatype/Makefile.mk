libengine_la_SOURCES += \
	datatype/convertor.c \
	datatype/convertor.h \
	datatype/external.c \
	datatype/external.h \
	datatype/index.h \
	datatype/kernels.c \
	datatype/kernels.h \
	datatype/kernels_x86.c \
	datatype/layout.c \
	datatype/layout.h \
	datatype/list.c \
	datatype/loops.h \
	datatype/moves.c \
	datatype/moves.h \
	datatype/plan.c \
	datatype/plan.h \
	datatype/segments.c
