libengine_la_SOURCES += \
	btl/cuda/cuda.c \
	btl/cuda/imports.c \
	btl/cuda/imports.h
