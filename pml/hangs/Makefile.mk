libengine_la_SOURCES += \
	pml/hangs/hangs.c \
	pml/hangs/hangs.h
