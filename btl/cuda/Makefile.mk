libengine_la_SOURCES += \
	btl/cuda/cuda.c \
	btl/cuda/exports.c \
	btl/cuda/imports.c \
	btl/cuda/state.h
